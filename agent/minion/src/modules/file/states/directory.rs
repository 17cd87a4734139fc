//! `file.directory`.

use std::path::{Path, PathBuf};

use skosh_data::{
    map,
    output::is_truthy,
    value::{Map, Value},
};
use skosh_os::folder::{Folder, Kind, Status};

use super::{
    clean::{Kept, Removed, clean},
    named_path,
};
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    system::{
        Error, Result,
        files::{self, At, Attributes, Entry, Walk, shown},
    },
};

const RECURSE_WORDS: [&str; 6] = ["user", "group", "mode", "ignore_files", "ignore_dirs", "silent"];

pub(super) fn directory(state: &mut State<'_>) -> Verdict {
    let path = named_path(state)?;
    if state.has("max_depth") && state.flag("clean") {
        return Err("Cannot specify both max_depth and clean".into());
    }
    let uses_mode = state.has("mode") && !is_truthy(state.get("dir_mode"));
    let own =
        super::owner(state)?.with_mode(state.mode(if uses_mode { "mode" } else { "dir_mode" })?);
    let recursion = Recursion::of(state, &own)?;

    let refuses_link = state.flag("force") || !state.allows("allow_symlink");
    if path.is_file() || path.is_symlink() && refuses_link {
        let name = shown(&path);
        make_way(state, &path)?;
        if state.test && state.has("backupname") {
            state.change(&name, map! { "directory" => "new" });
            return Ok(Would(format!(
                "{name} would be backed up and replaced with a new directory"
            )));
        }
    } else if path.is_dir() {
        return update(state, &path, &own, recursion.as_ref());
    }
    let makes_parents = state.flag("makedirs");
    create(&path, &own, makes_parents, state.test, &mut state.changes)
}

/// Backs up or removes the file or link that is where the folder should be.
fn make_way(state: &mut State<'_>, path: &Path) -> Result<()> {
    let (title, kind) = if path.is_file() { ("File", "file") } else { ("Symlink", "symlink") };
    let (name, force) = (path.display(), state.flag("force"));
    match state.text("backupname") {
        Some(backup) if state.test => {
            if files::is_taken(&super::backup_path(state, path, &backup)?) {
                let forced = format!("Existing file at backup path {backup} would be removed");
                state.change("forced", forced);
            }
            state.change("backup", format!("{name} would be renamed to {backup}"));
        }
        Some(backup) => super::back_up(state, path, &backup)?,
        None if !force => {
            return Err(format!("Specified location {name} exists and is a {kind}").into());
        }
        None if state.test => state.change("forced", format!("{title} would be forcibly replaced")),
        None => {
            files::remove(path)?;
            state.change("forced", format!("{title} was forcibly replaced"));
        }
    }
    Ok(())
}

fn create(
    path: &Path,
    attributes: &Attributes,
    makes_parents: bool,
    is_dry_run: bool,
    changes: &mut Map,
) -> Verdict {
    let name = shown(path);
    changes.insert(name.as_str(), map! { "directory" => "new" });
    if is_dry_run {
        return Ok(Would(forecast(changes)));
    } else if !makes_parents && !files::parent(path).is_dir() {
        return Err(format!("No directory to create {name} in").into());
    }
    files::make_folders(path, attributes).inspect_err(|_| drop(changes.remove(&name)))?;
    Ok(Done(String::new()))
}

/// Does for one folder of `file.recurse` what `file.directory` does with `makedirs`.
pub(super) fn keep_folder(
    path: &Path,
    attributes: &Attributes,
    is_dry_run: bool,
    changes: &mut Map,
) -> Verdict {
    if path.is_file() {
        return Err(format!("Specified location {} exists and is a file", path.display()).into());
    } else if !path.is_dir() {
        return create(path, attributes, true, is_dry_run, changes);
    }
    let (mut updates, (parent, name)) = (Updates::default(), files::locate(path)?);
    let entry = Entry::new(&parent, name);
    updates.make(entry, &entry.status()?, attributes, false, is_dry_run)?;
    *changes = updates.by_path(&Removed::default());
    if is_dry_run && !changes.is_empty() {
        return Ok(Would(forecast(changes)));
    }
    changes.0.extend(updates.latest.0);
    Ok(Done(String::new()))
}

/// What `recurse` asks for the entries of the folder. An entry with no attributes is ignored.
struct Recursion {
    files: Option<Attributes>,
    folders: Option<Attributes>,
    levels: usize,
    is_silent: bool,
    /// `user` or `group`, if `recurse` names one that the state does not give.
    missing_argument: Option<&'static str>,
}

