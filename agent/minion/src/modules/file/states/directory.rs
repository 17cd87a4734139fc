//! `file.directory` and `file.recurse`.

use std::path::{Path, PathBuf};

use skosh_api::plan::RequisiteKind;
use skosh_data::{
    glob, map,
    value::{Map, Value},
};

use super::{
    managed::{self, Wanted},
    pattern,
};
use crate::{
    apply::{Done, State, Verdict, Would, requisites},
    job::arguments::text,
    system::{
        Error, files,
        files::{At, Attributes, Content, shown},
    },
};

pub(super) fn directory(state: &mut State<'_>) -> Verdict {
    let path = state.path()?;
    let name = &shown(&path);
    let dir_mode = state.mode(if state.has("dir_mode") { "dir_mode" } else { "mode" })?;
    let attributes = state.owner()?.with_mode(dir_mode);
    if state.has("max_depth") && state.flag("clean") {
        return Err("Cannot specify both max_depth and clean".into());
    }
    let is_in_the_way =
        path.is_file() || path.is_symlink() && (state.flag("force") || !path.exists());
    if is_in_the_way {
        make_way(state, &path)?;
    }
    if is_in_the_way || !path.is_dir() {
        state.change(name, map! { "directory" => "new" });
        if !state.test {
            if !files::parent(&path).is_dir() && !state.flag("makedirs") {
                return Err(format!("No directory to create {name} in").into());
            }
            files::make_folders(&path, &attributes)?;
        }
        return Ok(if state.test { Would(forecast(&state.changes)) } else { Done(String::new()) });
    }

    let mut flat = Map::new();
    for (path, attributes) in subjects(state, &path, &attributes)? {
        state.job.check_running()?;
        let real = if path == Path::new(name) || state.flag("follow_symlinks") {
            files::resolved(&path)
        } else {
            path.clone()
        };
        let mut changes = Map::new();
        attributes.differences(&real.symlink_metadata().at(&real)?, &mut changes);
        if !changes.is_empty() {
            if !state.test {
                attributes.apply(&real)?;
                // Salt repeats each kind of change at the top, with one of its values.
                for (key, value) in changes.iter() {
                    if path != Path::new(name) || flat.get(&text(key)).is_none() {
                        flat.insert(key.clone(), value.clone());
                    }
                }
            }
            state.changes.0.push((shown(&path).into(), changes.into()));
        }
    }
    let removed = clean(state, &path, Vec::new())?;
    for path in &removed {
        state.changes.0.push((path.clone(), map! { "removed" => "Removed due to clean" }));
    }
    if state.changes.is_empty() {
        return Ok(Done(format!("The directory {name} is in the correct state")));
    } else if state.test {
        return Ok(Would(forecast(&state.changes)));
    }
    state.changes.0.extend(flat.0);
    if state.texts("recurse").iter().any(|word| word == "silent") {
        state.changes = Map(vec![("recursion".into(), "Changes silenced".into())]);
    }
    if !removed.is_empty() {
        state.change("removed", topmost(removed));
        return Ok(Done(format!("Files cleaned from directory {name}")));
    }
    Ok(Done(format!(
        "Directory {name}{} updated",
        if state.flag("children_only") { "/*" } else { "" }
    )))
}

fn make_way(state: &mut State<'_>, path: &Path) -> Result<(), Error> {
    let (title, kind) = if path.is_file() { ("File", "file") } else { ("Symlink", "symlink") };
    match state.text("backupname") {
        Some(backup) if state.test => {
            state.change("backup", format!("{} would be renamed to {backup}", path.display()));
        }
        Some(backup) => super::back_up(state, path, &backup)?,
        None if !state.flag("force") => {
            return Err(
                format!("Specified location {} exists and is a {kind}", path.display()).into()
            );
        }
        None if state.test => state.change("forced", format!("{title} would be forcibly replaced")),
        None => {
            files::remove(path)?;
            state.change("forced", format!("{title} was forcibly replaced"));
        }
    }
    Ok(())
}

