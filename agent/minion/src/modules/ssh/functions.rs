//! The functions of `ssh`.

use std::path::Path;

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_os::machine::Account;

use super::{
    authorized::{Authorized, Key, Status},
    known_hosts::{Host, hash_all},
};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{
        Error, Result,
        accounts::Accounts,
        files,
        files::{At, Content},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("ssh.auth_keys", Blocking(auth_keys)),
    ("ssh.check_key", Blocking(|job| ok(authorized(job)?.status(&given_key(job)?).word()))),
    ("ssh.check_key_file", Blocking(check_key_file)),
    ("ssh.check_known_host", Blocking(|job| with_host(job, check_known_host))),
    ("ssh.get_known_host_entries", Blocking(|job| with_host(job, get_known_host_entries))),
    ("ssh.hash_known_hosts", Blocking(hash_known_hosts)),
    ("ssh.host_keys", Blocking(host_keys)),
    ("ssh.recv_known_host_entries", Blocking(|job| with_host(job, recv_known_host_entries))),
    (
        "ssh.rm_auth_key",
        Blocking(|job| remove(job, &[Key { data: text(job, "key"), ..Key::default() }])),
    ),
    ("ssh.rm_auth_key_from_file", Blocking(|job| remove(job, &source_keys(job)?))),
    ("ssh.rm_known_host", Blocking(|job| with_host(job, rm_known_host))),
    ("ssh.set_auth_key", Blocking(set_auth_key)),
    ("ssh.set_auth_key_from_file", Blocking(|job| set(job, &source_keys(job)?))),
    ("ssh.set_known_host", Blocking(|job| with_host(job, set_known_host))),
    ("ssh.user_keys", Blocking(user_keys)),
];

fn text(job: &JobContext, argument: &str) -> String {
    job.arguments.text(argument).unwrap_or_default()
}

/// The users that were given, or else all.
fn users(job: &JobContext) -> Result<Vec<String>> {
    let given = job.arguments.list("user");
    if given.is_empty() { Accounts::new(job, None, false)?.users() } else { Ok(given) }
}

fn authorized(job: &JobContext) -> Result<Authorized> {
    Authorized::read(&text(job, "user"), job.arguments.text("config").as_deref())
}

fn options(job: &JobContext) -> Vec<String> {
    match job.arguments.get("options") {
        Value::List(_) => job.arguments.list("options"),
        _ => job.arguments.text("options").into_iter().collect(),
    }
}

fn given_key(job: &JobContext) -> Result<Key> {
    // The default cannot be told from the same word written out, so both yield to the key's own kind.
    let kind = job.arguments.text("enc").filter(|kind| kind != "ssh-rsa");
    let key = Key::given(&text(job, "key"), kind.as_deref(), &text(job, "comment"), &options(job))?;
    key.check_kind().and(Ok(key))
}

fn source_keys(job: &JobContext) -> Result<Vec<Key>> {
    let url = text(job, "source");
    let source = Content::find(job, &url, &text(job, "saltenv"))?;
    let source = source.ok_or_else(|| Error::source_not_found(files::redacted(&url)))?;
    Key::all_in(job, &source, &url, &options(job))
}

fn auth_keys(job: &JobContext) -> FunctionResult {
    let (mut all, algorithm) = (Map::new(), job.arguments.text("fingerprint_hash_type"));
    for user in users(job)? {
        let (file, mut keys) =
            (Authorized::read(&user, job.arguments.text("config").as_deref())?, Map::new());
        for key in file.keys() {
            let options = Value::from_iter(key.prefix.split_terminator(','));
            keys.insert(
                &*key.data,
                map! {
                    "enc" => &*key.kind, "comment" => &*key.comment, "options" => options,
                    "fingerprint" => key.fingerprint(algorithm.as_deref())?,
                },
            );
        }
        if job.arguments.get("user").as_str().is_some() {
            return ok(keys);
        } else if file.exists() {
            all.insert(user, keys);
        }
    }
    ok(all)
}

fn check_key_file(job: &JobContext) -> FunctionResult {
    let (file, mut statuses) = (authorized(job)?, Map::new());
    source_keys(job)?.iter().for_each(|key| statuses.insert(&*key.data, file.status(key).word()));
    ok(statuses)
}

fn set_auth_key(job: &JobContext) -> FunctionResult {
    let data = text(job, "key");
    if data.trim().contains(char::is_whitespace) {
        return ok("invalid");
    } else if Key::given(&data, None, "", &[]).is_err() {
        return ok("Invalid public key");
    }
    set(job, &[given_key(job)?])
}

fn set(job: &JobContext, keys: &[Key]) -> FunctionResult {
    let mut file = authorized(job)?;
    let statuses = Vec::from_iter(keys.iter().map(|key| file.set(key)));
    if statuses.iter().all(|status| *status == Status::Exists) {
        return ok("no change");
    } else if let Err(problem) = file.save(job) {
        log::warn!("{} failed: {problem}", job.fun);
        return Ok(crate::job::Return { value: "fail".into(), retcode: 1 });
    }
    ok(if statuses.contains(&Status::Update) { "replace" } else { "new" })
}

