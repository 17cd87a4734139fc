//! The functions of `file`.

use std::path::{Path, PathBuf};

use skosh_data::{
    encoding::MARK,
    value::{Map, Value},
};
use skosh_host::durable;
use skosh_os::files as os;

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{
        Error, files,
        files::{At, Attributes, Encoding, hash, shown},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("file.directory_exists", Blocking(directory_exists)),
    ("file.file_exists", Blocking(file_exists)),
    ("file.get_hash", Blocking(get_hash)),
    ("file.mkdir", Blocking(mkdir)),
    ("file.read", Blocking(read)),
    ("file.remove", Blocking(remove)),
    ("file.stats", Blocking(stats)),
    ("file.write", Blocking(write)),
];

fn name(job: &JobContext) -> String {
    job.arguments.text("path").or(job.arguments.text("dir_path")).unwrap_or_default()
}

fn path(job: &JobContext) -> Result<PathBuf, Error> {
    files::absolute(&name(job))
}

fn file_exists(job: &JobContext) -> FunctionResult {
    ok(files::expand(&name(job)).is_file())
}

fn directory_exists(job: &JobContext) -> FunctionResult {
    ok(files::expand(&name(job)).is_dir())
}

fn read(job: &JobContext) -> FunctionResult {
    let bytes = files::read(&path(job)?)?;
    if job.arguments.flag("binary")? {
        return ok(Value::Bytes(bytes));
    }
    let text = String::from_utf8(bytes).or_else(|not_utf8| {
        let text = Encoding::guess(not_utf8.as_bytes());
        text.map(|text| text.trim_start_matches(MARK).into())
            .ok_or("It is not a text file: set binary=True")
    });
    ok(text?)
}

fn write(job: &JobContext) -> FunctionResult {
    let lines = match job.arguments.get("args") {
        Value::Nil => &job.arguments.rest[..],
        Value::List(lines) => lines,
        line => std::slice::from_ref(line),
    };
    let all: String = lines.iter().map(|line| text(line) + "\n").collect();
    files::write(&path(job)?, all.as_bytes())?;
    ok(format!("Wrote {} lines to \"{}\"", lines.len(), name(job)))
}

fn remove(job: &JobContext) -> FunctionResult {
    ok(files::remove(&path(job)?)?)
}

fn mkdir(job: &JobContext) -> FunctionResult {
    let [user, group, mode] = ["user", "group", "mode"].map(|name| job.arguments.get(name));
    let attributes = Attributes::new(user, group, false)?.with_mode(Attributes::parse_mode(mode)?);
    files::make_folders(&path(job)?, &attributes)?;
    ok(true)
}

fn stats(job: &JobContext) -> FunctionResult {
    let path = path(job)?;
    if !files::is_taken(&path) {
        return Err(format!("Path not found: {}", path.display()).into());
    }
    let follows = job.arguments.flag("follow_symlinks")? && path.exists();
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
    if let Some(kind) = job.arguments.text("hash_type") {
        stats.insert("sum", hex::encode(hash::of_file(job, &path, &kind)?));
    }
    let target = if job.arguments.flag("follow_symlinks")? { real_path(&path)? } else { path };
    stats.insert("target", shown(&target).trim_start_matches(r"\\?\"));
    ok(stats)
}

/// The path with its links followed, even if the last of them dangles.
fn real_path(path: &Path) -> Result<PathBuf, Error> {
    let end = durable::behind_links(path).at(path)?;
    let in_folder = |folder: PathBuf| folder.join(end.file_name().unwrap_or_default());
    let real = end.canonicalize().or_else(|_| files::parent(&end).canonicalize().map(in_folder));
    Ok(real.unwrap_or(end))
}

fn get_hash(job: &JobContext) -> FunctionResult {
    let kind = job.arguments.text("form").unwrap_or_default();
    ok(hex::encode(hash::of_file(job, &path(job)?, &kind)?))
}
