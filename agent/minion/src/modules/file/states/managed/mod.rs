//! `file.managed`. This file reads the arguments and words the result, and `write` does the work.

mod check;
mod contents;
mod write;

use std::{fs::Metadata, path::Path};

use skosh_host::durable;
use skosh_os::files as os;

pub(super) use self::write::{Wanted, manage};
use crate::{
    apply::{Done, State, Success, Verdict, Would},
    system::{
        Error, files,
        files::{At, Content, hash::Checksum, mode_text},
    },
};

pub(super) fn managed(state: &mut State<'_>) -> Verdict {
    let (mut path, name) = (state.path()?, state.name);
    let keeps_mode = state.text("mode").is_some_and(|mode| mode.eq_ignore_ascii_case("keep"));
    let mode = if keeps_mode { None } else { state.mode("mode")? };
    if keeps_mode && state.has("contents") {
        return Err("Mode preservation cannot be used in combination with 'contents', \
                    'contents_pillar', or 'contents_grains'"
            .into());
    }
    let inline = contents::given(state)?;
    if !state.allows("create") && !path.is_file() {
        return Ok(Done(format!("File {name} is not present and is not set for creation")));
    }
    let mut attributes = super::owner(state)?.with_mode(mode);
    if path.is_dir() {
        return Err(format!("Specified target {name} is a directory").into());
    } else if state.allows("follow_symlinks") {
        path = durable::behind_links(&path).at(&path)?;
    }

    let is_settled = path.exists() && !state.allows("replace");
    let source = if is_settled || !state.flag("source") { None } else { state.source()? };
    let checksum = source.as_ref().and_then(|(url, sum)| Some((sum.as_ref()?, url.as_str())));
    let content = match &source {
        Some((url, checksum)) => content_of(state, url, checksum.as_ref(), &path)?,
        None if is_settled => None,
        None => inline.map(|inline| inline.encode(state)).transpose()?.map(Content::Bytes),
    };
    // A download has no mode to keep.
    if keeps_mode && cfg!(unix) && source.as_ref().is_some_and(|(url, _)| !files::is_web(url)) {
        attributes.mode = content.as_ref().and_then(Content::mode);
    }
    let folders = attributes.for_parents(state.mode("dir_mode")?);
    let folders = state.flag("makedirs").then_some(folders);
    let (old, only_attributes) = (path.metadata().ok(), content.is_none());
    let wanted_mode = attributes.mode;
    state.changes = manage(state, &path, Wanted { content, checksum, attributes, folders })?;

    let is_changed = !state.changes.is_empty();
    Ok(match old.filter(|_| only_attributes) {
        Some(old) => attributes_result(state, &old, wanted_mode),
        None if state.test && is_changed => Would(would_change(name)),
        None if state.test => Done(format!("The file {name} is in the correct state")),
        None if only_attributes => Done("Empty file".into()),
        None if is_changed => Done(format!("File {name} updated")),
        None => Done(format!("File {name} is in the correct state")),
    })
}

/// The contents of a source. There are none for a download whose checksum the file already has, so
/// that the master need not fetch it.
fn content_of(
    state: &State<'_>,
    url: &str,
    checksum: Option<&Checksum>,
    path: &Path,
) -> Result<Option<Content>, Error> {
    let is_held =
        |checksum: &Checksum| path.is_file() && checksum.verify(state.job, path, url).is_ok();
    if files::is_web(url) && checksum.is_some_and(is_held) {
        return Ok(None);
    } else if files::is_web(url) || url.starts_with("salt://") {
        return state.content(url).map(Some);
    }
    let local = url.strip_prefix("file://").unwrap_or(url);
    match state.find(url)? {
        None => {
            Err(format!("Unable to manage file: Local file source {local} does not exist").into())
        }
        // Each run would render what the one before had rendered.
        Some(Content::Remote { .. }) if Path::new(local) == Path::new(state.name) => {
            Err("Unable to manage file: Source file cannot be the same as destination".into())
        }
        content => Ok(content),
    }
}

/// The result for a file that was there, and whose contents were left alone.
fn attributes_result(state: &State<'_>, old: &Metadata, wanted_mode: Option<u32>) -> Success {
    let (name, is_changed) = (state.name, !state.changes.is_empty());
    let comment = match wanted_mode.filter(|mode| *mode != os::mode(old)) {
        Some(mode) if state.test => format!(
            "File {name} will be updated with permissions {} from its current state of {}",
            mode_text(mode),
            mode_text(os::mode(old))
        ),
        _ if state.test => format!("File {name} not updated"),
        _ if is_changed => String::new(),
        _ => format!("File {name} exists with proper permissions. No changes made."),
    };
    if state.test && is_changed { Would(comment) } else { Done(comment) }
}

pub(super) fn would_change(name: &str) -> String {
    format!(
        "The file {name} is set to be changed\nNote: No changes made, actual changes may\nbe \
         different due to other states."
    )
}