impl Recursion {
    fn of(state: &State<'_>, own: &Attributes) -> Result<Option<Self>> {
        if !state.flag("recurse") {
            return Ok(None);
        }
        let words = state.texts("recurse");
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        if state.get("recurse").as_list().is_none() {
            return Err("\"recurse\" must be formed as a list of strings".into());
        } else if words.iter().any(|word| !RECURSE_WORDS.contains(&&**word)) {
            let known = RECURSE_WORDS.join("\", \"");
            return Err(format!("Types for \"recurse\" limited to \"{known}\".").into());
        } else if has("ignore_files") && has("ignore_dirs") {
            return Err(
                "Must not specify \"recurse\" options \"ignore_files\" and \"ignore_dirs\" \
                        at the same time."
                    .into(),
            );
        }
        let mut folders = own.with_mode(own.mode.filter(|_| has("mode")));
        folders.uid = own.uid.filter(|_| has("user"));
        folders.gid = own.gid.filter(|_| has("group"));
        let has_file_mode = has("mode") && is_truthy(state.get("file_mode"));
        let file_mode = if has_file_mode { state.mode("file_mode")? } else { folders.mode };
        let is_missing = |(word, id): &(&str, Option<u32>)| cfg!(unix) && has(word) && id.is_none();
        let missing = [("group", own.gid), ("user", own.uid)].into_iter().find(is_missing);
        Ok(Some(Self {
            files: (!has("ignore_files")).then(|| folders.with_mode(file_mode)),
            folders: (!has("ignore_dirs")).then_some(folders),
            levels: state.count("max_depth")?.map_or(usize::MAX, |depth| depth as usize),
            is_silent: has("silent"),
            missing_argument: missing.map(|(word, _)| word),
        }))
    }

    fn apply(&self, state: &State<'_>, root: &Folder, is_dry_run: bool) -> Result<Updates> {
        let (mut updates, follows_links) = (Updates::default(), state.flag("follow_symlinks"));
        Walk::new(root.path()).visit(root, self.levels, &mut |entry, status| {
            state.job.check_running()?;
            // To `ignore_files` and `ignore_dirs` a link to a folder is a folder.
            let is_folder =
                status.kind == Kind::Folder || status.kind == Kind::Link && entry.path().is_dir();
            let Some(attributes) = (if is_folder { &self.folders } else { &self.files }) else {
                return Ok(());
            };
            // One entry that cannot be changed does not stop the others.
            if let Err(error) = updates.make(entry, status, attributes, follows_links, is_dry_run)
                && entry.find()?.is_some()
            {
                updates.errors.push(error);
            }
            Ok(())
        })?;
        Ok(updates)
    }
}

/// The owners and modes that were changed, or in a dry run would be.
#[derive(Default)]
struct Updates {
    entries: Vec<(PathBuf, Map)>,
    /// Salt repeats each kind of change at the top of its result, with the last value.
    latest: Map,
    errors: Vec<Error>,
}

impl Updates {
    /// Gives one entry its attributes. A link has only an owner, unless it is followed.
    fn make(
        &mut self,
        entry: Entry<'_>,
        status: &Status,
        attributes: &Attributes,
        follows_links: bool,
        is_dry_run: bool,
    ) -> Result<()> {
        let (path, mut changes) = (entry.path(), Map::new());
        let is_followed = follows_links && status.kind == Kind::Link;
        let target = is_followed.then(|| std::fs::canonicalize(&path).ok()).flatten();
        match &target {
            Some(target) => attributes.differences(&target.metadata().at(target)?, &mut changes),
            None => attributes.differences_from(status, &mut changes),
        }
        if !is_dry_run && !changes.is_empty() {
            match &target {
                Some(target) => attributes.apply(target)?,
                None => attributes.apply_to(entry)?,
            }
            changes.iter().for_each(|(key, value)| self.latest.insert(key.clone(), value.clone()));
        }
        // A dangling link that is to be followed cannot get a mode.
        let unreachable_mode = attributes.mode.filter(|_| is_followed && target.is_none());
        if let Some(mode) = unreachable_mode {
            changes.insert("mode", files::mode_text(mode));
        }
        if !changes.is_empty() {
            self.entries.push((path.clone(), changes));
        }
        match unreachable_mode {
            Some(_) if !is_dry_run => Err(format!("{}: File not found", path.display()).into()),
            _ => Ok(()),
        }
    }

