//! Makes one file as it should be, and says what that changes.

use std::{fs, path::Path};

use skosh_data::value::{Map, Value};
use skosh_os::{
    files as os,
    folder::{Kind, Status},
};

use super::check;
use crate::{
    apply::State,
    modules::file::backups::Backups,
    system::{
        Error, files,
        files::{At, Attributes, Content, Draft, Encoding, Place, diff, hash::Checksum, shown},
    },
};

/// The mode of Salt's temporary files, which a file keeps if nothing gives it another.
const PRIVATE: u32 = 0o600;

/// What a file should be. `file.recurse` has one for each of its files.
pub(crate) struct Wanted<'a> {
    /// `None` leaves the contents as they are.
    pub content: Option<Content>,
    pub checksum: Option<(&'a Checksum, &'a str)>,
    pub attributes: Attributes,
    /// The attributes of missing parent folders, if those are to be made.
    pub folders: Option<Attributes>,
}

/// Makes the file as `wanted` says, unless this is a dry run, and returns the changes. A link at
/// `path` is not followed.
pub(crate) fn manage(state: &State<'_>, path: &Path, wanted: Wanted<'_>) -> Result<Map, Error> {
    if files::is_taken(path) {
        return update(state, &Place::of(path)?, wanted);
    } else if state.test {
        return predict_new(state, path, wanted);
    }
    let missing: Vec<_> = path.ancestors().skip(1).take_while(|it| !it.is_dir()).collect();
    if !missing.is_empty() {
        let attributes = wanted.folders.as_ref().ok_or("Parent directory not present")?;
        files::make_folders(files::parent(path), attributes)?;
    }
    // A file that fails its checks leaves no new folders behind.
    create(state, &Place::of(path)?, wanted)
        .inspect_err(|_| drop(missing.iter().try_for_each(fs::remove_dir)))
}

fn update(state: &State<'_>, place: &Place, mut wanted: Wanted<'_>) -> Result<Map, Error> {
    let (mut changes, found) = (Map::new(), place.entry().status()?);
    let Some(mut content) = wanted.content.take() else {
        wanted.attributes.differences_from(&found, &mut changes);
        return if state.test {
            Ok(changes)
        } else {
            place.apply(&wanted.attributes).map(|()| changes)
        };
    };
    let old = match found.kind {
        Kind::File => found,
        Kind::Link => inherited_through_link(place, found),
        Kind::Folder | Kind::Special => {
            return Err(Error::unsupported(format!(
                "{} is not a regular file: replacing it is not supported by Skosh",
                place.path.display()
            )));
        }
    };
    let is_current = found.kind == Kind::File && holds(state, place, &content, &wanted)?;
    if found.kind == Kind::Link {
        changes.insert("diff", "Replace symbolic link with regular file");
    } else if !is_current {
        changes.insert("diff", describe(state, place, old.size, &mut content)?);
    }
    wanted.attributes.differences_from(&old, &mut changes);
    if state.test || changes.is_empty() {
        return Ok(changes);
    }
    let mut attributes = wanted.attributes.with_mode(wanted.attributes.mode.or(Some(old.mode)));
    attributes.uid.get_or_insert(old.uid);
    attributes.gid.get_or_insert(old.gid);
    if is_current {
        check::run(state, &content, &wanted, &attributes)?;
        place.apply(&wanted.attributes)?;
    } else {
        let draft = checked_draft(state, place, &content, &wanted, &attributes)?;
        if found.kind == Kind::File && backs_up(state) {
            Backups::of(state.job, &place.path)?.add(state.job, place)?;
        }
        draft.commit(&attributes)?;
    }
    Ok(changes)
}

/// Salt has no backups on the master, and takes any other word for none.
fn backs_up(state: &State<'_>) -> bool {
    let usual = state.job.settings.written.get("backup_mode");
    let mode = if state.flag("backup") { Some(state.get("backup")) } else { usual };
    matches!(mode.and_then(Value::as_str), Some("minion" | "both"))
}

/// The file that replaces a link takes the owner and mode of the link's target, as in Salt. The
/// set-id bits are left out, since the link's owner chose that target.
fn inherited_through_link(place: &Place, link: Status) -> Status {
    let uid = os::own_user_id();
    match place.path.metadata().as_ref().map(Status::of) {
        Ok(target) => Status { mode: target.mode & 0o777, ..target },
        Err(_) => {
            let gid = os::primary_group(uid).unwrap_or(link.gid);
            Status { kind: Kind::File, uid, gid, mode: PRIVATE, ..link }
        }
    }
}

