//! `archive.extracted`, with the system's own tools. An archive is unpacked into a scratch folder
//! and moved into place from there, so a damaged one changes nothing.
//!
//! The archive's listing is kept as a note in the state folder, so that later runs need not fetch
//! it. A note is only a cache: one that is missing or cannot be read costs a download.
//!
//! ```text
//! archives/HASH   [version = 1, what identifies the archive, [path below the destination, ...]]
//! ```

use std::{
    fs,
    path::{Path, PathBuf},
};

use skosh_data::value::{Map, Value};
use skosh_host::durable;
use skosh_os::Line;

use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::{integer, text},
    modules::registry::StateBodies,
    system::{
        Error, files,
        files::{At, Attributes, Content, Scratch, hash, shown},
    },
};

pub(super) const BODIES: StateBodies = &[("archive.extracted", extracted)];

const VERSION: i64 = 1;
/// The most notes that are kept. At the limit they are all dropped.
pub(in crate::modules) const MAX_NOTES: usize = 256;
/// The most paths that a result lists.
const MAX_LISTED: usize = 1000;

/// Windows 7 has no tar or unzip, but its shell opens zip files. The paths come in variables.
const UNZIP_BY_SHELL: &str = "$ErrorActionPreference = 'Stop'; $shell = New-Object -ComObject Shell.Application; \
    $shell.NameSpace($env:SKOSH_TO).CopyHere($shell.NameSpace($env:SKOSH_FROM).Items(), 1556)";

pub(in crate::modules) struct Note {
    pub identity: String,
    pub paths: Vec<String>,
}

impl Note {
    pub(in crate::modules) fn decode(bytes: &[u8]) -> Option<Self> {
        match Value::decode(bytes).ok()?.as_list()? {
            [Value::Int(VERSION), identity, Value::List(paths)] => {
                Some(Self { identity: text(identity), paths: paths.iter().map(text).collect() })
            }
            _ => None,
        }
    }

    fn write(&self, file: &Path) -> std::io::Result<()> {
        let folder = files::parent(file);
        if !file.exists() && fs::read_dir(folder).is_ok_and(|notes| notes.count() >= MAX_NOTES) {
            fs::remove_dir_all(folder)?;
        }
        durable::make_private_dir(folder)?;
        let paths = self.paths.iter().map(String::as_str).collect();
        durable::write(
            file,
            Value::List(vec![VERSION.into(), self.identity.as_str().into(), paths]).encode(),
        )
    }

    fn is_all_in(&self, root: &Path) -> bool {
        self.paths.iter().all(|path| files::is_taken(&root.join(path)))
    }

    fn top_level(&self) -> impl Iterator<Item = &String> {
        self.paths.iter().filter(|path| !path.contains('/'))
    }
}

