//! The states of `file`. This file has the smallest, and what those that move things share.

mod clean;
mod copy;
mod directory;
mod edit;
mod managed;
mod recurse;
#[cfg(windows)]
mod shortcut;
mod symlink;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf, is_separator},
};

use skosh_data::{output::is_truthy, value::Value};

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Result, files,
        files::{At, Attributes, shown},
    },
};

pub(super) const BODIES: StateBodies = &[
    ("file.absent", absent),
    ("file.append", edit::append),
    ("file.copy", copy::copy),
    ("file.directory", directory::directory),
    ("file.exists", exists),
    ("file.managed", managed::managed),
    ("file.missing", missing),
    ("file.prepend", edit::prepend),
    ("file.recurse", recurse::recurse),
    ("file.rename", copy::rename),
    ("file.replace", edit::replace),
    #[cfg(windows)]
    ("file.shortcut", shortcut::shortcut),
    ("file.symlink", symlink::symlink),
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
    Attributes::new(user(state), state.get("group"), state.test)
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

/// The path with the links above it resolved, as far as those folders exist.
fn real_place(path: &Path) -> PathBuf {
    let resolve =
        |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    files::normalised(&path.ancestors().skip(1).find_map(resolve).unwrap_or_else(|| path.into()))
}

/// Fails if one path is the other or is inside it, so that a copy or a move would destroy its source.
fn check_apart(source: &Path, destination: &Path) -> Result<()> {
    let (from, to) = (real_place(source), real_place(destination));
    let (source, destination) = (source.display(), destination.display());
    if from == to {
        Err(format!("\"{source}\" and \"{destination}\" are the same file").into())
    } else if from.starts_with(&to) || to.starts_with(&from) {
        Err(format!("One of \"{source}\" and \"{destination}\" is inside the other").into())
    } else {
        Ok(())
    }
}