    /// The changes under each path. Of what was removed, only that is told.
    fn by_path(&self, removed: &Removed) -> Map {
        let updated = self.entries.iter().filter(|(path, _)| !removed.all.contains(path));
        let updated = updated.map(|(path, changes)| (path, Value::from(changes.clone())));
        let removed =
            removed.all.iter().map(|path| (path, map! { "removed" => "Removed due to clean" }));
        Map(updated.chain(removed).map(|(path, changes)| (shown(path).into(), changes)).collect())
    }
}

/// Brings a folder that exists, or a link to one, up to date.
fn update(
    state: &mut State<'_>,
    path: &Path,
    own: &Attributes,
    recursion: Option<&Recursion>,
) -> Verdict {
    let follows_links = state.flag("follow_symlinks");
    let (parent, name) = files::locate(path)?;
    let entry = Entry::new(&parent, name);
    let mut of_root = Updates::default();
    if !state.flag("children_only") {
        of_root.make(entry, &entry.status()?, own, follows_links, state.test)?;
    }

    let (mut updates, mut removed) = (Updates::default(), Removed::default());
    if recursion.is_some() || state.flag("clean") {
        let root = Root::open(path, follows_links)?;
        let is_dry_run = state.test || root.is_off_limits;
        if let Some(recursion) = recursion {
            updates = recursion.apply(state, &root.folder, is_dry_run)?;
        }
        if state.flag("clean") {
            removed = clean(state, &root.folder, &Kept::by_requisites(state, path), is_dry_run)?;
        }
        if root.is_off_limits && !(updates.entries.is_empty() && removed.all.is_empty()) {
            state.changes = of_root.by_path(&Removed::default());
            return Err(root.refusal().into());
        }
    }

    updates.entries.append(&mut of_root.entries);
    state.changes = updates.by_path(&removed);
    if state.changes.is_empty() && updates.errors.is_empty() {
        return Ok(Done(format!("The directory {} is in the correct state", path.display())));
    } else if state.test {
        return Ok(Would(forecast(&state.changes)));
    } else if recursion.is_some_and(|recursion| recursion.is_silent) {
        state.changes = Map(vec![("recursion".into(), "Changes silenced".into())]);
    } else {
        state.changes.0.extend(of_root.latest.0);
    }
    updates.latest.0.into_iter().for_each(|(key, value)| state.changes.insert(key, value));
    let missing = recursion.and_then(|recursion| recursion.missing_argument);
    conclude(state, &shown(path), &removed, missing, &updates.errors)
}

/// The verdict of a real run that found something to change.
fn conclude(
    state: &mut State<'_>,
    name: &str,
    removed: &Removed,
    missing_argument: Option<&str>,
    errors: &[Error],
) -> Verdict {
    let mut comment = if !removed.all.is_empty() {
        state.change("removed", removed.topmost());
        format!("Files cleaned from directory {name}")
    } else if state.flag("children_only") {
        format!("Directory {name}/* updated")
    } else {
        format!("Directory {name} updated")
    };
    if let Some(argument) = missing_argument {
        comment = format!(
            "{argument} not specified, but configured as a target for recursive ownership management"
        );
    }
    if !errors.is_empty() {
        comment += "\n\nThe following errors were encountered:\n";
        comment.extend(errors.iter().map(|error| format!("\n- {error}")));
    }
    if errors.is_empty() && missing_argument.is_none() {
        Ok(Done(comment))
    } else {
        Err(comment.into())
    }
}

/// The folder that a state names, opened for a walk.
pub(super) struct Root {
    pub folder: Folder,
    /// The name is a link that is not to be followed. What it leads to may be examined, since no
    /// change may be needed there, but it must not be changed.
    pub is_off_limits: bool,
}

impl Root {
    pub(super) fn open(path: &Path, follows_links: bool) -> Result<Self> {
        let (parent, name) = files::locate(path)?;
        let entry = Entry::new(&parent, name);
        let is_link = entry.status()?.kind == Kind::Link;
        let folder = if is_link { Folder::open(path).at(path)? } else { entry.enter()? };
        Ok(Self { folder, is_off_limits: is_link && !follows_links })
    }

    pub(super) fn refusal(&self) -> String {
        format!(
            "Changing what is behind the symlink {} is not supported by Skosh without \
             follow_symlinks: True",
            self.folder.path().display()
        )
    }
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
