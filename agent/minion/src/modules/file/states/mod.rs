//! The states of `file`. This file has the smallest, and what those that move things share.

mod cached;
mod clean;
mod copy;
mod directory;
mod edit;
mod hardlink;
mod managed;
mod patch;
mod recurse;
mod rights;
mod serialize;
#[cfg(windows)]
mod shortcut;
mod symlink;
pub(crate) mod tidied;
mod touch;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf, is_separator},
};

use skosh_data::{output::is_truthy, value::Value};

use super::paths::check_apart;
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Result, files,
        files::{At, Attributes, shown},
    },
};

pub(super) const BODIES: StateBodies = &[
    ("file.absent", absent),
    ("file.accumulated", edit::accumulated),
    ("file.append", edit::append),
    ("file.blockreplace", edit::blockreplace),
    ("file.cached", cached::cached),
    ("file.comment", edit::comment),
    ("file.copy", copy::copy),
    ("file.decode", serialize::decode),
    ("file.directory", |state| rights::after(state, directory::directory)),
    ("file.exists", exists),
    ("file.hardlink", hardlink::hardlink),
    ("file.keyvalue", edit::keyvalue),
    ("file.line", edit::line),
    ("file.managed", |state| rights::after(state, managed::managed)),
    ("file.missing", missing),
    ("file.not_cached", cached::not_cached),
    ("file.patch", patch::patch),
    ("file.prepend", edit::prepend),
    ("file.pruned", tidied::pruned),
    ("file.recurse", |state| rights::after(state, recurse::recurse)),
    ("file.rename", copy::rename),
    ("file.replace", edit::replace),
    ("file.serialize", |state| rights::after(state, serialize::serialize)),
    #[cfg(windows)]
    ("file.shortcut", shortcut::shortcut),
    ("file.symlink", symlink::symlink),
    ("file.tidied", tidied::tidied),
    ("file.touch", touch::touch),
    ("file.uncomment", edit::uncomment),
];

fn absent(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, shown(&files::expand(state.name)));
    if path.parent().is_none() {
        return Err(format!("Refusing to make \"{name}\" absent").into());
    }
    let not_present = || Ok(Done(format!("File {name} is not present")));
    let about = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return not_present();
        }
        // A name that ends in a slash can only be a folder's.
        Ok(_) if name.ends_with(is_separator) && !path.is_dir() => return not_present(),
        about => about.at(&path)?,
    };
    let (title, kind) = if about.is_dir() { ("Directory", "directory") } else { ("File", "file") };
    let success = if state.test {
        Would(format!("{title} {name} is set for removal"))
    } else {
        files::remove(&path)?;
        Done(format!("Removed {kind} {name}"))
    };
    state.change("removed", name);
    Ok(success)
}

fn exists(state: &mut State<'_>) -> Verdict {
    match files::expand(given_name(state)?) {
        path if path.exists() => Ok(Done(format!("Path {} exists", path.display()))),
        path => Err(format!("Specified path {} does not exist", path.display()).into()),
    }
}

fn missing(state: &mut State<'_>) -> Verdict {
    match files::expand(given_name(state)?) {
        path if path.exists() => Err(format!("Specified path {} exists", path.display()).into()),
        path => Ok(Done(format!("Path {} is missing", path.display()))),
    }
}

fn given_name<'a>(state: &State<'a>) -> Result<&'a str> {
    match state.name {
        "" => Err(format!("Must provide name to {}", state.low.full_name()).into()),
        name => Ok(name),
    }
}

fn named_path(state: &State<'_>) -> Result<PathBuf> {
    files::absolute(given_name(state)?)
}

/// The argument `user`. Salt takes `owner` for it, as a common slip.
fn user<'a>(state: &State<'a>) -> &'a Value {
    let takes_owner = state.has("owner") && !is_truthy(state.get("user"));
    state.get(if takes_owner { "owner" } else { "user" })
}

fn owner(state: &State<'_>) -> Result<Attributes> {
    // On Windows `rights` gives these their owner.
    if cfg!(windows) && ["directory", "managed", "serialize"].contains(&&*state.low.function) {
        return Ok(Attributes::default());
    }
    Attributes::new(user(state), state.get("group"), state.test)
}

/// For a state whose arguments are still as they were written, where a master should have resolved them.
fn needs_newer_master(state: &State<'_>) -> StateError {
    let name = state.low.full_name();
    StateError::unsupported(format!(
        "This use of {name} is not supported by this master: update it"
    ))
}

/// Where `backupname` leads, if it is free or may be replaced.
fn backup_path(state: &State<'_>, path: &Path, backup: &str) -> Result<PathBuf> {
    let backup = files::parent(path).join(backup);
    if files::is_taken(&backup) && !state.flag("force") {
        let backup = backup.display();
        return Err(format!("File exists where the backup target {backup} should go").into());
    }
    check_apart(path, &backup).map(|()| backup)
}

/// Moves what is in the way to `backupname`.
fn back_up(state: &State<'_>, path: &Path, backup: &str) -> Result<()> {
    files::move_over(path, &backup_path(state, path, backup)?)
}
