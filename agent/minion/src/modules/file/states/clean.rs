//! `clean: True`, for `file.directory` and `file.recurse`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use skosh_api::plan::{LowState, RequisiteKind};
use skosh_data::{path_filter::PathFilter, value::Value};
use skosh_os::folder::{Folder, Kind};

use super::recurse;
use crate::{
    apply::{State, requisites},
    system::{
        Result,
        files::{self, At, Entry, Walk, shown},
    },
};

/// The paths that a cleaning leaves, with the folders above them.
#[derive(Default)]
pub(super) struct Kept {
    paths: BTreeSet<PathBuf>,
    /// These are kept with all that they hold.
    trees: BTreeSet<PathBuf>,
}

impl Kept {
    /// What the `file` states that this one requires or watches manage.
    pub(super) fn by_requisites(state: &State<'_>, root: &Path) -> Self {
        let mut kept = Self::default();
        let ties = [RequisiteKind::Require, RequisiteKind::Watch];
        for (low, _) in requisites::targets(state.run, state.low, &ties) {
            let Some(path) = files::absolute(&low.name).ok().filter(|_| low.state == "file") else {
                continue;
            };
            if low.function == "recurse" {
                kept.add_copies(low, &path);
            } else if key(&path).starts_with(key(root)) {
                kept.trees.insert(key(&path));
            }
        }
        kept
    }

    /// Adds what a `file.recurse` puts in its folder.
    pub(super) fn add_copies(&mut self, low: &LowState, root: &Path) {
        let files = low.files.iter().map(|file| file.path.as_str());
        let listed = files.chain(recurse::links(low).map(|(path, _)| path));
        let paths = listed.filter_map(|path| files::below(root, path).ok());
        self.paths.extend(paths.map(|path| key(&path)));
        self.paths.insert(key(root));
    }
}

/// The form in which two spellings of a path are equal.
fn key(path: &Path) -> PathBuf {
    let path = files::normalised(path);
    if cfg!(windows) { shown(&path).to_lowercase().into() } else { path }
}

/// What a cleaning removed, or in a dry run would remove.
#[derive(Default)]
pub(super) struct Removed {
    pub all: BTreeSet<PathBuf>,
}

impl Removed {
    /// Those that were not inside another, as Salt reports them.
    pub(super) fn topmost(&self) -> Value {
        let topmost = self.all.iter().filter(|path| !self.all.contains(files::parent(path)));
        topmost.map(|path| shown(path)).collect()
    }
}

/// Removes all in `root` that is neither kept nor matched by `exclude_pat`.
pub(super) fn clean(
    state: &State<'_>,
    root: &Folder,
    kept: &Kept,
    is_dry_run: bool,
) -> Result<Removed> {
    let path = root.path();
    if std::fs::canonicalize(path).at(path)?.parent().is_none() {
        return Err(format!("Refusing to clean \"{}\"", path.display()).into());
    }
    let mut cleaning = Cleaning {
        state,
        kept,
        is_dry_run,
        filter: PathFilter::new(&Value::Nil, state.get("exclude_pat"), cfg!(windows))?,
        walk: Walk::new(path),
        removed: Removed::default(),
    };
    if !kept.trees.contains(&key(path)) {
        cleaning.sweep(root, Path::new(""), 0)?;
    }
    Ok(cleaning.removed)
}

struct Cleaning<'a> {
    state: &'a State<'a>,
    kept: &'a Kept,
    is_dry_run: bool,
    filter: PathFilter,
    walk: Walk,
    removed: Removed,
}

impl Cleaning<'_> {
    /// Cleans one folder, whose path below the root is `relative`. True if anything in it is kept.
    fn sweep(&mut self, folder: &Folder, relative: &Path, depth: usize) -> Result<bool> {
        let mut keeps_any = false;
        for (name, status) in self.walk.list(folder, depth)? {
            self.state.job.check_running()?;
            let (entry, relative) = (Entry::new(folder, &name), relative.join(&name));
            let path = key(&entry.path());
            let is_entered = status.kind == Kind::Folder && !self.kept.trees.contains(&path);
            let holds_kept = is_entered && self.sweep(&entry.enter()?, &relative, depth + 1)?;
            if holds_kept
                || self.is_on_a_kept_path(&path)
                || !self.filter.takes(&shown(&relative))?
            {
                keeps_any = true;
                continue;
            }
            if !self.is_dry_run {
                entry.remove()?;
            }
            self.removed.all.insert(entry.path());
        }
        Ok(keeps_any)
    }

    /// Whether a path is kept, or leads to one that is. Paths sort right before those below them.
    fn is_on_a_kept_path(&self, path: &PathBuf) -> bool {
        [&self.kept.paths, &self.kept.trees].into_iter().any(|kept| {
            kept.range::<PathBuf, _>(path..).next().is_some_and(|next| next.starts_with(path))
        })
    }
}