fn extracted(state: &mut State<'_>) -> Verdict {
    let (root, owner) = (state.path()?, state.owner()?);
    if root.exists() && !root.is_dir() {
        return Err(format!("{} exists and is not a directory", state.name).into());
    } else if let Some(path) = state.text("if_missing").filter(|path| Path::new(path).exists()) {
        return Ok(Done(format!("Path {path} exists")));
    }
    let (url, checksum) =
        state.source()?.ok_or("Missing parameter source for state archive.extracted")?;
    let source = files::redacted(&url);
    let is_zip = is_zip(state, &url)?;
    let identity = match &checksum {
        Some(checksum) => checksum.hex.clone(),
        None if files::is_web(&url) => String::new(),
        None => hex::encode(state.content(&url)?.sha256(state.job)?),
    };
    let key = [state.name, &url, &state.text("options").unwrap_or_default()].join("\n");
    let note_file = state
        .job
        .settings
        .state_dir
        .join("archives")
        .join(hex::encode(&hash::sha256(key.as_bytes())[..16]));
    let old = files::read(&note_file).ok().and_then(|bytes| Note::decode(&bytes));
    let is_new = old.as_ref().is_some_and(|old| old.identity != identity);
    let must = state.flag("overwrite") || is_new && state.flag("source_hash_update");
    let is_whole = |note: &Note| !must && (note.is_all_in(&root) && !state.has("if_missing"));
    if let Some(note) = old
        .filter(|old| !is_new && (is_whole(old) || !must && state.flag("skip_files_list_verify")))
    {
        return settle(state, &root, &note, &owner, None);
    }
    let folder = format!("{}{}", shown(&root).trim_end_matches('/'), std::path::MAIN_SEPARATOR);
    let why = if must { "" } else { ", due to absence of one or more files/dirs" };
    if state.test {
        return Ok(Would(match url.contains("://") {
            true => format!(
                "Archive {source} would be cached (if necessary) and checked to discover if extraction is needed"
            ),
            false => format!("Archive {source} would be extracted to {folder}{why}"),
        }));
    }

    // The scratch folder is on the destination's file system, so that files are moved and not
    // copied.
    let scratch = Scratch::new(root.ancestors().find(|folder| folder.is_dir()))?;
    let archive = match state.content(&url)? {
        Content::Local(path) => path,
        content => {
            let path = scratch.path().join(if is_zip {
                "archive.zip".into()
            } else {
                PathBuf::from(scratch.file_like(&url).file_name().unwrap_or_default())
            });
            content.save(state.job, &path, None, &Attributes::default())?;
            path
        }
    };
    checksum.map_or(Ok(()), |checksum| checksum.verify(state.job, &archive, &url))?;
    let unpacked = scratch.path().join(".unpacked");
    fs::create_dir(&unpacked).at(&root)?;
    unpack(state, &archive, &unpacked, is_zip)?;
    let relative = |path: &PathBuf| {
        shown(path.strip_prefix(&unpacked).unwrap_or(path)).replace(std::path::MAIN_SEPARATOR, "/")
    };
    let note = Note {
        identity,
        paths: files::walk(&unpacked, usize::MAX)?.iter().map(relative).collect(),
    };
    if note.paths.is_empty() {
        return Err(format!("No files were extracted from {source}").into());
    } else if state.allows("enforce_toplevel")
        && (note.top_level().count() > 1 || !unpacked.join(&note.paths[0]).is_dir())
    {
        return Err("Archive does not have a single top-level directory. To allow this archive to be extracted, set 'enforce_toplevel' to False.".into());
    }

    let mut comment = None;
    if !is_whole(&note) {
        let listed = listing(state, &note, &unpacked, is_zip);
        merge(state, &note, &unpacked, &root, &folder)?;
        let more = if listed.len() < note.paths.len() {
            format!(". Output was trimmed to {} number of lines", listed.len())
        } else {
            String::new()
        };
        comment = Some(format!("{source} extracted to {folder}{why}{more}"));
        state.change("extracted_files", listed);
    }
    if let Err(error) = note.write(&note_file) {
        state.warnings.push(format!("The next run will fetch the archive again: {error}").into());
    }
    settle(state, &root, &note, &owner, comment)
}

fn is_zip(state: &State<'_>, url: &str) -> Result<bool, Error> {
    let path = url.split('?').next().unwrap_or(url).to_ascii_lowercase();
    let is_tar = path.contains(".tar")
        || [".tgz", ".tbz", ".tbz2", ".txz", ".tlz"].iter().any(|end| path.ends_with(end));
    match state.text("archive_format").as_deref() {
        Some("zip") => Ok(true),
        Some("tar") => Ok(false),
        Some(other) => Err(format!("The archive_format '{other}' is not supported by Skosh").into()),
        None if path.ends_with(".zip") || is_tar => Ok(path.ends_with(".zip")),
        None => Err("Could not guess archive_format from the value of the 'source' argument. Please set this archive_format to one of the following: tar, zip".into()),
    }
}

fn unpack(state: &State<'_>, archive: &Path, folder: &Path, is_zip: bool) -> Result<(), Error> {
    let (from, to, given) =
        (shown(archive), shown(folder), state.text("options").unwrap_or_default());
    let mut options: Vec<String> = given.split_whitespace().map(Into::into).collect();
    // In Salt the first word may be letters with no dash.
    if let Some(first) = options.first_mut().filter(|first| !first.starts_with('-')) {
        *first = format!("-x{}", first.replace(['x', 'f', 'v'], ""));
    }
    let options: Vec<_> = options.iter().map(String::as_str).collect();
    let words = if is_zip && cfg!(unix) {
        [&["unzip", "-q", "-o"], &options[..], &[&from, "-d", &to]].concat()
    } else if !is_zip || files::has_program("tar") {
        [&["tar", "-x", "-f", &from, "-C", &to], &options[..]].concat()
    } else if options.is_empty() {
        vec!["powershell", "-NonInteractive", "-NoProfile", "-Command", UNZIP_BY_SHELL]
    } else {
        return Err("The argument 'options' is not supported by Skosh where there is no tar".into());
    };
    let printed =
        state.job.launch(Line::of(&words), &[("SKOSH_FROM", &from), ("SKOSH_TO", &to)], &[])?;
    Ok(printed.success(words[0]).map(drop)?)
}

