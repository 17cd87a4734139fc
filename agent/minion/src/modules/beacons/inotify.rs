//! The beacon `inotify`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use skosh_data::{glob, map, regex::Regex, value::Value};
use skosh_os::inotify::{Change, Inotify};

use super::entry::{Findings, Options, Probe, expected, regex};
use crate::{
    job::{Failure, arguments::text},
    system::files::{self, At, shown},
};

/// The most files and folders that one beacon watches.
pub(super) const MAX_WATCHES: usize = 4096;
/// How many changes one poll takes from the kernel. It is as many as Linux usually holds.
const CHANGES_A_POLL: usize = 16_384;

/// Salt's names for the kernel's bits, from the lowest up. A dash stands for one that is not used.
const BITS: &str = "access modify attrib close_write close_nowrite open moved_from moved_to create \
    delete delete_self move_self - unmount q_overflow ignored - - - - - - - - onlydir - excl_unlink \
    - - - - oneshot";
const MODIFY: u32 = 1 << 1;
const MOVED_TO: u32 = 1 << 7;
const CREATE: u32 = 1 << 8;
const DELETE: u32 = 1 << 9;
const MOVE_SELF: u32 = 1 << 11;
const UNMOUNT: u32 = 1 << 13;
const OVERFLOW: u32 = 1 << 14;
const IGNORED: u32 = 1 << 15;
const IS_FOLDER: u32 = 1 << 30;

/// One path of the option `files`.
struct Root {
    path: PathBuf,
    mask: u32,
    recurses: bool,
    adds_new_folders: bool,
    /// The starts of paths, and globs, that are left out.
    excluded: Vec<String>,
    excluded_patterns: Vec<Regex>,
}

impl Root {
    fn read(path: &str, options: &Value) -> Result<Self, Failure> {
        let mut options = Options::of(path, options)?;
        let mut root = Self {
            path: files::absolute(path)?,
            mask: 0,
            recurses: options.flag("recurse")?.unwrap_or(false),
            adds_new_folders: options.flag("auto_add")?.unwrap_or(false),
            excluded: Vec::new(),
            excluded_patterns: Vec::new(),
        };
        let mut list = |key| match options.take(key) {
            Some(Value::List(items)) => items,
            one => Vec::from_iter(one),
        };
        for name in list("mask") {
            let bit = BITS.split(' ').position(|it| it != "-" && Some(it) == name.as_str());
            root.mask |= 1 << bit.ok_or_else(|| expected("mask", "a name like 'modify'", &name))?;
        }
        if root.mask == 0 {
            root.mask = CREATE | DELETE | MODIFY;
        }
        for item in list("exclude") {
            match item.as_map().and_then(|map| map.iter().next()) {
                Some((pattern, how)) if how.get("regex") == Some(&true.into()) => {
                    root.excluded_patterns.push(regex(&text(pattern))?);
                }
                other => root.excluded.push(text(other.map_or(&item, |(path, _)| path))),
            }
        }
        options.finish().map(|()| root)
    }

    fn excludes(&self, path: &Path) -> bool {
        let path = shown(path);
        let fits = |it: &String| match it.contains('*') {
            true => glob::matches(it, &path),
            false => path.starts_with(it),
        };
        let is_found = |it: &Regex| it.search(&path[..]).is_ok_and(|found| found.is_some());
        self.excluded.iter().any(fits) || self.excluded_patterns.iter().any(is_found)
    }
}

struct Watch {
    number: i32,
    path: PathBuf,
    /// Its index among the roots.
    root: usize,
}

struct Watcher {
    inotify: Inotify,
    watches: Vec<Watch>,
}

