//! `file`: looking at files, and the simplest changes to them.

use std::path::PathBuf;

use skosh_data::value::{Map, Value};
use skosh_os::files as os;

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    system::{
        Error, files,
        files::{At, Attributes, Encoding, hash, shown},
    },
};

fn name(work: &JobContext) -> String {
    work.arguments.text("path").or(work.arguments.text("dir_path")).unwrap_or_default()
}

fn path(work: &JobContext) -> Result<PathBuf, Error> {
    files::absolute(&name(work))
}

pub(crate) fn file_exists(work: &JobContext) -> FunctionResult {
    ok(files::expand(&name(work)).is_file())
}

pub(crate) fn directory_exists(work: &JobContext) -> FunctionResult {
    ok(files::expand(&name(work)).is_dir())
}

pub(crate) fn read(work: &JobContext) -> FunctionResult {
    let bytes = files::read(&path(work)?)?;
    if work.arguments.flag("binary")? {
        return ok(Value::Bytes(bytes));
    }
    let text = Encoding::guess(&bytes).ok_or("It is not a text file: set binary=True")?;
    ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

pub(crate) fn write(work: &JobContext) -> FunctionResult {
    let lines = match work.arguments.get("args") {
        Value::Nil => &work.arguments.rest[..],
        Value::List(lines) => lines,
        line => std::slice::from_ref(line),
    };
    let end = if cfg!(windows) { "\r\n" } else { "\n" };
    let all: String = lines.iter().map(|line| text(line) + end).collect();
    files::write(&path(work)?, all.as_bytes())?;
    ok(format!("Wrote {} lines to \"{}\"", lines.len(), name(work)))
}

pub(crate) fn remove(work: &JobContext) -> FunctionResult {
    ok(files::remove(&path(work)?)?)
}

pub(crate) fn mkdir(work: &JobContext) -> FunctionResult {
    let [user, group, mode] = ["user", "group", "mode"].map(|name| work.arguments.get(name));
    let attributes = Attributes::new(user, group, false)?.with_mode(Attributes::parse_mode(mode)?);
    files::make_folders(&path(work)?, &attributes)?;
    ok(true)
}

pub(crate) fn stats(work: &JobContext) -> FunctionResult {
    let path = path(work)?;
    if !files::is_taken(&path) {
        return Err(format!("Path not found: {}", path.display()).into());
    }
    let follows = work.arguments.flag("follow_symlinks")? && path.exists();
    let about = if follows { path.metadata() } else { path.symlink_metadata() }.at(&path)?;
    let mut stats = Map::new();
    stats.insert(
        "type",
        if about.is_dir() {
            "dir"
        } else if about.is_symlink() {
            "link"
        } else {
            "file"
        },
    );
    os::describe(&about, &mut stats);
    stats.insert("size", about.len() as i64);
    stats.insert("mode", files::mode_text(os::mode(&about)));
    if let Some(kind) = work.arguments.text("hash_type") {
        stats.insert("sum", hash::hex(&hash::of_file(work, &path, &kind)?));
    }
    let target = std::fs::canonicalize(&path).ok().filter(|_| follows).unwrap_or(path);
    stats.insert("target", shown(&target).trim_start_matches(r"\\?\"));
    ok(stats)
}

pub(crate) fn get_hash(work: &JobContext) -> FunctionResult {
    let kind = work.arguments.text("form").unwrap_or_default();
    ok(hash::hex(&hash::of_file(work, &path(work)?, &kind)?))
}