/// Where there is a checksum, only that says whether the file is right.
fn holds(
    state: &State<'_>,
    place: &Place,
    content: &Content,
    wanted: &Wanted<'_>,
) -> Result<bool, Error> {
    match wanted.checksum {
        Some((checksum, source)) => {
            Ok(checksum.verify_open(state.job, &place.open()?, source).is_ok())
        }
        None => content.is_in(state.job, place),
    }
}

fn predict_new(state: &State<'_>, path: &Path, wanted: Wanted<'_>) -> Result<Map, Error> {
    let mut changes = Map::new();
    match wanted.content.map(|mut content| new_file_diff(state, &mut content)).transpose()? {
        Some(Some(diff)) => changes.insert("diff", diff),
        _ => changes.insert("newfile", shown(path)),
    }
    Ok(changes)
}

fn create(state: &State<'_>, place: &Place, mut wanted: Wanted<'_>) -> Result<Map, Error> {
    let mut changes = Map::new();
    let is_copy = !matches!(wanted.content, None | Some(Content::Bytes(_)));
    match &mut wanted.content {
        Some(content) => {
            changes.insert("diff", new_file_diff(state, content)?.unwrap_or("New file".into()));
        }
        None => changes.insert("new", format!("file {} created", shown(&place.path))),
    }
    let content = wanted.content.take().unwrap_or(Content::Bytes(Vec::new()));
    let while_checked = wanted.attributes.with_mode(wanted.attributes.mode.or(Some(PRIVATE)));
    // Salt compares with an empty, private file to see whether there is anything to check.
    let Attributes { uid, gid, mode, .. } = wanted.attributes;
    let draft = match content.size() > 0 || uid.or(gid).or(mode).is_some() {
        true => checked_draft(state, place, &content, &wanted, &while_checked)?,
        false => content.stage(state.job, place, wanted.checksum)?,
    };
    // Salt starts a copy as a private file, and so reports even the usual mode as a change.
    if cfg!(unix) && is_copy {
        wanted.attributes.mode.get_or_insert_with(os::default_mode);
    }
    let private = Status::of(&draft.file.metadata().at(&place.path)?);
    wanted.attributes.differences_from(&private, &mut changes);
    draft.commit(&wanted.attributes).map(|()| changes)
}

/// A draft of the contents, once they have passed their checksum and `check_cmd`.
fn checked_draft(
    state: &State<'_>,
    place: &Place,
    content: &Content,
    wanted: &Wanted<'_>,
    attributes: &Attributes,
) -> Result<Draft, Error> {
    match check::run(state, content, wanted, attributes)? {
        // Salt installs a source as the command has left it.
        Some(checked) if state.flag("source") => {
            Draft::copying(state.job, place, &checked.place.open()?)
        }
        _ => content.stage(state.job, place, wanted.checksum),
    }
}

/// The diff against an empty file, if that was asked for and may be shown.
fn new_file_diff(state: &State<'_>, content: &mut Content) -> Result<Option<String>, Error> {
    if !state.flag("new_file_diff") || !shows_changes(state) || content.size() > diff::MAX_FILE {
        return Ok(None);
    }
    compare(state, &[], content).map(Some)
}

fn shows_changes(state: &State<'_>) -> bool {
    state.allows("show_changes") && state.allows("show_diff")
}

fn describe(
    state: &State<'_>,
    place: &Place,
    size: u64,
    content: &mut Content,
) -> Result<String, Error> {
    if !shows_changes(state) {
        Ok("<show_changes=False>".into())
    } else if size.max(content.size()) > diff::MAX_FILE {
        Ok("Replace large file".into())
    } else {
        compare(state, &place.read()?, content)
    }
}

/// Makes the diff. Contents that are fetched for it are kept, so that they are downloaded only
/// once.
fn compare(state: &State<'_>, old: &[u8], content: &mut Content) -> Result<String, Error> {
    let new = content.read(state.job)?;
    let description = match (Encoding::guess(old), Encoding::guess(&new)) {
        (Some(before), Some(after)) if before == after && old != new => {
            "Replace the file's encoding".into()
        }
        (Some(before), Some(after)) => diff::of_texts(&before, &after),
        (Some(_), None) => "Replace text file with binary file".into(),
        (None, Some(_)) => "Replace binary file with text file".into(),
        (None, None) => "Replace binary file".into(),
    };
    *content = Content::Bytes(new);
    Ok(description)
}