pub(super) fn read(options: &mut Options) -> Result<Probe, Failure> {
    let (mut roots, mut opened) = (Vec::new(), None);
    for (path, own) in options.subjects("files")? {
        roots.push(Root::read(&path, &own)?);
    }
    let coalesces = options.flag("coalesce")?.unwrap_or(false);
    Ok(Probe::blocking(Box::new(move |found| {
        let watcher = match &mut opened {
            Some(watcher) => watcher,
            None => opened.insert(Watcher { inotify: Inotify::new()?, watches: Vec::new() }),
        };
        // A folder that cannot be watched hides no change in the others.
        let mut outcome = Ok(());
        for change in watcher.inotify.changes(CHANGES_A_POLL)? {
            let count = found.len();
            outcome = outcome.and(watcher.handle(&roots, change, found));
            if coalesces && found.len() == count + 1 && found[..count].contains(&found[count]) {
                found.pop();
            }
        }
        // As in Salt, a path is watched once it exists, and again after it has been replaced.
        for (index, root) in roots.iter().enumerate() {
            if watcher.watches.iter().all(|it| it.path != root.path) && root.path.exists() {
                outcome = outcome.and(watcher.add(&roots, index, &root.path, root.recurses, None));
            }
        }
        outcome
    })))
}

/// The event for a change to `path`, which is the watched `place` or is in it.
fn describe(place: &Path, path: &Path, mask: u32) -> (String, Value) {
    let name = BITS.split(' ').nth(mask.trailing_zeros() as usize).unwrap_or_default();
    let kind = if mask & IS_FOLDER == 0 { "" } else { "|IN_ISDIR" };
    let change = ["IN_", &name.to_ascii_uppercase(), kind].concat();
    (shown(place), map! { "path" => shown(path), "change" => change })
}

impl Watcher {
    fn handle(
        &mut self,
        roots: &[Root],
        change: Change,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let Change { watch, mask, name } = change;
        if mask == OVERFLOW {
            found.push(describe("".as_ref(), "".as_ref(), mask));
        }
        let Some(at) = self.watches.iter().position(|it| it.number == watch) else { return Ok(()) };
        let Watch { path: place, root: index, .. } = &self.watches[at];
        let (index, root) = (*index, &roots[*index]);
        let path = if name.is_empty() { place.clone() } else { place.join(name) };
        if mask & (root.mask | UNMOUNT | IGNORED) != 0 && !root.excludes(&path) {
            found.push(describe(place, &path, mask));
        }
        // What has been moved away, as a log is at its rotation, is no longer what was asked for.
        if mask & IGNORED != 0 || mask & MOVE_SELF != 0 && path == root.path {
            self.inotify.unwatch(self.watches.swap_remove(at).number);
        } else if root.adds_new_folders && mask & IS_FOLDER != 0 && mask & (CREATE | MOVED_TO) != 0
        {
            // What is in a new folder was made before the folder could be watched.
            let news = (mask & root.mask & CREATE != 0).then_some(found);
            return self.add(roots, index, &path, true, news);
        }
        Ok(())
    }

    fn add(
        &mut self,
        roots: &[Root],
        index: usize,
        top: &Path,
        recurses: bool,
        mut news: Option<&mut Findings>,
    ) -> Result<(), Failure> {
        let (root, mut pending) = (&roots[index], vec![top.to_owned()]);
        let needed = MOVE_SELF | if root.adds_new_folders { CREATE | MOVED_TO } else { 0 };
        while let Some(place) = pending.pop() {
            if self.watches.len() >= MAX_WATCHES {
                let place = place.display();
                return Err(format!("{place} is not watched: {MAX_WATCHES} others are").into());
            } else if place != root.path && (root.excludes(&place) || !place.is_dir()) {
                continue;
            }
            let number = self.inotify.watch(&place, root.mask | needed).at(&place)?;
            self.watches.retain(|other| other.number != number);
            let entries = recurses.then(|| fs::read_dir(&place).ok()).flatten();
            for entry in entries.into_iter().flatten().flatten() {
                let (path, is_folder) =
                    (entry.path(), entry.file_type().is_ok_and(|it| it.is_dir()));
                if let Some(news) = news.as_mut().filter(|_| !root.excludes(&path)) {
                    news.push(describe(
                        &place,
                        &path,
                        CREATE | if is_folder { IS_FOLDER } else { 0 },
                    ));
                }
                pending.extend(is_folder.then_some(path));
            }
            self.watches.push(Watch { number, path: place, root: index });
        }
        Ok(())
    }
}
