//! Finds an entry's place in the destination, one open folder at a time.
//!
//! The system is never left to follow a link. One that stands where a folder is expected is read,
//! and followed here as long as it stays in the destination, whether the archive made it or not.

use std::{
    ffi::OsString,
    fs,
    io::ErrorKind,
    path::{Component, Path, PathBuf},
};

use skosh_os::folder::{Folder, ITSELF, Kind, check_depth};

use super::error::{Error, Result};
use crate::system::files::{self, At, Place};

/// The most links that one path may lead through. It is Linux's own figure.
const MAX_LINKS_FOLLOWED: usize = 40;

pub(super) struct Destination {
    root: Folder,
    /// The root's path with no link in it, by which an absolute link may also name it.
    real_path: PathBuf,
}

/// What a walk does about a folder that is not there.
#[derive(Clone, Copy, PartialEq)]
enum Missing {
    Make,
    Fail,
}

impl Destination {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let root = Folder::open(path).at(path)?;
        Ok(Self { root, real_path: fs::canonicalize(path).unwrap_or_else(|_| path.into()) })
    }

    /// The place of a path below the root, whose folders must exist.
    pub(super) fn find(&self, path: &Path) -> Result<Place> {
        self.place(path, Missing::Fail)
    }

    /// The place of a path below the root, whose folders are made as they are needed.
    pub(super) fn prepare(&self, path: &Path) -> Result<Place> {
        self.place(path, Missing::Make)
    }

    /// Opens a folder below the root, or the one that a link there leads to.
    pub(super) fn enter(&self, path: &Path) -> Result<Folder> {
        self.walk(path, Missing::Fail)
    }

    fn place(&self, path: &Path, missing: Missing) -> Result<Place> {
        let name = path.file_name().unwrap_or(ITSELF.as_ref()).into();
        Ok(Place::inside(self.walk(files::parent(path), missing)?, name))
    }

    fn walk(&self, path: &Path, missing: Missing) -> Result<Folder> {
        let steps = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
        // The next step is the last, so that a link's target can be put before the others.
        let mut ahead = steps(path);
        let mut entered: Vec<Folder> = Vec::new();
        let (mut link, mut links_followed) = (PathBuf::new(), 0);
        while let Some(step) = ahead.pop() {
            if step == ".." {
                entered.pop().ok_or_else(|| Error::LinkEscapes(link.clone()))?;
                continue;
            } else if step == ITSELF {
                continue;
            }
            let next = files::Entry::new(entered.last().unwrap_or(&self.root), &step);
            match next.find()?.map(|status| status.kind) {
                Some(Kind::Link) => {
                    (link, links_followed) = (next.path(), links_followed + 1);
                    if links_followed > MAX_LINKS_FOLLOWED {
                        return Err(Error::TooManyLinks(self.root.path().join(path)));
                    }
                    let target = next.folder.read_link(&step).at(&link)?;
                    if is_rooted(&target) {
                        let below = self.below_root(&target);
                        ahead.extend(steps(below.ok_or_else(|| Error::LinkEscapes(link.clone()))?));
                        entered.clear();
                    } else {
                        ahead.extend(steps(&target));
                    }
                }
                found => {
                    check_depth(entered.len()).at(&next.path())?;
                    if found.is_none() && missing == Missing::Make {
                        make_folder(next)?;
                    }
                    let folder = next.enter()?;
                    entered.push(folder);
                }
            }
        }
        Ok(entered.pop().map_or_else(|| files::Entry::new(&self.root, ITSELF).enter(), Ok)?)
    }

    fn below_root<'a>(&self, target: &'a Path) -> Option<&'a Path> {
        [self.root.path(), &self.real_path].iter().find_map(|root| target.strip_prefix(root).ok())
    }
}

/// Whether a link's target does not start from the link's own folder.
fn is_rooted(target: &Path) -> bool {
    matches!(target.components().next(), Some(Component::RootDir | Component::Prefix(_)))
}

fn make_folder(entry: files::Entry<'_>) -> Result<()> {
    match entry.folder.make_folder(entry.name, 0o777) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        made => Ok(made.at(&entry.path())?),
    }
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_is_followed_only_inside_the_destination() {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().join("root");
        fs::create_dir_all(root.join("usr/lib")).unwrap();
        let destination = Destination::open(&root).unwrap();
        let through = |target: &Path| {
            drop(fs::remove_file(root.join("usr/link")));
            symlink(target, root.join("usr/link")).unwrap();
            let place = destination.prepare("usr/link/new/file".as_ref());
            place.map(|place| place.entry().path())
        };
        for target in ["lib".into(), "./../usr/lib/".into(), root.join("usr/lib")] {
            assert_eq!(through(&target).unwrap(), root.join("usr/lib/new/file"));
        }
        for target in ["../..".into(), dir.path().into(), root.join(".."), "lib/../../..".into()] {
            assert!(matches!(through(&target), Err(Error::LinkEscapes(_))), "{target:?}");
        }
        assert!(!dir.path().join("new").exists());
    }

    #[test]
    fn links_are_followed_up_to_the_limit() {
        let dir = tempfile::tempdir().unwrap();
        fs::create_dir(dir.path().join("0")).unwrap();
        for number in 0..=MAX_LINKS_FOLLOWED {
            symlink(number.to_string(), dir.path().join((number + 1).to_string())).unwrap();
        }
        let destination = Destination::open(dir.path()).unwrap();
        let enter = |links: usize| destination.enter(links.to_string().as_ref());
        assert_eq!(enter(MAX_LINKS_FOLLOWED).unwrap().path(), dir.path().join("0"));
        assert!(matches!(enter(MAX_LINKS_FOLLOWED + 1), Err(Error::TooManyLinks(_))));
    }
}
