//! The states of `file`. This file has those that move, link and remove.

mod directory;
mod edit;
mod managed;
mod pattern;
#[cfg(windows)]
mod shortcut;

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use skosh_os::files as os;

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::{
        Error, files,
        files::{At, Attributes, Content, Scratch, shown},
    },
};

pub(super) const BODIES: StateBodies = &[
    ("file.absent", absent),
    ("file.append", edit::append),
    ("file.copy", copy),
    ("file.directory", directory::directory),
    ("file.exists", exists),
    ("file.managed", managed::managed),
    ("file.missing", missing),
    ("file.prepend", edit::prepend),
    ("file.recurse", directory::recurse),
    ("file.rename", rename),
    ("file.replace", edit::replace),
    #[cfg(windows)]
    ("file.shortcut", shortcut::shortcut),
    ("file.symlink", symlink),
];

fn absent(state: &mut State<'_>) -> Verdict {
    let (path, name) = (state.path()?, state.name);
    if path.parent().is_none() {
        return Err(format!("Refusing to make \"{name}\" absent").into());
    }
    let about = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Done(format!("File {name} is not present")));
        }
        about => about.at(&path)?,
    };
    let (title, kind) = if about.is_dir() { ("Directory", "directory") } else { ("File", "file") };
    let success = if state.test {
        Would(format!("{title} {name} is set for removal"))
    } else {
        files::remove(&path)?;
        Done(format!("Removed {kind} {name}"))
    };
    state.change("removed", name);
    Ok(success)
}

fn exists(state: &mut State<'_>) -> Verdict {
    match files::expand(state.name).exists() {
        true => Ok(Done(format!("Path {} exists", state.name))),
        false => Err(format!("Specified path {} does not exist", state.name).into()),
    }
}

fn missing(state: &mut State<'_>) -> Verdict {
    match files::expand(state.name).exists() {
        true => Err(format!("Specified path {} exists", state.name).into()),
        false => Ok(Done(format!("Path {} is missing", state.name))),
    }
}

/// Moves what is in the way to `backupname`.
fn back_up(state: &State<'_>, path: &Path, backup: &str) -> Result<(), Error> {
    let backup = files::parent(path).join(backup);
    if files::is_taken(&backup) && !state.flag("force") {
        return Err(
            format!("File exists where the backup target {} should go", backup.display()).into()
        );
    } else if path.starts_with(&backup) {
        return Err(format!("The backup target {} holds the file itself", backup.display()).into());
    }
    files::move_over(path, &backup)
}

