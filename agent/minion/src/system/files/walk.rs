//! Walking a folder by descriptor. No link in it is followed.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use skosh_os::folder::{Folder, Kind, Status, check_depth};

use super::{At, Entry};
use crate::system::Result;

/// The most files and folders that one walk may find.
const MAX_ENTRIES: usize = 200_000;

/// One walk, which counts what it finds.
pub(crate) struct Walk {
    root: PathBuf,
    found: usize,
    limit: usize,
}

impl Walk {
    /// `root` is only for messages.
    pub(crate) fn new(root: &Path) -> Self {
        Self { root: root.into(), found: 0, limit: MAX_ENTRIES }
    }

    /// The entries of a folder, in the order of their names. `depth` is 0 for the walk's root.
    pub(crate) fn list(
        &mut self,
        folder: &Folder,
        depth: usize,
    ) -> Result<Vec<(OsString, Status)>> {
        check_depth(depth).at(&self.root)?;
        let mut entries = Vec::new();
        for name in folder.names().at(folder.path())? {
            let name = name.at(folder.path())?;
            self.found += 1;
            if self.found > self.limit {
                let (root, limit) = (self.root.display(), self.limit);
                return Err(format!("{root} holds over {limit} entries").into());
            }
            // Another program may have removed it since it was listed.
            if let Some(status) = Entry::new(folder, &name).find()? {
                entries.push((name, status));
            }
        }
        entries.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
        Ok(entries)
    }

    /// Visits what is in a folder, down to `levels` of them. The order is that of Python's
    /// `os.walk`: a folder's files, then its folders, and then what each of those holds.
    pub(crate) fn visit(
        mut self,
        root: &Folder,
        levels: usize,
        visitor: &mut dyn FnMut(Entry<'_>, &Status) -> Result<()>,
    ) -> Result<()> {
        self.visit_level(root, 0..levels, visitor)
    }

    fn visit_level(
        &mut self,
        folder: &Folder,
        mut depths: std::ops::Range<usize>,
        visitor: &mut dyn FnMut(Entry<'_>, &Status) -> Result<()>,
    ) -> Result<()> {
        let Some(depth) = depths.next() else { return Ok(()) };
        let entries = self.list(folder, depth)?.into_iter();
        let (folders, others): (Vec<_>, Vec<_>) =
            entries.partition(|(_, status)| status.kind == Kind::Folder);
        for (name, status) in others.iter().chain(&folders) {
            visitor(Entry::new(folder, name), status)?;
        }
        for (name, _) in folders.iter().filter(|_| !depths.is_empty()) {
            let inner = Entry::new(folder, name);
            if inner.find()?.is_some() {
                self.visit_level(&inner.enter()?, depths.clone(), visitor)?;
            }
        }
        Ok(())
    }
}

/// The paths of all that is in a folder, down to `depth` folders below it, in the order of the names
/// and each folder before what it holds.
#[cfg(test)]
#[cfg(unix)]
pub(crate) fn walk(root: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    if root.is_dir() {
        let folder = Folder::open(root).at(root)?;
        Walk::new(root).visit(&folder, depth.saturating_add(1), &mut |entry, _| {
            paths.push(entry.path());
            Ok(())
        })?;
    }
    paths.sort_unstable();
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn visited(root: &Path, levels: usize, limit: usize) -> Result<Vec<PathBuf>> {
        let (walk, mut paths) = (Walk { limit, ..Walk::new(root) }, Vec::new());
        walk.visit(&Folder::open(root).unwrap(), levels, &mut |entry, _| {
            paths.push(entry.path());
            Ok(())
        })?;
        Ok(paths)
    }

    #[test]
    fn a_walk_is_in_order_up_to_its_limit_and_an_error_past_it() {
        let dir = tempfile::tempdir().unwrap();
        let all = ["a", "a-c", "z", "a/b", "z/last"].map(|name| dir.path().join(name));
        all.iter().rev().for_each(|path| fs::create_dir_all(path).unwrap());
        assert_eq!(visited(dir.path(), usize::MAX, 5).unwrap(), all);
        assert_eq!(visited(dir.path(), 1, 3).unwrap(), all[..3]);
        let too_many = visited(dir.path(), usize::MAX, 4).unwrap_err();
        assert!(too_many.to_string().ends_with("over 4 entries"));
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_is_swapped_for_a_link_does_not_redirect_a_walk() {
        use crate::system::files::Attributes;
        // The swap comes just before the walk enters the folder, and then just after.
        for (swap_at, ends_well) in [("inner", false), ("first", true)] {
            let dir = tempfile::tempdir().unwrap();
            let path = |name: &str| dir.path().join(name);
            for folder in ["tree/inner", "outside"] {
                fs::create_dir_all(path(folder)).unwrap();
                fs::write(path(folder).join("first"), "").unwrap();
                fs::write(path(folder).join("second"), "").unwrap();
            }
            let open = Attributes::default().with_mode(Some(0o777));
            let tree = Folder::open(&path("tree")).unwrap();
            let walked = Walk::new(tree.path()).visit(&tree, usize::MAX, &mut |entry, _| {
                if entry.name == swap_at {
                    fs::rename(path("tree/inner"), path("moved")).unwrap();
                    std::os::unix::fs::symlink("../outside", path("tree/inner")).unwrap();
                }
                open.apply_to(entry)
            });
            let is_open = |name| Status::of(&path(name).metadata().unwrap()).mode == 0o777;
            assert_eq!((walked.is_ok(), is_open("moved/second")), (ends_well, ends_well));
            assert!(!["outside", "outside/first", "outside/second"].into_iter().any(is_open));
        }
    }
}