fn remove(job: &JobContext, keys: &[Key]) -> FunctionResult {
    let mut file = authorized(job)?;
    if keys.iter().filter(|key| file.remove(&key.data)).count() == 0 {
        return ok("Key not present");
    }
    file.save(job)?;
    ok("Key removed")
}

/// As in Salt, a failure is returned as a map.
fn reported(outcome: Result<Value>) -> FunctionResult {
    match outcome {
        Ok(value) => ok(value),
        Err(error) if error.is_unsupported() => Err(error.into()),
        Err(error) => {
            let value = map! { "status" => "error", "error" => error.to_string() };
            Ok(crate::job::Return { value, retcode: 1 })
        }
    }
}

fn with_host(job: &JobContext, work: fn(&JobContext, &Host) -> Result<Value>) -> FunctionResult {
    let hashes = job.arguments.flag("hash_known_hosts")?;
    let host = Host::read(&text(job, "hostname"), &|key| job.arguments.text(key), hashes);
    reported(host.and_then(|host| work(job, &host)))
}

fn check_known_host(_: &JobContext, host: &Host) -> Result<Value> {
    let stored = host.stored(&host.file()?);
    let status =
        if stored.iter().any(|key| host.accepts(key)) { Status::Exists } else { Status::Update };
    Ok(if stored.is_empty() { Status::Add } else { status }.word().into())
}

fn get_known_host_entries(_: &JobContext, host: &Host) -> Result<Value> {
    host.describe(&host.stored(&host.file()?))
}

fn recv_known_host_entries(job: &JobContext, host: &Host) -> Result<Value> {
    host.describe(&host.scan(job)?)
}

fn set_known_host(job: &JobContext, host: &Host) -> Result<Value> {
    let mut file = host.file()?;
    let old = host.stored(&file);
    Ok(match host.set(job, &mut file)? {
        None => {
            map! { "status" => "exists", "keys" => Value::from_iter(old.into_iter().map(|it| it.data)) }
        }
        Some(new) => {
            map! { "status" => "updated", "old" => host.describe(&old)?, "new" => host.describe(&new)? }
        }
    })
}

fn existing_file(host: &Host) -> Result<super::key_file::KeyFile> {
    let file = host.file()?;
    match file.path.is_file() {
        true => Ok(file),
        false => Err(format!("Known hosts file {} does not exist", file.path.display()).into()),
    }
}

fn rm_known_host(job: &JobContext, host: &Host) -> Result<Value> {
    Ok(map! { "status" => "removed", "comment" => host.remove(job, &mut existing_file(host)?)? })
}

fn hash_known_hosts(job: &JobContext) -> FunctionResult {
    let (user, config) = (job.arguments.text("user"), job.arguments.text("config"));
    reported(existing_file(&Host { user, config, ..Host::default() }).and_then(|mut file| {
        hash_all(&mut file)?;
        file.save(job, true)?;
        Ok(map! { "status" => "updated", "comment" => format!("{} updated.", file.path.display()) })
    }))
}

fn contents(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| files::read(path).ok())??;
    Some(String::from_utf8_lossy(&bytes).trim().into())
}

fn host_keys(job: &JobContext) -> FunctionResult {
    let folder = files::absolute(job.arguments.text("keydir").as_deref().unwrap_or("/etc/ssh"))?;
    let endings = [
        ("", job.arguments.flag("private")?),
        (".pub", true),
        ("-cert.pub", job.arguments.flag("certs")?),
    ];
    let mut keys = Map::new();
    for entry in std::fs::read_dir(&folder).at(&folder)?.flatten() {
        let name = entry.file_name();
        let parts = name.to_str().and_then(|it| it.strip_prefix("ssh_host_")?.rsplit_once("_key"));
        if let Some((kind, ending)) = parts.filter(|(_, ending)| endings.contains(&(ending, true)))
        {
            keys.insert([kind, ending].concat(), contents(&entry.path()).unwrap_or_default());
        }
    }
    ok(keys)
}

fn user_keys(job: &JobContext) -> FunctionResult {
    let mut names = Vec::new();
    for (argument, ending) in [("pubfile", ".pub"), ("prvfile", "")] {
        match job.arguments.get(argument) {
            Value::Bool(false) => {}
            Value::Str(name) if !name.is_empty() => names.push(name.clone()),
            _ => names
                .extend(["rsa", "dsa", "ecdsa", "ed25519"].map(|it| format!("id_{it}{ending}"))),
        }
    }
    let mut all = Map::new();
    for user in users(job)?.iter().filter_map(|name| Account::named(name)) {
        let mut keys = Map::new();
        for name in &names {
            if let Some(key) = contents(&Path::new(&user.home).join(".ssh").join(name)) {
                keys.insert(name.rsplit('/').next(), key);
            }
        }
        if !keys.is_empty() {
            all.insert(user.name, keys);
        }
    }
    ok(all)
}