fn symlink(state: &mut State<'_>) -> Verdict {
    let (path, name, target) = (state.path()?, state.name, state.required("target")?);
    let (owner, folder) = (state.owner()?, files::parent(&path));
    let pointee = fs::read_link(&path).ok();
    let holder = |uid, gid| format!("{}:{}", os::user_name(uid), os::group_name(gid));
    if pointee.as_deref() == Some(Path::new(&target)) {
        let (uid, gid) = os::owner(&path.symlink_metadata().at(&path)?);
        let (old, new) =
            (holder(uid, gid), holder(owner.uid.unwrap_or(uid), owner.gid.unwrap_or(gid)));
        return Ok(match (old == new, state.test) {
            (true, true) => Done(format!("The symlink {name} is present")),
            (true, false) => Done(format!("Symlink {name} is present and owned by {old}")),
            (false, true) => {
                state.change("ownership", old.as_str());
                Would(format!(
                    "The symlink {name} is present, but the ownership of the symlink would be \
                     changed from {old} to {new}"
                ))
            }
            (false, false) => {
                owner.apply(&path)?;
                state.change("ownership", new.as_str());
                Done(format!("Set ownership of symlink {name} to {new}"))
            }
        });
    }

    let is_in_the_way = pointee.is_none() && files::is_taken(&path);
    let may_replace =
        state.flag("force") || state.has("backupname") || state.flag("atomic") && !path.is_dir();
    let no_folder = format!("Directory {} for symlink is not present", folder.display());
    if state.test {
        return if is_in_the_way && !may_replace {
            Err(format!(
                "File or directory exists where the symlink {name} should be. Did you mean to use force?"
            ).into())
        } else if is_in_the_way {
            Ok(Would(format!(
                "The file or directory {name} is set for removal to make way for a new symlink targeting {target}"
            )))
        } else if pointee.is_some() {
            state.change("change", name);
            Ok(Would(format!("Link {name} target is set to be changed to {target}")))
        } else {
            state.change("new", name);
            let more = match folder.is_dir() {
                true => String::new(),
                false if state.flag("makedirs") => {
                    format!("\n{} will be created", folder.display())
                }
                false => format!("\n{no_folder}"),
            };
            Ok(Would(format!("Symlink {name} to {target} is set for creation{more}")))
        };
    }
    if is_in_the_way && !may_replace {
        let kind = if path.is_dir() { "Directory" } else { "File" };
        return Err(format!("{kind} exists where the symlink {name} should be").into());
    } else if !folder.is_dir() && !state.flag("makedirs") {
        return Err(no_folder.into());
    }
    files::make_folders(folder, &owner.with_mode(state.mode("mode")?))?;
    if let Some(backup) = state.text("backupname").filter(|_| is_in_the_way) {
        back_up(state, &path, &backup)?;
    }
    if cfg!(windows) {
        // On Windows a link's kind depends on its location, and a rename cannot replace a folder.
        files::remove(&path)?;
        os::symlink(target.as_ref(), &path).at(&path)?;
    } else {
        let scratch = Scratch::new(Some(folder))?;
        let link = scratch.path().join("link");
        os::symlink(target.as_ref(), &link).at(&path)?;
        owner.apply(&link)?;
        put_in_place(&link, &path)?;
    }
    state.change("new", name);
    Ok(Done(format!("Created new symlink {name} -> {target}")))
}

/// Renames `new` to `destination`. A file or link there is replaced in one step, and anything else
/// is removed only once `new` has replaced it.
pub(in crate::modules) fn put_in_place(new: &Path, destination: &Path) -> Result<(), Error> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.is_dir());
    if !files::is_taken(destination) || !is_folder(destination) && !is_folder(new) {
        return fs::rename(new, destination).at(destination);
    }
    let scratch = Scratch::new(Some(files::parent(destination)))?;
    let old = scratch.path().join("old");
    fs::rename(destination, &old).at(destination)?;
    fs::rename(new, destination)
        .inspect_err(|_| drop(fs::rename(&old, destination)))
        .at(destination)
}

/// Copies a file, link or folder with its modes, and with its owners unless `owner` has them.
fn duplicate(
    state: &State<'_>,
    source: &Path,
    destination: &Path,
    owner: Option<&Attributes>,
) -> Result<(), Error> {
    let scratch = Scratch::new(Some(files::parent(destination)))?;
    let copy = scratch.path().join("copy");
    let inside = if source.is_symlink() { Vec::new() } else { files::walk(source, usize::MAX)? };
    let mut folders = Vec::new();
    for from in std::iter::once(source).chain(inside.iter().map(PathBuf::as_path)) {
        let to: PathBuf =
            copy.join(from.strip_prefix(source).unwrap_or(from)).components().collect();
        let about = from.symlink_metadata().at(from)?;
        let mut attributes = owner.cloned().unwrap_or_default();
        if owner.is_none() {
            let (uid, gid) = os::owner(&about);
            (attributes.uid, attributes.gid) = (Some(uid), Some(gid));
        }
        attributes.mode = attributes.mode.filter(|_| from == source).or(Some(os::mode(&about)));
        if about.is_dir() {
            fs::create_dir(&to).at(destination)?;
            folders.push((to, attributes));
        } else if about.is_symlink() {
            fs::read_link(from).and_then(|target| os::symlink(&target, &to)).at(from)?;
            attributes.apply(&to)?;
        } else if about.is_file() {
            Content::Local(from.into()).save(state.job, &to, None, &attributes)?;
        } else {
            return Err(
                format!("{} is a special file, which cannot be copied", from.display()).into()
            );
        }
    }
    // Folders get their attributes last, since a folder's mode may forbid writing in it.
    for (folder, attributes) in folders.iter().rev() {
        attributes.apply(folder)?;
    }
    put_in_place(&copy, destination)
}

