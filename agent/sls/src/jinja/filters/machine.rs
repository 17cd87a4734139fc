//! The filters that look at the minion's machine. Each question is a call to the minion.

use super::{
    Environment,
    Filter::{self, Aware},
    join_paths, network,
};
use crate::jinja::{
    address::Address,
    error::{Result, fail},
    python::{Arguments, Value, access, number, print},
};

/// Salt looks in these after the folders of `PATH`.
const USUAL_FOLDERS: &str = "/sbin:/bin:/usr/sbin:/usr/bin:/usr/local/sbin:/usr/local/bin";

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "file_hashsum" => Aware(|environment, path, arguments| {
            let [form, _] = arguments.bind(["form", "chunk_size"])?;
            ask(environment, "file.get_hash", [path.clone(), form.or("sha256")])
        }),
        "is_empty" => Aware(|environment, path, arguments| {
            arguments.none()?;
            Ok(stat(environment, path, "size")?.is_some_and(|size| size.as_int() == Some(0)).into())
        }),
        "get_uid" => Aware(|environment, user, arguments| {
            arguments.none()?;
            let account = ask(environment, "user.info", [user.expect_str()?.into()])?;
            access::item(&account, &"uid".into()).map(Value::from)
        }),
        "is_bin_file" => Aware(|environment, path, arguments| {
            arguments.none()?;
            Ok((begins_as_binary(environment, path, 2048)? == Some(true)).into())
        }),
        "is_text_file" => Aware(|environment, path, arguments| {
            let len = number::count(arguments.bind(["blocksize"])?[0].int_or(512)?);
            Ok((begins_as_binary(environment, path, len)? == Some(false)).into())
        }),
        "which" => Aware(which),
        "list_files" => Aware(list_files),
        "dns_check" => Aware(dns_check),
        "http_query" => Aware(|environment, url, mut arguments| {
            arguments.positional.insert(0, url.clone());
            environment.salt.run("http.query", arguments)
        }),
        _ => return None,
    })
}

fn ask<const N: usize>(
    environment: &Environment,
    function: &str,
    arguments: [Value; N],
) -> Result<Value> {
    environment.salt.run(function, Arguments { positional: arguments.into(), named: Vec::new() })
}

/// The folder and all that is below it.
fn list_files(environment: &Environment, folder: &Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    let mut found = ask(environment, "file.find", [folder.clone()])?.items()?;
    found.retain(|path| path.as_str() != folder.as_str());
    Value::list([vec![folder.clone()], found].concat())
}

/// The first address of a host that takes a connection on the port, or else its first of all.
fn dns_check(environment: &Environment, host: &Value, arguments: Arguments) -> Result<Value> {
    let [port, _, ipv6] = arguments.bind(["port", "safe", "ipv6"])?;
    let functions: &[_] = match ipv6.given().map(Value::is_true).transpose()? {
        Some(false) => &["dnsutil.A"],
        Some(true) => &["dnsutil.AAAA", "dnsutil.A"],
        None => &["dnsutil.A", "dnsutil.AAAA"],
    };
    let mut addresses = Vec::from_iter(Address::alone(host).map(|_| host.clone()));
    for function in functions {
        if addresses.is_empty() {
            let found = ask(environment, function, [host.clone()])?;
            addresses = if matches!(found, Value::List(_)) { found.items()? } else { Vec::new() };
        }
    }
    for address in addresses.iter().filter(|_| addresses.len() > 1) {
        let tried = ask(environment, "network.connect", [address.clone(), port.value()?.clone()])?;
        if Value::from(access::item(&tried, &"result".into())?).is_true()? {
            return network::bracketed(address);
        }
    }
    match addresses.first() {
        Some(address) => network::bracketed(address),
        None => fail!("DNS lookup or connection check of '{}' failed.", print::str(host)?),
    }
}

/// One field of `file.stats`, if the path is a file.
fn stat(environment: &Environment, path: &Value, field: &str) -> Result<Option<Value>> {
    if !ask(environment, "file.file_exists", [path.clone()])?.is_true()? {
        return Ok(None);
    }
    access::item(&ask(environment, "file.stats", [path.clone()])?, &field.into())
}

/// Salt's guess from the first bytes of a file: it has a NUL, or over 30% of it is not text. `None`
/// if the path is no file.
fn begins_as_binary(environment: &Environment, path: &Value, len: usize) -> Result<Option<bool>> {
    if !ask(environment, "file.file_exists", [path.clone()])?.is_true()? {
        return Ok(None);
    }
    let contents = ask(environment, "file.read", [path.clone(), true.into()])?;
    let contents = contents.expect_bytes()?;
    let start = contents.get(..len).unwrap_or(contents);
    let is_utf8 = str::from_utf8(start).err().is_none_or(|error| error.error_len().is_none());
    let is_text = |byte: &&u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | b'\x0c' | b'\x08' => true,
        _ => is_utf8 && !byte.is_ascii(),
    };
    let others = start.len() - start.iter().filter(is_text).count();
    Ok(Some(start.contains(&0) || others * 10 > start.len() * 3))
}

fn which(environment: &Environment, name: &Value, arguments: Arguments) -> Result<Value> {
    arguments.none()?;
    if environment.salt.globals()?.is_windows() {
        return fail!("the filter 'which' is not supported on Windows");
    }
    if !name.is_true()? {
        return Ok(Value::None);
    }
    let name = name.expect_str()?;
    let folders = format!(
        "{}:{USUAL_FOLDERS}",
        print::str(&ask(environment, "environ.get", ["PATH".into()])?)?
    );
    let mut candidates = indexmap::IndexSet::new();
    candidates.extend(name.starts_with('/').then(|| name.to_owned()));
    candidates.extend(folders.split(':').map(|folder| join_paths(&[folder, name])));
    for candidate in candidates.into_iter().map(Value::from) {
        let Some(mode) = stat(environment, &candidate, "mode")? else { continue };
        if number::parse_int(mode.expect_str()?, 8)?.is_some_and(|mode| mode & 0o111 != 0) {
            return Ok(candidate);
        }
    }
    Ok(Value::None)
}
