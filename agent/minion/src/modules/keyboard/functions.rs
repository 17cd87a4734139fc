//! The functions of `keyboard`. They edit the file that the system reads at a boot, since `localectl`
//! needs a running systemd, and Debian's refuses to set a keymap.

use std::path::Path;

use skosh_data::{text::quoted, value::Map};

use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{Result, files},
};

pub(super) const BODIES: FunctionBodies =
    &[("keyboard.get_sys", Blocking(|_| ok(current()?))), ("keyboard.set_sys", Blocking(set_sys))];

/// The files of Debian, systemd, Gentoo and older Red Hat, each with its name for the layout.
const FILES: [(&str, &str); 4] = [
    ("/etc/default/keyboard", "XKBLAYOUT="),
    ("/etc/vconsole.conf", "KEYMAP="),
    ("/etc/conf.d/keymaps", "keymap="),
    ("/etc/sysconfig/keyboard", "LAYOUT="),
];

fn file() -> Result<(&'static str, &'static str)> {
    let found = FILES.into_iter().find(|(path, _)| Path::new(path).is_file());
    Ok(found
        .ok_or("This machine has no file of keyboard settings, such as /etc/default/keyboard")?)
}

pub(super) fn current() -> Result<String> {
    let (path, key) = file()?;
    let bytes = files::read(path.as_ref())?;
    let text = String::from_utf8_lossy(&bytes);
    let value = text.lines().rev().find_map(|line| line.strip_prefix(key));
    Ok(value.unwrap_or_default().trim().trim_matches(['"', '\'']).into())
}

/// A shell reads the file, so a layout is one plain word.
pub(super) fn check(layout: &str) -> Result<()> {
    let is_plain = layout.bytes().all(|it| it.is_ascii_alphanumeric() || b",._-".contains(&it));
    match is_plain && !layout.is_empty() {
        true => Ok(()),
        false => Err(format!("{} is not a valid keyboard layout", quoted(layout)).into()),
    }
}

pub(super) fn set(job: &JobContext, layout: &str) -> FunctionResult {
    check(layout)?;
    let (path, key) = file()?;
    let arguments = vec![path.into(), format!("^{key}.*").into(), [key, layout].concat().into()];
    job.call("file.replace", arguments, Map(vec![("append_if_not_found".into(), true.into())]))
}

fn set_sys(job: &JobContext) -> FunctionResult {
    let layout = job.arguments.text("layout").unwrap_or_default();
    set(job, &layout)?;
    ok(layout)
}
