//! The folders in the minion's cache that hold copies of files. Each is private, and has a bound.

use std::{
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use skosh_os::folder::{Folder, Kind};

use super::{At, Attributes, Walk};
use crate::{job::JobContext, system::Result};

/// The most bytes and files in one store, unless one job alone has put more there.
const MAX_STORED_BYTES: u64 = 256 << 20;
const MAX_STORED_FILES: usize = 10_000;

/// One job's use of a store.
pub(crate) struct Store {
    pub root: PathBuf,
    opened: SystemTime,
}

impl Store {
    /// `name` is Salt's for the folder.
    pub(crate) fn new(job: &JobContext, name: &str) -> Result<Self> {
        Ok(Self { root: job.state_dir()?.join("cache").join(name), opened: SystemTime::now() })
    }

    /// Makes the folders above a file in the store, has `write` make the file, and marks it as new.
    pub(crate) fn put(&self, path: &Path, write: &dyn Fn() -> Result<()>) -> Result<()> {
        super::make_folders(super::parent(path), &Attributes::default().with_mode(Some(0o700)))?;
        write()?;
        let now = SystemTime::now();
        skosh_os::files::set_times(path, now, now).at(path)
    }

    /// Evicts the oldest files until the store is within its bounds. What this job put there stays.
    pub(crate) fn trim(&self) -> Result<()> {
        self.trim_to(MAX_STORED_BYTES, MAX_STORED_FILES)
    }

    fn trim_to(&self, most_bytes: u64, most_files: usize) -> Result<()> {
        let (mut files, mut bytes) = (Vec::new(), 0);
        let Ok(root) = Folder::open(&self.root) else { return Ok(()) };
        Walk::new(&self.root).visit(&root, usize::MAX, &mut |entry, status| {
            if status.kind != Kind::Folder {
                files.push((status.modified, status.size, entry.path()));
                bytes += status.size;
            }
            Ok(())
        })?;
        while bytes > most_bytes || files.len() > most_files {
            let oldest = (0..files.len()).min_by_key(|&index| files[index].0);
            let Some(oldest) = oldest.filter(|&index| files[index].0 < self.opened) else { break };
            let (_, size, path) = files.swap_remove(oldest);
            self.remove(&path)?;
            bytes -= size;
        }
        Ok(())
    }

    /// Removes a file, and the folders that this leaves empty.
    pub(crate) fn remove(&self, path: &Path) -> Result<()> {
        super::remove(path)?;
        let mut above = path.ancestors().skip(1).take_while(|it| it.starts_with(&self.root));
        drop(above.try_for_each(fs::remove_dir));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_oldest_files_are_evicted_at_either_bound_but_never_this_jobs() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store { root: dir.path().join("store"), opened: SystemTime::now() };
        let paths = ["b/oldest", "a/old", "new"].map(|name| store.root.join(name));
        for (path, seconds) in paths.iter().zip([Some(1), Some(2), None]) {
            store.put(path, &|| fs::write(path, "four").at(path)).unwrap();
            if let Some(time) = seconds.map(|it| SystemTime::UNIX_EPOCH + Duration::from_secs(it)) {
                skosh_os::files::set_times(path, time, time).unwrap();
            }
        }
        for (bytes, files, left) in [(12, 3, 3), (11, 3, 2), (8, 2, 2), (8, 1, 1), (0, 0, 1)] {
            store.trim_to(bytes, files).unwrap();
            assert_eq!(paths.each_ref().map(|it| it.exists()), [left > 2, left > 1, true]);
        }
        assert!(!store.root.join("b").exists());
    }
}