/// Makes sure that the destination's folder exists, and that neither path is inside the other.
fn prepare(
    state: &State<'_>,
    source: &Path,
    destination: &Path,
    folders: &Attributes,
) -> Result<(), Error> {
    let folder = files::parent(destination);
    if !folder.is_dir() && !state.flag("makedirs") {
        return Err(format!("The target directory {} is not present", folder.display()).into());
    }
    files::make_folders(folder, folders)?;
    let real = |path: &Path| {
        let folder = fs::canonicalize(files::parent(path)).at(path)?;
        Ok::<_, Error>(folder.join(path.file_name().unwrap_or_default()))
    };
    let (from, to) = (real(source)?, real(destination)?);
    if from != to && (from.starts_with(&to) || to.starts_with(&from)) {
        return Err(format!(
            "One of \"{}\" and \"{}\" is inside the other",
            source.display(),
            destination.display()
        )
        .into());
    }
    Ok(())
}

fn left_alone(destination: &Path) -> Verdict {
    Ok(Done(format!(
        "The target file \"{}\" exists and will not be overwritten",
        destination.display()
    )))
}

fn copy(state: &mut State<'_>) -> Verdict {
    let (mut destination, source) = (state.path()?, state.required("source")?);
    let from = files::resolved(&files::expand(&source));
    if !from.has_root() || !from.exists() {
        return Err(format!("Source file \"{source}\" is not present").into());
    }
    let owner = state.owner()?.with_mode(state.mode("mode")?);
    if destination.is_dir() && state.flag("subdir") {
        destination.push(Path::new(&source).file_name().unwrap_or_default());
    }
    if files::is_taken(&destination) && !state.flag("force") {
        return left_alone(&destination);
    } else if state.test {
        return Ok(Would(format!(
            "File \"{source}\" is set to be copied to \"{}\"",
            destination.display()
        )));
    }
    let mode = owner.mode.or(from.metadata().ok().as_ref().map(os::mode));
    prepare(
        state,
        &from,
        &destination,
        &owner.with_mode(mode).for_parents(state.mode("dir_mode")?),
    )?;
    let is_same = from.is_file() && Content::Local(from.clone()).is_at(state.job, &destination)?;
    let preserves = state.flag("preserve");
    duplicate(state, &from, &destination, Some(&owner).filter(|_| !preserves))?;
    state.change(&shown(&destination), source.as_str());
    if !preserves {
        owner.differences(&from.metadata().at(&from)?, &mut state.changes);
    }
    let note = if is_same { " - files are identical but force flag is set" } else { "" };
    Ok(Done(format!("Copied \"{source}\" to \"{}\"{note}", state.name)))
}

fn rename(state: &mut State<'_>) -> Verdict {
    let (destination, name, source) = (state.path()?, state.name, state.required("source")?);
    let from = files::absolute(&source)?;
    if !files::is_taken(&from) {
        return Ok(Done(format!("Source file \"{source}\" has already been moved out of place")));
    } else if files::is_taken(&destination) && (!state.flag("force") || from == destination) {
        return left_alone(&destination);
    } else if state.test {
        return Ok(Would(format!("File \"{source}\" is set to be moved to \"{name}\"")));
    }
    prepare(state, &from, &destination, &Attributes::default())?;
    files::move_over(&from, &destination)?;
    state.change(name, source.as_str());
    Ok(Done(format!("Moved \"{source}\" to \"{name}\"")))
}
