//! What the functions and states that touch files share. Everything here blocks.

mod attributes;
mod draft;
mod fetch;
pub(crate) mod hash;
pub(crate) mod kept;
pub(crate) mod pieces;
mod place;
pub(crate) mod resumable;
pub(crate) mod scratch;
mod store;
mod text;
mod transfer;
mod walk;

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::{ErrorKind, Read, Write},
    path::{Component, Path, PathBuf},
};

use skosh_api::listed;
pub(crate) use skosh_data::diff;
use skosh_os::{
    folder::{Folder, ITSELF},
    halt,
};

#[cfg(test)]
#[cfg(unix)]
pub(crate) use self::walk::walk;
pub(crate) use self::{
    attributes::{Attributes, mode_text},
    draft::{Draft, Scratch, Temporary},
    fetch::{Content, is_web, redacted, terms},
    place::Place,
    store::Store,
    text::{Encoding, Text},
    transfer::{Copier, Entry, link_over, move_over, rename_over},
    walk::Walk,
};
pub(crate) use super::error::At;
use crate::system::Result;

/// The largest file that is read whole, to be edited or returned.
pub(crate) const MAX_TEXT: u64 = 4 << 20;

pub(crate) fn shown(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

/// A path as a user wrote it, with a leading `~` for the agent's home.
pub(crate) fn expand(name: &str) -> PathBuf {
    let below = name.strip_prefix("~/").or((name == "~").then_some(""));
    match (below, std::env::home_dir()) {
        (Some(below), Some(home)) => home.join(below),
        _ => name.into(),
    }
}

/// Refuses a relative path, because the daemon's working folder means nothing to the job's sender.
pub(crate) fn absolute(name: &str) -> Result<PathBuf> {
    let path = expand(name);
    if path.has_root() {
        // This drops a slash at the end, which would make a link count as what it points to.
        Ok(path.components().collect())
    } else {
        Err(format!("Specified file {name} is not an absolute path").into())
    }
}

/// A path that a master has listed, as this system's own.
pub(crate) fn listed_path(path: &str) -> Result<PathBuf> {
    listed::to_path(path).ok_or_else(|| {
        format!("The name '{}' is not possible on this system", listed::shown(path)).into()
    })
}

/// Where a path that a master has listed goes, which is never outside `root`.
pub(crate) fn below(root: &Path, relative: &str) -> Result<PathBuf> {
    let path = listed_path(relative)?;
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || relative.is_empty() || cfg!(windows) && relative.contains(':') {
        return Err(format!("The path '{relative}' would lead outside {}", root.display()).into());
    }
    Ok(root.join(path).components().collect())
}

/// The path without `.` and `..`, as far as its text tells. This is Python's `normpath`.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.into_iter().collect()
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether anything has that name, even a dangling link.
pub(crate) fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_TEXT + 1).read_to_end(&mut bytes)).at(path)?;
    if bytes.len() as u64 > MAX_TEXT {
        return Err(super::Error::too_large(shown(path)));
    }
    Ok(bytes)
}

/// Replaces a file's contents in one step, and keeps its owner and mode.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    // A device or a pipe is written to, not replaced.
    if path.metadata().is_ok_and(|about| !about.is_file()) {
        // Opening a pipe waits for its reader, which may come after the job was abandoned.
        let mut file = File::options().write(true).open(path).at(path)?;
        return halt::check().and_then(|()| file.write_all(bytes)).at(path);
    }
    Place::behind(path)?.rewrite(bytes)
}

/// Removes a file, a link or a whole folder. False if there was none.
pub(crate) fn remove(path: &Path) -> Result<bool> {
    let about = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(false);
        }
        about => about.at(path)?,
    };
    if about.is_dir() && fs::canonicalize(path).at(path)?.parent().is_none() {
        return Err(format!("Refusing to make \"{}\" absent", path.display()).into());
    }
    let (folder, name) = locate(path)?;
    Entry::new(&folder, name).remove()
}

/// Opens the folder that holds a path, and gives the path's name in it.
pub(crate) fn locate(path: &Path) -> Result<(Folder, &OsStr)> {
    let (folder, name) = match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if folder.as_os_str().is_empty() => (Path::new(ITSELF), name),
        (Some(folder), Some(name)) => (folder, name),
        _ => (path, ITSELF.as_ref()),
    };
    Ok((Folder::open(folder).at(path)?, name))
}

/// Makes a folder and its missing parents, each with these attributes.
pub(crate) fn make_folders(path: &Path, attributes: &Attributes) -> Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    // A `..` may come after a link, so it is taken out of the text only where a folder is missing.
    let base = path.ancestors().find(|folder| folder.is_dir() || folder.as_os_str().is_empty());
    let base = base.ok_or_else(|| format!("The drive of {} is not mapped", path.display()))?;
    let missing = normalised(path.strip_prefix(base).unwrap_or(path));
    let mut folder = Folder::open(&base.join(ITSELF)).at(path)?;
    for name in &missing {
        let entry = Entry::new(&folder, name);
        let path = entry.path();
        folder = match folder.make_folder(name, 0o777) {
            Err(_) if path.is_dir() => Folder::open(&path).at(&path)?,
            made => {
                made.at(&path)?;
                // It is opened before its new owner can swap it for a link.
                let made = entry.enter()?;
                attributes.apply_to(Entry::new(&made, ITSELF))?;
                made
            }
        };
    }
    Ok(())
}

/// Whether a program of this name is on the `PATH` that commands get.
pub(crate) fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/sbin:/usr/bin:/sbin:/bin".into());
    let name = [name, std::env::consts::EXE_SUFFIX].concat();
    std::env::split_paths(&path).any(|folder| folder.join(&name).is_file())
}
