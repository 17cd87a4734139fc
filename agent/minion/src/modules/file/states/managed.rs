//! `file.managed`.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};
use skosh_os::files as os;

use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    system::{
        Error, files,
        files::{
            At, Attributes, Content, Encoding, Scratch, diff, hash::Checksum, mode_text, shown,
        },
    },
};

/// What a file should be. `file.recurse` has one for each of its files.
pub(super) struct Wanted<'a> {
    /// `None` leaves the contents as they are.
    pub content: Option<Content>,
    pub checksum: Option<(&'a Checksum, &'a str)>,
    pub attributes: Attributes,
    /// The attributes of missing parent folders, if those are to be made.
    pub folders: Option<Attributes>,
}

pub(super) fn managed(state: &mut State<'_>) -> Verdict {
    let (mut path, name) = (state.path()?, state.name);
    let keeps_mode = state.text("mode").is_some_and(|mode| mode.eq_ignore_ascii_case("keep"));
    let mode = if keeps_mode { None } else { state.mode("mode")? };
    if !state.allows("create") && !path.is_file() {
        return Ok(Done(format!("File {name} is not present and is not set for creation")));
    }
    let mut attributes = state.owner()?.with_mode(mode);
    if path.is_dir() {
        return Err(format!("Specified target {name} is a directory").into());
    } else if state.allows("follow_symlinks") {
        path = files::resolved(&path);
    }

    let is_settled = path.exists() && !state.allows("replace");
    let source = if is_settled { None } else { state.source()? };
    let checksum = source.as_ref().and_then(|(url, sum)| Some((sum.as_ref()?, url.as_str())));
    let content = match &source {
        // The file already has the checksum, so the master need not download the source.
        _ if checksum.is_some_and(|(sum, url)| sum.verify(state.job, &path, url).is_ok()) => None,
        Some((url, _)) => Some(state.content(url)?),
        None if state.has("contents") && !is_settled => Some(Content::Bytes(contents(state)?)),
        None => None,
    };
    if keeps_mode && cfg!(unix) {
        attributes.mode = content.as_ref().and_then(Content::mode);
    }
    let folders = attributes.for_parents(state.mode("dir_mode")?);
    let folders = state.flag("makedirs").then_some(folders);
    let (old, only_attributes) = (path.metadata().ok(), content.is_none());
    let wanted_mode = attributes.mode;
    state.changes = manage(state, &path, Wanted { content, checksum, attributes, folders })?;

    let is_changed = !state.changes.is_empty();
    Ok(match old.filter(|_| only_attributes) {
        Some(old) if state.test => {
            let comment = match wanted_mode.filter(|mode| *mode != os::mode(&old)) {
                Some(mode) => format!(
                    "File {name} will be updated with permissions {} from its current state of {}",
                    mode_text(mode),
                    mode_text(os::mode(&old))
                ),
                None => format!("File {name} not updated"),
            };
            if is_changed { Would(comment) } else { Done(comment) }
        }
        Some(_) if is_changed => Done(String::new()),
        Some(_) => Done(format!("File {name} exists with proper permissions. No changes made.")),
        None if state.test && is_changed => Would(would_change(name)),
        None if state.test => Done(format!("The file {name} is in the correct state")),
        None if only_attributes => Done("Empty file".into()),
        None if is_changed => Done(format!("File {name} updated")),
        None => Done(format!("File {name} is in the correct state")),
    })
}

pub(super) fn would_change(name: &str) -> String {
    format!(
        "The file {name} is set to be changed\nNote: No changes made, actual changes may\nbe \
         different due to other states."
    )
}

fn contents(state: &State<'_>) -> Result<Vec<u8>, Error> {
    let given = state.get("contents");
    if !is_truthy(given) && !state.allows("allow_empty") {
        return Err("'contents' value would result in empty contents. Set allow_empty to True to \
                    allow the managed file to be empty."
            .into());
    }
    let mut all = String::new();
    match given {
        Value::Bytes(bytes) => return Ok(bytes.clone()),
        Value::Map(_) => return Err("The contents are a map, not text or a list of lines".into()),
        _ => {}
    }
    for part in each(given) {
        for line in text(part).lines() {
            all.extend([line, if cfg!(windows) { "\r\n" } else { "\n" }]);
        }
    }
    let all =
        if state.allows("contents_newline") { &all } else { all.trim_end_matches(['\r', '\n']) };
    let named = state.text("encoding").as_deref().map(Encoding::named).transpose()?;
    let (encoding, with_mark) = named.unwrap_or_default();
    Ok(encoding.encode(all, with_mark)?)
}