/// Lists the folder and the entries that `recurse` selects, each with the attributes that it should
/// have.
fn subjects(
    state: &State<'_>,
    root: &Path,
    own: &Attributes,
) -> Result<Vec<(PathBuf, Attributes)>, Error> {
    const WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];
    let words = state.texts("recurse");
    if state.flag("recurse") && words.iter().any(|word| !WORDS.contains(&&**word)) {
        return Err(format!("Types for \"recurse\" limited to {}", WORDS.join(", ")).into());
    }
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let mut subjects = Vec::new();
    if state.flag("recurse") {
        let file_mode = state.mode("file_mode")?.or(own.mode);
        let depth = state.count("max_depth")?.map_or(usize::MAX, |depth| depth as usize);
        for path in files::walk(root, depth)? {
            let (ignored, mode) =
                if path.is_dir() { ("ignore_dirs", own.mode) } else { ("ignore_files", file_mode) };
            let mut attributes = own.with_mode(mode.filter(|_| has("mode")));
            attributes.uid = own.uid.filter(|_| has("user"));
            attributes.gid = own.gid.filter(|_| has("group"));
            subjects.extend((!has(ignored)).then_some((path, attributes)));
        }
    }
    subjects.extend((!state.flag("children_only")).then(|| (root.into(), own.clone())));
    Ok(subjects)
}

fn forecast(changes: &Map) -> String {
    let mut comment = String::from("The following files will be changed:\n");
    for (path, change) in changes.iter() {
        for (key, value) in change.as_map().iter().flat_map(|change| change.iter()) {
            comment += &format!("{}: {} - {}\n", text(path), text(key), text(value));
        }
    }
    comment
}

/// With `clean`, removes everything in `root` except `kept`, what `exclude_pat` matches, and what
/// the required `file` states manage. It returns what it removed, or in a dry run would remove.
fn clean(state: &State<'_>, root: &Path, mut kept: Vec<PathBuf>) -> Result<Vec<Value>, Error> {
    if !state.flag("clean") || !root.is_dir() {
        return Ok(Vec::new());
    } else if std::fs::canonicalize(root).at(root)?.parent().is_none() {
        return Err(format!("Refusing to clean \"{}\"", root.display()).into());
    }
    let mut whole = Vec::new();
    for (low, _) in requisites::targets(state.run, state.low, &[RequisiteKind::Require]) {
        let Some(path) = files::absolute(&low.name).ok().filter(|_| low.state == "file") else {
            continue;
        };
        if low.function == "recurse" {
            kept.extend(low.files.iter().filter_map(|file| files::below(&path, &file.path).ok()));
        } else if path.starts_with(root) {
            whole.push(path.clone());
        }
        kept.push(path);
    }
    let found = files::walk(root, usize::MAX)?;
    for pattern in state.texts("exclude_pat") {
        let regex = pattern.strip_prefix("E@").map(|it| pattern::compile(it)).transpose()?;
        for path in &found {
            let relative = shown(path.strip_prefix(root).unwrap_or(path));
            let is_excluded = match &regex {
                Some(regex) => regex.search(&relative).map_err(Error::from)?.is_some(),
                None => glob::matches(&pattern, &relative),
            };
            if is_excluded {
                kept.push(path.clone());
            }
        }
    }
    let mut removed = Vec::new();
    for path in found {
        state.job.check_running()?;
        // A folder is kept if anything in it is kept.
        if !kept.iter().any(|it| it.starts_with(&path))
            && !whole.iter().any(|it| path.starts_with(it))
        {
            if !state.test {
                files::remove(&path)?;
            }
            removed.push(shown(&path).into());
        }
    }
    Ok(removed)
}

/// Drops the paths that are inside another. They must be in the order of a walk.
fn topmost(mut paths: Vec<Value>) -> Vec<Value> {
    paths.dedup_by(|inner, outer| Path::new(&text(inner)).starts_with(text(outer)));
    paths
}