fn listing(state: &State<'_>, note: &Note, unpacked: &Path, is_zip: bool) -> Vec<Value> {
    let asked = integer(state.get("trim_output")).or(state.flag("trim_output").then_some(100));
    let most = asked.map_or(MAX_LISTED, |asked| asked.clamp(1, MAX_LISTED as i64) as usize);
    let name = |path: &String| {
        if is_zip && unpacked.join(path).is_dir() { format!("{path}/") } else { path.clone() }
    };
    note.paths.iter().take(most).map(|path| name(path).into()).collect()
}

/// Moves what was unpacked into `root`, whose name is `folder`.
fn merge(
    state: &mut State<'_>,
    note: &Note,
    unpacked: &Path,
    root: &Path,
    folder: &str,
) -> Result<(), Error> {
    let is_folder = |path: &Path| path.symlink_metadata().is_ok_and(|about| about.is_dir());
    let clashes = |path: &&String| {
        let (new, old) = (unpacked.join(path), root.join(path));
        if is_folder(&new) { files::is_taken(&old) && !old.is_dir() } else { is_folder(&old) }
    };
    if let Some(path) =
        note.paths.iter().find(clashes).filter(|_| !state.flag("force") && !state.flag("clean"))
    {
        return Err(format!(
            "{folder}{path} exists, but is of another type than in the archive. To replace it, set 'force' to True."
        ).into());
    }
    if !root.is_dir() {
        files::make_folders(root, &state.owner()?)?;
        state.change("directories_created", Value::from_iter([folder]));
    }
    for path in &note.paths {
        state.job.check_running()?;
        let (new, old) = (unpacked.join(path), root.join(path));
        // A path that is no longer there has already been moved with its folder.
        if files::is_taken(&new) && (!is_folder(&new) || !old.is_dir() || state.flag("clean")) {
            files::move_over(&new, &old)?;
        }
    }
    Ok(())
}

/// Enforces the owner and gives the verdict. `comment` describes the extraction, if there was one.
fn settle(
    state: &mut State<'_>,
    root: &Path,
    note: &Note,
    owner: &Attributes,
    comment: Option<String>,
) -> Verdict {
    let paths = match state.text("enforce_ownership_on") {
        _ if owner.uid.or(owner.gid).is_none() => Vec::new(),
        Some(name) => {
            let path = files::absolute(&name)?;
            if !path.starts_with(root) || name.contains("..") {
                return Err(format!(
                    "Value for 'enforce_ownership_on' must be within {}",
                    state.name
                )
                .into());
            }
            [files::walk(&path, usize::MAX)?, vec![path]].concat()
        }
        None => {
            // The folders are walked again, so that a link that was put there since is not
            // followed.
            let mut paths = Vec::new();
            for top in note.top_level().map(|top| root.join(top)) {
                paths.extend(if top.is_symlink() {
                    Vec::new()
                } else {
                    files::walk(&top, usize::MAX)?
                });
                paths.push(top);
            }
            paths
        }
    };
    let mut is_changed = false;
    for path in paths {
        let mut differences = Map::new();
        path.symlink_metadata().iter().for_each(|about| owner.differences(about, &mut differences));
        is_changed |= !differences.is_empty();
        if !differences.is_empty() && !state.test {
            owner.apply(&path)?;
        }
    }
    if is_changed {
        state.change("updated ownership", true);
    }
    let comment = comment.unwrap_or_else(|| "All files in archive are already present".into());
    match is_changed && state.test {
        true => {
            Ok(Would(comment + ". Ownership would be updated on one or more files/directories."))
        }
        false => Ok(Done(comment)),
    }
}
