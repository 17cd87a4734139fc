//! `cp`: files to and from the master, in flat memory.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Component, Path, PathBuf},
};

use skosh_api::requests::{FILE_LIST, FILE_PUSH, MAX_PIECE, Push, Source};
use skosh_data::value::Value;

use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{invalid, text},
        ok,
    },
    system::{
        Error, files,
        files::{At, Attributes, Content, hash, hash::Checksum, shown},
    },
};

/// How often a push may fail to get further before it is given up. Once is usual, after a cut.
const MAX_SETBACKS: u32 = 8;

fn env(work: &JobContext) -> String {
    work.arguments.text("saltenv").unwrap_or_else(|| "base".into())
}

pub(crate) fn find(work: &JobContext, url: &str) -> Result<Option<Content>, Error> {
    Content::find(work, url, &env(work))
}

fn base_name(url: &str) -> &str {
    let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
    path.rsplit('/').next().unwrap_or(path)
}

/// A file that is right already does not travel.
fn save(
    work: &JobContext,
    content: &Content,
    place: &Path,
    checksum: Option<(&Checksum, &str)>,
) -> Result<(), Error> {
    let place = &files::resolved(place);
    if place.metadata().is_ok_and(|about| !about.is_file()) {
        return Err(format!("{} is not a regular file", place.display()).into());
    } else if !content.is_at(work, place)? {
        return content.save(work, place, checksum, &Attributes::default());
    }
    checksum.map_or(Ok(()), |(checksum, source)| checksum.verify(work, place, source))
}

/// Where the file went, or `None` if there is no such file.
fn get(work: &JobContext) -> Result<Option<PathBuf>, Failure> {
    let [url, dest] = ["path", "dest"].map(|name| work.arguments.text(name).unwrap_or_default());
    let mut place = files::absolute(&dest)?;
    if place.is_dir() || dest.ends_with(std::path::is_separator) {
        place = files::below(&place, base_name(&url))?;
    }
    let checksum =
        work.arguments.text("source_hash").as_deref().map(Checksum::parse).transpose()?;
    let Some(content) = find(work, &url)? else { return Ok(None) };
    let folder = files::parent(&place);
    if !folder.is_dir() && !work.arguments.flag("makedirs")? {
        return Err(
            format!("The folder {} does not exist: set makedirs=True", folder.display()).into()
        );
    }
    files::make_folders(folder, &Attributes::default())?;
    save(work, &content, &place, checksum.as_ref().map(|checksum| (checksum, url.as_str())))?;
    Ok(Some(place))
}

pub(crate) fn get_file(work: &JobContext) -> FunctionResult {
    ok(get(work)?.as_deref().map(shown).unwrap_or_default())
}

pub(crate) fn get_url(work: &JobContext) -> FunctionResult {
    let found = match work.arguments.get("dest") {
        Value::Nil => {
            let content = find(work, &work.arguments.text("path").unwrap_or_default())?;
            let bytes = content.map(|content| content.read(work)).transpose()?;
            bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        }
        _ => get(work)?.as_deref().map(shown),
    };
    ok(found.map_or(Value::Bool(false), Value::Str))
}

pub(crate) fn get_dir(work: &JobContext) -> FunctionResult {
    let [url, dest] = ["path", "dest"].map(|name| work.arguments.text(name).unwrap_or_default());
    let (folder, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let folder =
        folder.strip_prefix("salt://").ok_or_else(|| invalid("path", "must begin with salt://"))?;
    let folder = folder.trim_matches('/');
    let mut root = files::absolute(&dest)?;
    if !folder.is_empty() {
        root = files::below(&root, base_name(folder))?;
    }
    let listing =
        work.ask_master(FILE_LIST, Source { url: url.clone(), env: env(work) }.into_value())?;
    let mut made = Vec::new();
    for relative in listing.as_list().unwrap_or_default().iter().map(text) {
        let place = files::below(&root, &relative)?;
        if relative.ends_with('/') {
            files::make_folders(&place, &Attributes::default())?;
        } else {
            let url =
                format!("salt://{}{query}", [folder, &relative].join("/").trim_start_matches('/'));
            let Some(content) = find(work, &url)? else { continue };
            files::make_folders(files::parent(&place), &Attributes::default())?;
            save(work, &content, &place, None)?;
        }
        made.push(shown(&place));
    }
    ok(Value::from_iter(made))
}

pub(crate) fn push(work: &JobContext) -> FunctionResult {
    let path = files::absolute(&work.arguments.text("path").unwrap_or_default())?;
    if !path.is_file() {
        return Err(format!("{} is not a file", path.display()).into());
    }
    let named = match work.arguments.text("upload_path") {
        Some(upload_path) => upload_path.into(),
        None if work.arguments.flag("keep_symlinks")? => path.clone(),
        None => std::fs::canonicalize(&path).at(&path)?,
    };
    let mut parts = Vec::new();
    for part in named.components() {
        match part {
            Component::Normal(part) => parts.push(part.to_string_lossy()),
            Component::ParentDir => return Err("The path on the master cannot hold '..'".into()),
            _ => {}
        }
    }
    let removes = work.arguments.flag("remove_source")?;
    let mut file = File::open(&path).at(&path)?;
    // Of a log that is still growing, this much is sent.
    let size = file.metadata().at(&path)?.len();
    let whole = Push {
        path: parts.join("/"),
        hash: hash::of_start(work, &file, &path, size)?,
        size,
        ..Push::default()
    };
    let (mut piece, mut setbacks) = (whole.clone(), 0);
    loop {
        let (start, was_empty) = (piece.offset, piece.bytes.is_empty());
        let held = work.ask_master(FILE_PUSH, piece.into_value())?;
        let held =
            held.as_int().and_then(|held| u64::try_from(held).ok()).filter(|held| *held <= size);
        let offset = held.ok_or("The master's answer is malformed")?;
        if offset == size {
            break;
        }
        setbacks += u32::from(offset <= start && !was_empty);
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset)).at(&path)?;
        (&file).take((size - offset).min(MAX_PIECE as u64)).read_to_end(&mut bytes).at(&path)?;
        if bytes.is_empty() || setbacks > MAX_SETBACKS {
            return Err(format!(
                "{} changed while it was being sent, or the master lost it",
                path.display()
            )
            .into());
        }
        piece = Push { offset, bytes, ..whole.clone() };
    }
    if removes {
        files::remove(&path)?;
    }
    ok(true)
}