pub(super) fn recurse(state: &mut State<'_>) -> Verdict {
    let (root, name, low) = (state.path()?, state.name, state.low);
    if state.has("mode") {
        return Err(
            "'mode' is not allowed in 'file.recurse'. Please use 'file_mode' and 'dir_mode'."
                .into(),
        );
    }
    let keeps_mode = state.text("file_mode").is_some_and(|mode| mode.eq_ignore_ascii_case("keep"));
    let file_mode = if keeps_mode { None } else { state.mode("file_mode")? };
    let folders = state.owner()?.with_mode(state.mode("dir_mode")?);
    if root.exists() && !root.is_dir() {
        return Err(format!("The path {name} exists and is not a directory").into());
    } else if !state.test {
        files::make_folders(&root, &folders)?;
    }

    let (mut notes, mut has_failed) = (String::new(), false);
    let mut note = |path: &str, said: &str| notes += &format!("\n\n#### {path} ####\n{said}");
    let (mut kept, mut seen) = (Vec::new(), Vec::new());
    for file in &low.files {
        state.job.check_running()?;
        let path = files::below(&root, &file.path)?;
        let is_folder = file.path.ends_with('/');
        let folder = if is_folder { &path } else { files::parent(&path) };
        let mut steps = Vec::new();
        if !seen.iter().rev().any(|other: &PathBuf| other == folder) {
            seen.push(folder.to_owned());
            steps.push((folder, true, manage_folder(state, folder, &folders)));
        }
        if !is_folder {
            let replaces = state.allows("replace") || !path.exists();
            let content =
                replaces.then(|| Content::Remote { file: file.clone(), env: state.env() });
            let mode = if keeps_mode && cfg!(unix) { Some(file.mode & 0o7777) } else { file_mode };
            let wanted = Wanted {
                content,
                checksum: None,
                attributes: folders.with_mode(mode),
                folders: None,
            };
            if state.flag("clean") && replaces && !state.test && path.is_dir() {
                files::remove(&path)?;
            }
            steps.push((&path, false, managed::manage(state, &files::resolved(&path), wanted)));
        }
        for (path, is_folder, outcome) in steps {
            let path = shown(path);
            match outcome {
                Ok(changes) if changes.is_empty() => {}
                Ok(changes) => {
                    if state.test {
                        note(
                            &path,
                            &if is_folder {
                                forecast(&changes)
                            } else {
                                managed::would_change(&path)
                            },
                        );
                    }
                    state.changes.0.push((path.into(), changes.into()));
                }
                Err(problem) => {
                    has_failed = true;
                    note(&path, &problem.to_string());
                }
            }
        }
        kept.push(path);
    }
    let removed = clean(state, &root, kept)?;
    if !removed.is_empty() && state.test {
        note("removed", &removed.iter().map(text).collect::<Vec<_>>().join("\n"));
    } else if !removed.is_empty() {
        state.change("removed", topmost(removed));
    }
    match notes.trim() {
        notes if has_failed => Err(notes.into()),
        "" if state.changes.is_empty() => {
            Ok(Done(format!("The directory {name} is in the correct state")))
        }
        "" => Ok(Done(format!("Recursively updated {name}"))),
        notes => Ok(Would(notes.into())),
    }
}

/// Manages one folder of `file.recurse`, and returns the changes that `file.directory` would
/// report.
fn manage_folder(state: &State<'_>, path: &Path, attributes: &Attributes) -> Result<Map, Error> {
    let mut own = Map::new();
    if path.is_dir() {
        attributes.differences(&path.metadata().at(path)?, &mut own);
    } else {
        own.insert("directory", "new");
    }
    let mut changes = Map::new();
    if !own.is_empty() {
        changes.insert(shown(path), own.clone());
    }
    if !state.test && !own.is_empty() {
        if state.flag("clean") && !path.is_dir() {
            files::remove(path)?;
        }
        files::make_folders(path, attributes)?;
        attributes.apply(&files::resolved(path))?;
        own.remove("directory");
        changes.0.extend(own.0);
    }
    Ok(changes)
}
