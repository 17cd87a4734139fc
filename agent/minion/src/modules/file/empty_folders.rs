//! Removing empty folders, for `file.rmdir` and `file.pruned`.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use skosh_data::value::Value;
use skosh_os::folder::Kind;

use crate::system::{
    Result, files,
    files::{Entry, Walk, shown},
};

pub(super) struct Pruning {
    pub deleted: Vec<Value>,
    /// Each is a path and why it stays.
    pub errors: Vec<Value>,
    pub has_succeeded: bool,
    /// A folder that has changed since then stays.
    cutoff: Option<SystemTime>,
}

/// Removes the folder if it is empty, after those in it if it `recurses`. With `days`, only what has
/// not changed for that long is removed.
pub(super) fn remove(path: &Path, recurses: bool, days: Option<u32>) -> Result<Pruning> {
    let span = days.filter(|days| *days > 0).map(|days| Duration::from_secs(86_400) * days);
    let cutoff =
        span.map(|span| SystemTime::now().checked_sub(span).unwrap_or(SystemTime::UNIX_EPOCH));
    let mut pruning =
        Pruning { deleted: Vec::new(), errors: Vec::new(), has_succeeded: false, cutoff };
    let (folder, name) = files::locate(path)?;
    pruning.prune(Entry::new(&folder, name), recurses.then_some(&mut Walk::new(path)), 0)?;
    pruning.has_succeeded = pruning.errors.is_empty() && (recurses || !pruning.deleted.is_empty());
    Ok(pruning)
}

impl Pruning {
    fn prune(&mut self, entry: Entry<'_>, walk: Option<&mut Walk>, depth: usize) -> Result<()> {
        if let (Some(walk), Kind::Folder) = (walk, entry.status()?.kind) {
            let folder = entry.enter()?;
            for (name, status) in walk.list(&folder, depth)? {
                if status.kind == Kind::Folder {
                    self.prune(Entry::new(&folder, &name), Some(walk), depth + 1)?;
                }
            }
        }
        let (modified, name) = (entry.status()?.modified, Value::from(shown(&entry.path())));
        if self.cutoff.is_none_or(|cutoff| modified < cutoff) {
            match entry.folder.remove_folder(entry.name) {
                Ok(()) => self.deleted.push(name),
                Err(error) => self.errors.push(vec![name, error.to_string().into()].into()),
            }
        }
        Ok(())
    }
}
