//! The functions of `cp`. This file has those that copy one file or folder, and what all share.

mod caching;
mod composed;
mod looks;
mod push;
#[cfg(feature = "receive")]
mod receive;

use std::path::{Path, PathBuf};

use skosh_api::requests::{FILE_LIST, Source};
use skosh_data::value::Value;

use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{invalid, text},
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{
        Error, files,
        files::{Attributes, Content, Place, hash::Checksum, shown},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    #[cfg(feature = "state")]
    ("cp.cache_dir", Blocking(caching::cache_dir)),
    ("cp.cache_file", Blocking(caching::cache_file)),
    ("cp.cache_files", Blocking(caching::cache_files)),
    ("cp.get_dir", Blocking(get_dir)),
    ("cp.get_file", Blocking(get_file)),
    ("cp.get_file_str", Blocking(looks::get_file_str)),
    #[cfg(feature = "state")]
    ("cp.get_template", Blocking(composed::get_template)),
    ("cp.get_url", Blocking(get_url)),
    ("cp.hash_file", Blocking(looks::hash_file)),
    ("cp.is_cached", Blocking(caching::is_cached)),
    ("cp.list_master", Blocking(looks::list_master)),
    ("cp.list_master_dirs", Blocking(looks::list_master_dirs)),
    ("cp.list_states", Blocking(looks::list_states)),
    ("cp.push", Blocking(push::push)),
    ("cp.push_dir", Blocking(composed::push_dir)),
    ("cp.stat_file", Blocking(looks::stat_file)),
    #[cfg(feature = "receive")]
    ("cp.recv", Blocking(receive::recv)),
    #[cfg(feature = "receive")]
    ("cp.recv_chunked", Blocking(receive::recv_chunked)),
];

fn env(job: &JobContext) -> String {
    let env = job.arguments.text("saltenv").or_else(|| job.settings.runs.saltenv.clone());
    env.unwrap_or_else(|| "base".into())
}

pub(in crate::modules) fn find(job: &JobContext, url: &str) -> Result<Option<Content>, Error> {
    let verifies = job.arguments.choice("verify_ssl")?;
    let checksum = job.arguments.text("source_hash");
    Content::find_on(job, url, &env(job), &files::terms(verifies, checksum))
}

fn base_name(url: &str) -> &str {
    let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
    path.rsplit('/').next().unwrap_or(path)
}

/// The name that a file gets when `dest` is a folder.
fn saved_name(url: &str) -> &str {
    match url.splitn(4, '/').nth(3).and_then(|path| path.rsplit('/').next()) {
        _ if !files::is_web(url) => base_name(url),
        None | Some("") => "index.html",
        Some(name) => name,
    }
}

/// Saves the contents, unless the file already has them, in which case nothing is downloaded.
fn save(
    job: &JobContext,
    content: &Content,
    destination: &Path,
    checksum: Option<(&Checksum, &str)>,
) -> Result<(), Error> {
    let place = Place::behind(destination)?;
    if destination.metadata().is_ok_and(|about| !about.is_file()) {
        return Err(format!("{} is not a regular file", destination.display()).into());
    } else if !content.is_in(job, &place)? {
        return content.stage(job, &place, checksum)?.commit_as_edit();
    }
    checksum.map_or(Ok(()), |(checksum, source)| checksum.verify(job, destination, source))
}

/// Fetches the file and returns where it was saved, or `None` if the source does not exist.
fn get(job: &JobContext) -> Result<Option<PathBuf>, Failure> {
    let [url, dest] = ["path", "dest"].map(|name| job.arguments.text(name).unwrap_or_default());
    let mut destination = files::absolute(&dest)?;
    if destination.is_dir() || dest.ends_with(std::path::is_separator) {
        destination = files::below(&destination, saved_name(&url))?;
    }
    let checksum = job.arguments.text("source_hash").as_deref().map(Checksum::parse).transpose()?;
    let Some(content) = find(job, &url)? else { return Ok(None) };
    let folder = files::parent(&destination);
    if !folder.is_dir() && !job.arguments.flag("makedirs")? {
        return Err(
            format!("The folder {} does not exist: set makedirs=True", folder.display()).into()
        );
    }
    files::make_folders(folder, &Attributes::default())?;
    save(job, &content, &destination, checksum.as_ref().map(|checksum| (checksum, url.as_str())))?;
    Ok(Some(destination))
}

fn get_file(job: &JobContext) -> FunctionResult {
    ok(get(job)?.as_deref().map(shown).unwrap_or_default())
}

fn read_text(job: &JobContext) -> Result<Option<String>, Error> {
    let content = find(job, &job.arguments.text("path").unwrap_or_default())?;
    let bytes = content.map(|content| content.read(job)).transpose()?;
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The paths below a folder on the master.
fn list(job: &JobContext, url: String) -> Result<Vec<String>, Failure> {
    let listing = job.ask_master(FILE_LIST, Source { url, env: env(job) }.into_value())?;
    Ok(listing.as_list().unwrap_or_default().iter().map(text).collect())
}

fn get_url(job: &JobContext) -> FunctionResult {
    let found = match job.arguments.get("dest") {
        Value::Nil => read_text(job)?,
        Value::Str(dest) if dest.is_empty() => return caching::cache_file(job),
        _ => get(job)?.as_deref().map(shown),
    };
    ok(found.map_or(Value::Bool(false), Value::Str))
}

fn get_dir(job: &JobContext) -> FunctionResult {
    let [url, dest] = ["path", "dest"].map(|name| job.arguments.text(name).unwrap_or_default());
    let (folder, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    let folder =
        folder.strip_prefix("salt://").ok_or_else(|| invalid("path", "must begin with salt://"))?;
    let folder = folder.trim_matches('/');
    let mut root = files::absolute(&dest)?;
    if !folder.is_empty() {
        root = files::below(&root, base_name(folder))?;
    }
    let mut made = Vec::new();
    for relative in list(job, url.clone())? {
        let destination = files::below(&root, &relative)?;
        if relative.ends_with('/') {
            files::make_folders(&destination, &Attributes::default())?;
        } else {
            let url =
                format!("salt://{}{query}", [folder, &relative].join("/").trim_start_matches('/'));
            let Some(content) = find(job, &url)? else { continue };
            files::make_folders(files::parent(&destination), &Attributes::default())?;
            save(job, &content, &destination, None)?;
        }
        made.push(shown(&destination));
    }
    made.sort_unstable();
    ok(Value::from_iter(made))
}
