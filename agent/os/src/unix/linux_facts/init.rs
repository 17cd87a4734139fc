//! The grains `init`, `systemd`, `selinux` and `kernelparams`.

use std::{
    io,
    path::Path,
    process::{Command, Stdio},
};

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::{Root, decode_output};
use crate::words;

pub(super) fn describe(grains: &mut Map, root: Root<'_>) -> io::Result<()> {
    grains.insert("init", name(root));
    grains.insert("transactional", root.program("transactional-update").is_some());
    if let Some(line) = root.text("/proc/cmdline") {
        grains.insert("kernelparams", parameters(&line));
    }
    if root.program("selinuxenabled").is_some() {
        let mode = match root.text("/sys/fs/selinux/enforce").as_deref() {
            Some("1") => "Enforcing",
            Some(_) => "Permissive",
            None => "Disabled",
        };
        grains.insert("selinux", map! { "enabled" => mode != "Disabled", "enforced" => mode });
    }
    if let (Some(systemctl), Some(_)) = (root.program("systemctl"), root.program("localectl")) {
        grains.insert("systemd", systemd(&systemctl)?);
    }
    Ok(())
}

fn name(root: Root<'_>) -> &'static str {
    if root.has("/run/systemd/system") {
        return "systemd";
    }
    let line = root.text("/proc/1/cmdline").unwrap_or_default();
    let words: Vec<&str> = line.split(['\0', ' ']).collect();
    let runs = |name: &&str| words.iter().any(|word| word.rsplit('/').next() == Some(name));
    match words[..] {
        // Several systems install their first process under this one name.
        [path, ..] if path == "init" || path.ends_with("bin/init") => {
            let program = root.bytes(if path == "init" { "/sbin/init" } else { path });
            let program = program.unwrap_or_default();
            let mentions = |name: &&str| {
                program.windows(name.len()).any(|part| part.eq_ignore_ascii_case(name.as_bytes()))
            };
            ["upstart", "sysvinit", "systemd"].into_iter().find(mentions).unwrap_or("unknown")
        }
        _ if words == ["runit"] || runs(&"my_init") => "runit",
        _ => ["supervisord", "dumb-init", "tini"].into_iter().find(runs).unwrap_or("unknown"),
    }
}

/// Salt gives no value for a parameter whose value has a `=` of its own.
fn parameters(line: &str) -> Value {
    let pair = |word: String| {
        let parts: Vec<&str> = word.split('=').collect();
        let value = if let [_, value] = parts[..] { Some(value) } else { None };
        Value::List(vec![parts.first().copied().into(), value.into()])
    };
    words::split(line).unwrap_or_default().into_iter().map(pair).collect()
}

/// No file has systemd's version, so this is the one grain for which a program is run.
fn systemd(systemctl: &Path) -> io::Result<Value> {
    let mut command = Command::new(systemctl);
    command.arg("--version").env_clear().stdin(Stdio::null()).stderr(Stdio::null());
    let output = decode_output(&command.output()?.stdout);
    let mut lines = output.lines();
    let version = lines.next().and_then(|line| line.strip_prefix("systemd ")?.split(' ').next());
    let version = version.ok_or_else(|| io::Error::other("systemctl did not tell its version"))?;
    Ok(map! { "version" => version, "features" => lines.next().unwrap_or_default() })
}
