//! What the functions and states that touch files share. Everything here blocks.

mod attributes;
pub(crate) mod diff;
mod draft;
mod fetch;
pub(crate) mod hash;
pub(crate) mod resumable;
mod text;
mod transfer;

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io::{ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use skosh_os::folder::{Folder, ITSELF};

pub(crate) use self::{
    attributes::{Attributes, mode_text},
    draft::{Draft, Scratch},
    fetch::{Content, is_web, redacted},
    text::{Encoding, Text},
    transfer::{Entry, move_over},
};
pub(crate) use super::error::At;
use crate::system::Result;

/// The largest file that is read whole, to be edited or returned.
pub(crate) const MAX_TEXT: u64 = 4 << 20;
/// The most files and folders that one walk of a folder may find.
const MAX_ENTRIES: usize = 200_000;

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

/// Where a path that a master has listed goes, which is never outside `root`.
pub(crate) fn below(root: &Path, relative: &str) -> Result<PathBuf> {
    let path = Path::new(relative);
    let is_plain = path.components().all(|part| matches!(part, Component::Normal(_)));
    if !is_plain || relative.is_empty() || cfg!(windows) && relative.contains(':') {
        return Err(format!("The path '{relative}' would lead outside {}", root.display()).into());
    }
    Ok(root.join(path).components().collect())
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Whether anything has that name, even a dangling link.
pub(crate) fn is_taken(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}

/// The file that a link leads to, which need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    match fs::read_link(path) {
        Ok(target) => fs::canonicalize(path).unwrap_or_else(|_| parent(path).join(target)),
        Err(_) => path.into(),
    }
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_TEXT + 1).read_to_end(&mut bytes)).at(path)?;
    if bytes.len() as u64 > MAX_TEXT {
        return Err(super::Error::TooLarge(shown(path)));
    }
    Ok(bytes)
}

/// Replaces a file's contents in one step, and keeps its owner and mode.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let path = &resolved(path);
    // A device or one of the kernel's settings is written to, not replaced.
    let is_special = path.metadata().is_ok_and(|about| !about.is_file());
    if is_special || cfg!(unix) && (path.starts_with("/proc") || path.starts_with("/sys")) {
        return fs::write(path, bytes).at(path);
    }
    Draft::holding(path, bytes)?.commit(&Attributes::default())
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

/// The names in a folder, in the order of their bytes.
pub(crate) fn sorted_names(folder: &Folder) -> Result<Vec<OsString>> {
    let names = folder.names().and_then(|names| names.take(MAX_ENTRIES + 1).collect());
    let mut names: Vec<OsString> = names.at(folder.path())?;
    if names.len() > MAX_ENTRIES {
        return Err(format!("{} holds over {MAX_ENTRIES} entries", folder.path().display()).into());
    }
    names.sort_unstable();
    Ok(names)
}

/// Makes a folder and its missing parents, each with these attributes.
pub(crate) fn make_folders(path: &Path, attributes: &Attributes) -> Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            Err(_) if folder.is_dir() => {}
            made => made.at(folder).and_then(|()| attributes.apply(folder))?,
        }
    }
    Ok(())
}

/// All that is in a folder, down to `depth` folders below it, in the order of the names and each
/// folder before what it holds. Links are not followed.
pub(crate) fn walk(root: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    walk_within(root, depth, MAX_ENTRIES)
}

fn walk_within(root: &Path, depth: usize, limit: usize) -> Result<Vec<PathBuf>> {
    let (mut found, mut waiting, mut seen) = (Vec::new(), vec![(root.to_owned(), 0)], 0);
    while let Some((path, level)) = waiting.pop() {
        if level <= depth && path.is_dir() && (level == 0 || !path.is_symlink()) {
            let mut names = Vec::new();
            for entry in fs::read_dir(&path).at(&path)? {
                names.push(entry.at(&path)?.file_name());
                seen += 1;
                if seen > limit {
                    return Err(format!("{} holds over {limit} entries", root.display()).into());
                }
            }
            names.sort_unstable();
            while let Some(name) = names.pop() {
                waiting.push((path.join(name), level + 1));
            }
        }
        found.extend((level > 0).then_some(path));
    }
    Ok(found)
}

/// Whether a program of this name is on the `PATH` that commands get.
pub(crate) fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/sbin:/usr/bin:/sbin:/bin".into());
    let name = [name, std::env::consts::EXE_SUFFIX].concat();
    std::env::split_paths(&path).any(|folder| folder.join(&name).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_is_in_order_up_to_its_limit_and_an_error_past_it() {
        let dir = tempfile::tempdir().unwrap();
        let all = ["a", "a/b", "a-c", "z", "z/last"].map(|name| dir.path().join(name));
        all.iter().rev().for_each(|path| fs::create_dir_all(path).unwrap());
        assert_eq!(walk_within(dir.path(), usize::MAX, 5).unwrap(), all);
        assert!(
            walk_within(dir.path(), usize::MAX, 4)
                .unwrap_err()
                .to_string()
                .ends_with("over 4 entries")
        );
        assert_eq!(walk_within(dir.path(), 0, 3).unwrap().len(), 3);
    }
}
