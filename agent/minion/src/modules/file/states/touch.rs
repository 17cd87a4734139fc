//! `file.touch`.

use super::named_path;
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::file::times::Times,
    system::{files, files::Attributes},
};

pub(super) fn touch(state: &mut State<'_>) -> Verdict {
    let (path, name) = (named_path(state)?, state.name);
    let (times, existed) = (Times::new(state.get("atime"), state.get("mtime"))?, path.exists());
    let success = if state.test && !existed {
        Would(format!("File {name} is set to be created"))
    } else if state.test && (state.has("atime") || state.has("mtime")) {
        Would(format!("Times set to be updated on file {name}"))
    } else if state.test {
        Done(format!("File {name} exists and has the correct times"))
    } else if !files::parent(&path).is_dir() && !state.flag("makedirs") {
        return Err(format!("Directory not present to touch file {name}").into());
    } else {
        files::make_folders(files::parent(&path), &Attributes::default())?;
        times.touch(&path)?;
        Done(match existed {
            true if path.is_dir() => format!("Updated times on directory {name}"),
            true => format!("Updated times on file {name}"),
            false => format!("Created empty file {name}"),
        })
    };
    state.change(if existed { "touched" } else { "new" }, name);
    Ok(success)
}
