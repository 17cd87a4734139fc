//! `file.recurse`. The master has already chosen the files, and rendered the templates.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use skosh_api::plan::{self, LowState};
use skosh_data::{
    path_filter::PathFilter,
    value::{Map, Value},
};
use skosh_host::durable;

use super::{
    clean::{Kept, clean},
    directory::{Root, keep_folder},
    managed::{self, Wanted},
    named_path,
    symlink::{Link, link_owner},
};
use crate::{
    apply::{Done, State, StateError, Verdict, Would},
    system::{
        Result,
        files::{self, At, Attributes, Content, shown},
    },
};

/// The links that `keep_symlinks` keeps, each by its path below the folder and with its target.
pub(super) fn links(low: &LowState) -> impl Iterator<Item = (&str, &str)> {
    let links = low.arguments.get("keep_symlinks").and_then(Value::as_map);
    links.into_iter().flat_map(Map::iter).filter_map(|(path, to)| path.as_str().zip(to.as_str()))
}

pub(super) fn recurse(state: &mut State<'_>) -> Verdict {
    let (root, low) = (named_path(state)?, state.low);
    check_arguments(state)?;
    let keeps_mode = state.text("file_mode").is_some_and(|mode| mode.eq_ignore_ascii_case("keep"));
    let file_mode = if keeps_mode { None } else { state.mode("file_mode")? };
    let of_folders = super::owner(state)?.with_mode(state.mode("dir_mode")?);
    let link_folder_mode = state.mode("sym_mode")?;
    if root.exists() && !root.is_dir() {
        return Err(format!("The path {} exists and is not a directory", root.display()).into());
    } else if !state.test {
        files::make_folders(&root, &of_folders)?;
    }

    let mut report = Report::default();
    for folder in managed_folders(state, &root)? {
        state.job.check_running()?;
        report.add(&folder, |changes| copy_folder(state, &folder, &of_folders, changes));
    }
    for file in low.files.iter().filter(|file| !file.path.ends_with('/')) {
        state.job.check_running()?;
        let path = files::below(&root, &file.path)?;
        let mode = if keeps_mode && cfg!(unix) { Some(file.mode & 0o7777) } else { file_mode };
        let attributes = of_folders.with_mode(mode);
        report.add(&path, |changes| copy_file(state, &path, file, attributes, changes));
    }
    for (relative, target) in links(low) {
        state.job.check_running()?;
        let path = files::below(&root, relative)?;
        report.add(&path, |changes| {
            let link = Link {
                path: &path,
                target: &files::listed_path(target)?,
                owner: link_owner(state, None)?.with_mode(link_folder_mode),
                makes_folders: true,
                force: state.flag("force_symlinks"),
                is_atomic: false,
                backup: None,
            };
            link.keep(state.test, changes)
        });
    }
    if state.flag("clean") && root.is_dir() {
        report.add_cleaning(state, &root);
    }
    report.conclude(state, &root)
}

fn check_arguments(state: &State<'_>) -> std::result::Result<(), StateError> {
    if state.has("mode") {
        return Err(
            "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
                .into(),
        );
    }
    // A master that knows these consumes the first, and turns the second into the links.
    let is_unresolved = |name: &&str| state.flag(name) && state.get(name).as_map().is_none();
    match ["merge", "keep_symlinks"].into_iter().find(is_unresolved) {
        Some(name) => Err(StateError::unsupported(format!(
            "The argument '{name}' of file.recurse is not supported by this master: update it"
        ))),
        None => Ok(()),
    }
}

/// The folders that get `user`, `group` and `dir_mode` even if they exist. As in Salt they are those
/// that hold a file, and those that `include_empty` adds.
fn managed_folders(state: &State<'_>, root: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut folders = BTreeSet::new();
    for file in &state.low.files {
        let path = files::below(root, &file.path)?;
        folders.insert(if file.path.ends_with('/') { path } else { files::parent(&path).into() });
    }
    if state.flag("include_empty") {
        let (include, exclude) = (state.get("include_pat"), state.get("exclude_pat"));
        if PathFilter::new(include, exclude, cfg!(windows))?.takes(".")? {
            folders.insert(root.into());
        }
    }
    Ok(folders)
}

