//! `file.copy` and `file.rename`.

use std::path::{Path, PathBuf, is_separator};

use skosh_os::folder::{Kind, Status};

use super::{given_name, named_path};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::file::paths::{check_apart, real_place, with_variables},
    system::{
        Result,
        files::{self, At, Attributes, Content, Copier, Entry, shown},
    },
};

pub(super) fn copy(state: &mut State<'_>) -> Verdict {
    let (named, given) = (named_path(state)?, files::expand(&state.required("source")?));
    let (name, source) = (shown(&files::expand(state.name)), shown(&given));
    // The source itself is followed if it is a link. Those in a folder are copied as links.
    let Some(from) = given.canonicalize().ok().filter(|_| given.has_root()) else {
        return Err(format!("Source file \"{source}\" is not present").into());
    };
    let original = Status::of(&from.metadata().at(&from)?);
    let preserves = state.flag("preserve");
    let attributes = match preserves {
        true => Attributes::like(&original),
        false => {
            super::owner(state)?.or_agent().with_mode(state.mode("mode")?.or(Some(original.mode)))
        }
    };
    let goes_inside = named.is_dir() && state.flag("subdir")
        || original.kind != Kind::Folder && names_new_folder(&name);
    let destination = if goes_inside { inside(&named, &given) } else { named };
    let place = if goes_inside { shown(&destination) } else { name.clone() };
    if files::is_taken(&destination) && !state.flag("force") {
        return left_alone(&place);
    } else if state.test {
        return Ok(Would(format!("File \"{source}\" is set to be copied to \"{place}\"")));
    }

    check_apart(&from, &destination)?;
    make_folder_for(state, &destination, &attributes.for_parents(state.mode("dir_mode")?))?;
    let is_same = original.kind == Kind::File
        && Content::Local(from.clone()).is_at(state.job, &destination)?;
    let copier = Copier {
        owner: Some(&attributes).filter(|_| !preserves),
        keeps_times: original.kind == Kind::Folder,
        check: &|| Ok(state.job.check_running()?),
    };
    let ((from_folder, from_name), (to_folder, to_name)) =
        (files::locate(&from)?, files::locate(&destination)?);
    copier
        .copy_over(Entry::new(&from_folder, from_name), Entry::new(&to_folder, to_name))
        .map_err(|error| format!("Failed to copy \"{source}\" to \"{place}\": {error}"))?;

    state.change(&place, source.as_str());
    if !preserves {
        // Salt reports what it changes in a copy that starts as the agent's own.
        let agent = Attributes::default().or_agent();
        let (uid, gid) = agent.uid.zip(agent.gid).unwrap_or_default();
        attributes.differences_from(&Status { uid, gid, ..original }, &mut state.changes);
    }
    let note = if is_same { " - files are identical but force flag is set" } else { "" };
    Ok(Done(format!("Copied \"{source}\" to \"{name}\"{note}")))
}

pub(super) fn rename(state: &mut State<'_>) -> Verdict {
    let expanded = |path: &str| with_variables(&shown(&files::expand(path)));
    let (name, source) = (expanded(given_name(state)?), expanded(&state.required("source")?));
    let (named, from) = (files::absolute(&name)?, files::absolute(&source)?);
    let destination = if names_new_folder(&name) { inside(&named, &from) } else { named };
    let is_itself = || real_place(&from) == real_place(&destination);
    if !files::is_taken(&from) {
        return Ok(Done(format!("Source file \"{source}\" has already been moved out of place")));
    } else if files::is_taken(&destination) && (!state.flag("force") || is_itself()) {
        return left_alone(&name);
    } else if state.test {
        return Ok(Would(format!("File \"{source}\" is set to be moved to \"{name}\"")));
    }
    check_apart(&from, &destination)?;
    make_folder_for(state, &destination, &Attributes::default())?;
    files::move_over(&from, &destination)
        .map_err(|error| format!("Failed to move \"{source}\" to \"{name}\": {error}"))?;
    state.change(&name, source.as_str());
    Ok(Done(format!("Moved \"{source}\" to \"{name}\"")))
}

/// Whether a name ends in a slash and nothing has it yet, so that the source goes inside it.
fn names_new_folder(name: &str) -> bool {
    name.ends_with(is_separator) && !files::is_taken(name.trim_end_matches(is_separator).as_ref())
}

fn inside(folder: &Path, source: &Path) -> PathBuf {
    folder.join(source.file_name().unwrap_or_default()).components().collect()
}

fn left_alone(name: &str) -> Verdict {
    Ok(Done(format!("The target file \"{name}\" exists and will not be overwritten")))
}

fn make_folder_for(state: &State<'_>, destination: &Path, attributes: &Attributes) -> Result<()> {
    let folder = files::parent(destination);
    if !folder.is_dir() && !state.flag("makedirs") {
        return Err(format!("The target directory {} is not present", folder.display()).into());
    }
    files::make_folders(folder, attributes)
}