/// Makes the file as `wanted` says, unless this is a dry run, and returns the changes.
pub(super) fn manage(state: &State<'_>, path: &Path, mut wanted: Wanted<'_>) -> Result<Map, Error> {
    let mut changes = Map::new();
    let Ok(old) = path.symlink_metadata() else { return create(state, path, wanted) };
    if let Some(mut content) = wanted.content.take() {
        if !old.is_file() && !old.is_symlink() {
            return Err(format!("{} is not a regular file", path.display()).into());
        } else if old.is_symlink() {
            changes.insert("diff", "Replace symbolic link with regular file");
        } else if !content.is_at(state.job, path)? {
            changes.insert("diff", describe(state, path, old.len(), &mut content)?);
        }
        if !changes.is_empty() && !state.test {
            save(state, path, &content, &wanted)?;
        }
    }
    wanted.attributes.differences(&old, &mut changes);
    if !state.test {
        wanted.attributes.apply(path)?;
    }
    Ok(changes)
}

fn create(state: &State<'_>, path: &Path, mut wanted: Wanted<'_>) -> Result<Map, Error> {
    let (mut changes, name) = (Map::new(), shown(path));
    if state.test {
        changes.insert("newfile", name);
        return Ok(changes);
    }
    match &wanted.folders {
        Some(folders) => files::make_folders(files::parent(path), folders)?,
        None if files::parent(path).is_dir() => {}
        None => return Err("Parent directory not present".into()),
    }
    match wanted.content {
        Some(_) => changes.insert("diff", "New file"),
        None => changes.insert("new", format!("file {name} created")),
    }
    let content = wanted.content.take().unwrap_or(Content::Bytes(Vec::new()));
    // Salt starts a copy as a private file, and so reports even the usual mode as a change.
    if cfg!(unix) && !matches!(content, Content::Bytes(_)) {
        wanted.attributes.mode.get_or_insert_with(os::default_mode);
    }
    let private = save(state, path, &content, &wanted)?;
    wanted.attributes.differences(&private, &mut changes);
    Ok(changes)
}

/// Writes the file, and returns the metadata that it had as a draft, before its attributes were
/// set.
fn save(
    state: &State<'_>,
    path: &Path,
    content: &Content,
    wanted: &Wanted<'_>,
) -> Result<std::fs::Metadata, Error> {
    let draft = content.stage(state.job, path)?;
    if let Some((checksum, source)) = wanted.checksum {
        checksum.verify(state.job, draft.path(), source)?;
    }
    if let Some(command) = state.text("check_cmd").filter(|_| state.low.function == "managed") {
        let scratch = Scratch::new(state.text("tmp_dir").as_deref().map(Path::new))?;
        let copy = scratch.file_like(&format!("file{}", state.text("tmp_ext").unwrap_or_default()));
        Content::Local(draft.path().into()).save(state.job, &copy, None, &wanted.attributes)?;
        let line = format!("{command} {}", crate::system::process::quoted(&shown(&copy)));
        let ran = state.job.call("cmd.run_all", vec![line.into()], Map::new());
        let ran = ran.map_err(|failure| failure.sentence("cmd.run_all"))?;
        if ran.retcode != 0 {
            let said =
                ["stdout", "stderr"].map(|key| ran.value.get(key).filter(|it| is_truthy(it)));
            let said: String = said.iter().flatten().map(|it| format!("\n{}", text(it))).collect();
            return Err(format!("check_cmd execution failed{said}").into());
        }
    }
    let about = draft.file.metadata().at(path)?;
    draft.commit(&wanted.attributes).map(|()| about)
}

/// Makes the diff. Contents that are fetched for it are kept, so that they are downloaded only
/// once.
fn describe(
    state: &State<'_>,
    path: &Path,
    size: u64,
    content: &mut Content,
) -> Result<String, Error> {
    if !state.allows("show_changes") || !state.allows("show_diff") {
        return Ok("<show_changes=False>".into());
    } else if size.max(content.size()) > diff::MAX_FILE {
        return Ok("Replace large file".into());
    }
    let bytes = content.read(state.job)?;
    let texts = (Encoding::guess(&files::read(path)?), Encoding::guess(&bytes));
    *content = Content::Bytes(bytes);
    Ok(match texts {
        (Some(old), Some(new)) if old == new => "Replace the file's encoding".into(),
        (Some(old), Some(new)) => diff::of_texts(&old, &new),
        (Some(_), None) => "Replace text file with binary file".into(),
        (None, Some(_)) => "Replace binary file with text file".into(),
        (None, None) => "Replace binary file".into(),
    })
}