fn copy_folder(
    state: &State<'_>,
    path: &Path,
    attributes: &Attributes,
    changes: &mut Map,
) -> Verdict {
    if state.flag("clean") && path.exists() && !path.is_dir() {
        if state.test {
            return Ok(Would(format!("Replacing {} with a directory", path.display())));
        }
        files::remove(path)?;
    }
    keep_folder(path, attributes, state.test, changes)
}

fn copy_file(
    state: &State<'_>,
    path: &Path,
    file: &plan::File,
    attributes: Attributes,
    changes: &mut Map,
) -> Verdict {
    let name = shown(path);
    if path.is_dir() && state.flag("clean") && state.allows("replace") {
        if state.test {
            return Ok(Would(format!("Replacing directory {name} with a file")));
        }
        files::remove(path)?;
        changes.insert("diff", "Replaced directory with a new file");
    }
    if !state.allows("create") && !path.is_file() {
        return Ok(Done(String::new()));
    } else if path.is_dir() {
        return Err(format!("Specified target {name} is a directory").into());
    }
    let replaces = state.allows("replace") || !path.exists();
    let content = replaces.then(|| Content::Remote { file: file.clone(), env: state.env() });
    let wanted = Wanted { content, checksum: None, attributes, folders: None };
    let real = match state.allows("follow_symlinks") {
        true => durable::behind_links(path).at(path)?,
        false => path.into(),
    };
    *changes = managed::manage(state, &real, wanted)?;
    let would_change = state.test && !changes.is_empty();
    Ok(if would_change { Would(managed::would_change(&name)) } else { Done(String::new()) })
}

/// The results for the single files, folders and links, merged as Salt merges them.
#[derive(Default)]
struct Report {
    changes: Map,
    /// The comments of all that did not simply succeed, each under a heading.
    notes: Vec<String>,
    has_failed: bool,
}

impl Report {
    fn add(&mut self, path: &Path, step: impl FnOnce(&mut Map) -> Verdict) {
        let (name, mut changes) = (shown(path), Map::new());
        let verdict = step(&mut changes);
        self.note(&name, verdict);
        if !changes.is_empty() {
            self.changes.0.push((name.into(), changes.into()));
        }
    }

    fn note(&mut self, heading: &str, verdict: Verdict) {
        self.has_failed |= verdict.is_err();
        let comment = match verdict {
            Ok(Done(_)) => return,
            Ok(Would(comment)) => comment,
            Err(error) => error.to_string(),
        };
        self.notes.push(format!("#### {heading} ####\n{comment}"));
    }

    fn add_cleaning(&mut self, state: &State<'_>, path: &Path) {
        let verdict = self.remove_strays(state, path);
        self.note("removed", verdict);
    }

    fn remove_strays(&mut self, state: &State<'_>, path: &Path) -> Verdict {
        let root = Root::open(path, state.allows("follow_symlinks"))?;
        let mut kept = Kept::by_requisites(state, path);
        kept.add_copies(state.low, path);
        let removed = clean(state, &root.folder, &kept, state.test || root.is_off_limits)?;
        if removed.all.is_empty() {
            return Ok(Done(String::new()));
        } else if root.is_off_limits {
            return Err(root.refusal().into());
        } else if state.test {
            let names: Vec<_> = removed.all.iter().map(|path| shown(path)).collect();
            return Ok(Would(names.join("\n")));
        }
        self.changes.insert("removed", removed.topmost());
        Ok(Done(String::new()))
    }

    fn conclude(self, state: &mut State<'_>, root: &Path) -> Verdict {
        let (name, notes) = (root.display(), self.notes.join("\n\n"));
        state.changes = self.changes;
        match notes.trim() {
            notes if self.has_failed => Err(notes.into()),
            "" if state.changes.is_empty() => {
                Ok(Done(format!("The directory {name} is in the correct state")))
            }
            "" => Ok(Done(format!("Recursively updated {name}"))),
            notes => Ok(Would(notes.into())),
        }
    }
}
