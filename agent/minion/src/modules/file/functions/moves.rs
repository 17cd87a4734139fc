//! The functions that make, copy, move and remove files, folders and links.

use std::{fs, path::Path};

use skosh_data::map;
use skosh_os::folder::{Folder, Kind, Status};

use super::{attributes, name, path};
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{integer, invalid},
        ok,
    },
    modules::file::{
        empty_folders::{self, Pruning},
        paths::{argument, check_apart},
    },
    system::{
        Error,
        files::{self, At, Attributes, Content, Copier, Entry, Place, Walk},
    },
};

pub(super) fn copy(job: &JobContext) -> FunctionResult {
    let (source, to) = (argument(job, "src")?, argument(job, "dst")?);
    let missing = |_| format!("No such file or directory '{}'", source.display());
    let from = source.canonicalize().map_err(missing)?;
    let attributes = Attributes::like(&Status::of(&from.metadata().at(&from)?));
    if (from.is_dir() || to.is_dir()) && !job.arguments.flag("recurse")? {
        let problem = "Cannot copy overwriting a directory without recurse flag set to true!";
        return Err(Failure::invocation(problem.into()));
    } else if !from.is_dir() && !(from.is_file() && (to.is_file() || !to.exists())) {
        return Err(format!("Could not copy '{}' to '{}'", source.display(), to.display()).into());
    }
    let place = Place::behind(&to)?;
    check_apart(&from, &place.path)?;
    if from.is_file() {
        Content::Local(from).stage(job, &place, None)?.commit(&attributes)?;
    } else if job.arguments.flag("remove_existing")? {
        let copier = Copier { owner: None, keeps_times: true, check: &|| Ok(job.check_running()?) };
        copier.copy_over(Place::of(&from)?.entry(), place.entry())?;
    } else {
        merge(job, &from, &place.path)?;
        place.apply(&attributes)?;
    }
    ok(true)
}

/// Copies a folder's files among those of another. A new file gets the mode of its original.
fn merge(job: &JobContext, from: &Path, to: &Path) -> Result<(), Error> {
    files::make_folders(to, &Attributes::default())?;
    Walk::new(from).visit(&Folder::open(from).at(from)?, usize::MAX, &mut |entry, status| {
        let original = entry.path();
        let copy = to.join(original.strip_prefix(from).unwrap_or(entry.name.as_ref()));
        if status.kind == Kind::Folder {
            return files::make_folders(&copy, &Attributes::default());
        } else if !original.is_file() {
            return Ok(());
        }
        let content = Content::Local(original);
        let mode = content.mode().filter(|_| !copy.exists()).map(|mode| mode & 0o777);
        content.save(job, &copy, None, &Attributes::default().with_mode(mode))
    })
}

pub(super) fn rename(job: &JobContext) -> FunctionResult {
    let (from, to) = (argument(job, "src")?, argument(job, "dst")?);
    skosh_host::durable::rename(&from, &to).map_err(|error| {
        format!("Could not rename '{}' to '{}': {error}", from.display(), to.display())
    })?;
    ok(true)
}

pub(super) fn move_path(job: &JobContext) -> FunctionResult {
    if job.arguments.flag("disallow_copy_and_unlink")? {
        return rename(job);
    }
    let (from, named) = (argument(job, "src")?, argument(job, "dst")?);
    let (source, destination) = (from.display(), named.display());
    let to = if named.is_dir() {
        named.join(from.file_name().unwrap_or_default())
    } else {
        named.clone()
    };
    let is_folder = from.is_dir() && !from.is_symlink();
    let moved = match (named.is_dir() || is_folder) && files::is_taken(&to) {
        true => Err(format!("Destination path '{}' already exists", to.display()).into()),
        false => check_apart(&from, &to).and_then(|()| files::move_over(&from, &to)),
    };
    moved.map_err(|error| format!("Unable to move '{source}' to '{destination}': {error}"))?;
    ok(map! { "result" => true, "comment" => format!("'{source}' moved to '{destination}'") })
}

pub(super) fn link(job: &JobContext) -> FunctionResult {
    let path = path(job)?;
    fs::hard_link(argument(job, "src")?, &path)
        .map_err(|error| format!("Could not create '{}': {error}", path.display()))?;
    ok(true)
}

pub(super) fn symlink(job: &JobContext) -> FunctionResult {
    let relative = |_| Failure::invocation(format!("Link path must be absolute: {}", name(job)));
    let (path, target) =
        (path(job).map_err(relative)?, job.arguments.text("src").unwrap_or_default());
    let old = path.read_link().ok();
    let replaces = job.arguments.flag("force")? || job.arguments.flag("atomic")?;
    if old.as_deref().map(files::normalised) == Some(files::normalised(target.as_ref())) {
        return ok(true);
    } else if old.is_some() && !replaces {
        return Err(format!("Found existing symlink: {}", name(job)).into());
    } else if old.is_none() && (path.is_dir() || path.exists() && !replaces) {
        return Err(format!("Existing path is not a symlink: {}", name(job)).into());
    }
    let (folder, name) = files::locate(&path)?;
    files::link_over(Entry::new(&folder, name), target.as_ref(), &Attributes::default())?;
    ok(true)
}

pub(super) fn makedirs(job: &JobContext) -> FunctionResult {
    let path = path(job)?;
    let folder =
        if name(job).ends_with(std::path::is_separator) { &path } else { files::parent(&path) };
    if folder.is_dir() {
        return ok(format!("Directory '{}' already exists", folder.display()));
    } else if folder.exists() {
        return ok(format!(
            "The path '{}' already exists and is not a directory",
            folder.display()
        ));
    }
    files::make_folders(folder, &attributes(job)?)?;
    ok(None::<bool>)
}

pub(super) fn rmdir(job: &JobContext) -> FunctionResult {
    let (path, given) = (super::folder(job)?, &job.arguments);
    let days = given.text("older_than").map(|days| {
        let days = integer(&days.into()).and_then(|days| days.try_into().ok());
        days.ok_or_else(|| invalid("older_than", "must be a whole number of days"))
    });
    let Pruning { deleted, errors, has_succeeded, .. } =
        empty_folders::remove(&path, given.flag("recurse")?, days.transpose()?)?;
    match given.flag("verbose")? {
        true => ok(map! { "deleted" => deleted, "errors" => errors, "result" => has_succeeded }),
        false => ok(has_succeeded),
    }
}
