//! An open folder, and what can be done to the entries in it without following a link.
//!
//! On Unix a [`Folder`] is a descriptor, so whoever swaps a folder for a link in the middle of a
//! walk cannot redirect it. On Windows it is a path, and each entry is checked just before its use.
//!
//! Every `name` is one entry of the folder: a name with a separator in it, or `..`, is an error.
//! [`ITSELF`] names the folder.

use std::{
    ffi::{OsStr, OsString},
    io::{self, ErrorKind},
    time::SystemTime,
};

pub use crate::{
    entry::{AccessEntry, ITSELF, Identity, Kind, Special, Status},
    os::folder::Folder,
};

/// How many folders deep a walk may go. Each level holds a descriptor.
pub const MAX_DEPTH: usize = 400;
/// How many names a removal reads at a time, so that a folder of any size can be removed.
const REMOVAL_BATCH: usize = 4096;

impl Status {
    pub fn of(metadata: &std::fs::Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_symlink() => Kind::Link,
            kind if kind.is_dir() => Kind::Folder,
            kind if kind.is_file() => Kind::File,
            _ => Kind::Special,
        };
        let (uid, gid) = crate::files::owner(metadata);
        let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
        Self { kind, uid, gid, mode: crate::files::mode(metadata), size: metadata.len(), modified }
    }
}

impl Folder {
    /// The entry's status, or `None` if there is no such entry.
    pub fn find(&self, name: impl AsRef<OsStr>) -> io::Result<Option<Status>> {
        match self.status(name) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            status => status.map(Some),
        }
    }

    /// Removes a file, a link, or a folder with all that it holds. False if there was none.
    pub fn remove_tree(&self, name: impl AsRef<OsStr>) -> io::Result<bool> {
        self.remove_at_depth(name.as_ref(), 0)
    }

    /// Removes all that this folder holds.
    pub fn clear(&self) -> io::Result<()> {
        self.clear_at_depth(0)
    }

    fn remove_at_depth(&self, name: &OsStr, depth: usize) -> io::Result<bool> {
        let removed = match self.find(name)? {
            None => return Ok(false),
            Some(Status { kind: Kind::Folder, .. }) => {
                check_depth(depth)?;
                self.child(name)?.clear_at_depth(depth + 1)?;
                self.remove_folder(name)
            }
            Some(_) => self.remove_file(name),
        };
        match removed {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|()| true),
        }
    }

    fn clear_at_depth(&self, depth: usize) -> io::Result<()> {
        loop {
            let batch: Vec<OsString> =
                self.names()?.take(REMOVAL_BATCH).collect::<io::Result<_>>()?;
            let mut removed = 0;
            for name in &batch {
                removed += usize::from(self.remove_at_depth(name, depth)?);
            }
            if batch.len() < REMOVAL_BATCH || removed == 0 {
                return Ok(());
            }
        }
    }
}

/// Fails if a walk that is inside `depth` folders may not enter another.
pub fn check_depth(depth: usize) -> io::Result<()> {
    if depth < MAX_DEPTH {
        return Ok(());
    }
    Err(io::Error::other(format!("its folders are nested over {MAX_DEPTH} deep")))
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::{
        fs,
        os::unix::{ffi::OsStrExt, fs::symlink},
        time::Duration,
    };

    use super::*;

    /// A scratch folder that holds `tree/inner`, `outside/secret`, and links to the last two.
    fn scratch() -> (tempfile::TempDir, Folder) {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir_all(dir.path().join("tree/inner")).unwrap();
        fs::create_dir(dir.path().join("outside")).unwrap();
        fs::write(dir.path().join("outside/secret"), "kept").unwrap();
        symlink("../outside", dir.path().join("tree/to-folder")).unwrap();
        symlink("../outside/secret", dir.path().join("tree/to-file")).unwrap();
        let tree = Folder::open(&dir.path().join("tree")).unwrap();
        (dir, tree)
    }

    #[test]
    fn no_operation_follows_a_link() {
        let (dir, tree) = scratch();
        let outside = Folder::open(&dir.path().join("outside")).unwrap();
        let before = outside.status("secret").unwrap();
        assert_eq!(tree.status("to-folder").unwrap().kind, Kind::Link);
        assert!(tree.child("to-folder").is_err());
        assert!(tree.open_file("to-file").is_err());
        assert!(tree.create_file("to-file", 0o600).is_err());
        assert!(tree.overwrite_file("to-file").is_err());
        assert!(tree.set_mode("to-file", 0o777).is_err());
        tree.set_modified("to-file", SystemTime::UNIX_EPOCH + Duration::from_secs(5)).unwrap();
        tree.clear().unwrap();
        assert_eq!(tree.names().unwrap().count(), 0);
        assert_eq!(outside.status("secret").unwrap(), before);
    }

    #[test]
    fn an_open_folder_is_not_redirected_by_a_swap() {
        let (dir, tree) = scratch();
        let inner = tree.child("inner").unwrap();
        tree.rename("inner", &tree, "moved").unwrap();
        tree.make_link("inner", "../outside".as_ref()).unwrap();
        inner.create_file("new", 0o600).unwrap();
        inner.set_mode("new", 0o640).unwrap();
        assert_eq!(tree.child("moved").unwrap().status("new").unwrap().mode, 0o640);
        assert!(!dir.path().join("outside/new").exists());
    }

    #[test]
    fn a_name_is_any_bytes_that_stay_in_the_folder() {
        let (_dir, tree) = scratch();
        for name in ["", "..", "/", "/etc", "inner/", "inner/.", "./inner", "to-folder/secret"] {
            assert_eq!(tree.status(name).unwrap_err().kind(), ErrorKind::InvalidInput, "{name}");
        }
        let (inner, name) = (tree.child("inner").unwrap(), OsStr::from_bytes(b"caf\xe9\\:"));
        inner.make_folder(name, 0o700).unwrap();
        assert_eq!(inner.names().unwrap().map(Result::unwrap).collect::<Vec<_>>(), [name]);
    }

    #[test]
    fn a_folder_of_more_than_one_batch_is_removed() {
        let (_dir, tree) = scratch();
        let inner = tree.child("inner").unwrap();
        for number in 0..=REMOVAL_BATCH {
            inner.create_file(number.to_string(), 0o600).unwrap();
        }
        assert!(tree.remove_tree("inner").unwrap());
        assert!(!tree.remove_tree("inner").unwrap());
    }

    #[test]
    fn a_removal_goes_to_the_greatest_depth_and_no_further() {
        let (dir, tree) = scratch();
        let nested = |depth| dir.path().join("tree").join("d/".repeat(depth));
        fs::create_dir_all(nested(MAX_DEPTH)).unwrap();
        assert!(tree.remove_tree("d").unwrap());
        fs::create_dir_all(nested(MAX_DEPTH + 1)).unwrap();
        assert!(tree.remove_tree("d").unwrap_err().to_string().contains("nested over 400 deep"));
    }
}
