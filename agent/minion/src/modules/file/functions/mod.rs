//! The functions of `file`. This file has those that the smallest build needs, and what all share.

mod backups;
mod contents;
#[cfg(feature = "state")]
mod edits;
#[cfg(feature = "state")]
mod find;
mod inspect;
mod moves;
#[cfg(unix)]
mod owners;

use std::path::{Path, PathBuf};

use skosh_data::{
    encoding::MARK,
    value::{Map, Value},
};
use skosh_host::durable;
use skosh_os::files as os;

use crate::{
    job::{Failure, FunctionResult, JobContext, arguments::text, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{
        Error, files,
        files::{At, Attributes, Encoding, hash, shown},
    },
};

pub(super) const BODIES: FunctionBodies = &[
    ("file.access", Blocking(inspect::access)),
    ("file.append", Blocking(contents::append)),
    #[cfg(feature = "state")]
    ("file.blockreplace", Blocking(edits::blockreplace)),
    ("file.check_hash", Blocking(contents::check_hash)),
    #[cfg(unix)]
    ("file.chgrp", Blocking(|job| owners::chown(job, true))),
    #[cfg(unix)]
    ("file.chown", Blocking(|job| owners::chown(job, true))),
    #[cfg(feature = "state")]
    ("file.comment", Blocking(|job| edits::comment_line(job, true))),
    #[cfg(feature = "state")]
    ("file.comment_line", Blocking(|job| edits::comment_line(job, job.arguments.flag("cmnt")?))),
    ("file.contains", Blocking(contents::contains)),
    #[cfg(feature = "state")]
    ("file.contains_regex", Blocking(edits::contains_regex)),
    ("file.copy", Blocking(moves::copy)),
    ("file.delete_backup", Blocking(backups::delete_backup)),
    ("file.directory_exists", Blocking(directory_exists)),
    ("file.diskusage", Blocking(inspect::diskusage)),
    ("file.file_exists", Blocking(file_exists)),
    #[cfg(feature = "state")]
    ("file.find", Blocking(find::find)),
    #[cfg(unix)]
    ("file.get_gid", Blocking(|job| inspect::field(job, "gid"))),
    #[cfg(unix)]
    ("file.get_group", Blocking(|job| inspect::field(job, "group"))),
    ("file.get_hash", Blocking(get_hash)),
    #[cfg(unix)]
    ("file.get_mode", Blocking(|job| inspect::field(job, "mode"))),
    ("file.get_sum", Blocking(contents::get_sum)),
    #[cfg(unix)]
    ("file.get_uid", Blocking(|job| inspect::field(job, "uid"))),
    #[cfg(unix)]
    ("file.get_user", Blocking(|job| inspect::field(job, "user"))),
    #[cfg(unix)]
    (
        "file.gid_to_group",
        Blocking(|job| owners::name_of(job.arguments.get("gid"), os::group_name)),
    ),
    ("file.grep", Blocking(contents::grep)),
    #[cfg(unix)]
    ("file.group_to_gid", Blocking(|job| owners::id_of(job.arguments.get("group"), os::group_id))),
    ("file.is_hardlink", Blocking(inspect::is_hardlink)),
    ("file.is_link", Blocking(inspect::is_link)),
    #[cfg(unix)]
    ("file.lchown", Blocking(|job| owners::chown(job, false))),
    #[cfg(feature = "state")]
    ("file.line", Blocking(edits::line)),
    ("file.link", Blocking(moves::link)),
    ("file.list_backups", Blocking(backups::list_backups)),
    ("file.lstat", Blocking(inspect::lstat)),
    ("file.makedirs", Blocking(moves::makedirs)),
    ("file.mkdir", Blocking(mkdir)),
    ("file.move", Blocking(moves::move_path)),
    ("file.patch", Blocking(contents::patch)),
    ("file.path_exists_glob", Blocking(inspect::path_exists_glob)),
    ("file.prepend", Blocking(contents::prepend)),
    ("file.read", Blocking(read)),
    ("file.readdir", Blocking(inspect::readdir)),
    ("file.readlink", Blocking(inspect::readlink)),
    ("file.remove", Blocking(remove)),
    ("file.remove_backup", Blocking(backups::delete_backup)),
    ("file.rename", Blocking(moves::rename)),
    #[cfg(feature = "state")]
    ("file.replace", Blocking(edits::replace)),
    ("file.restore_backup", Blocking(backups::restore_backup)),
    ("file.rmdir", Blocking(moves::rmdir)),
    #[cfg(feature = "state")]
    ("file.search", Blocking(edits::search)),
    #[cfg(unix)]
    ("file.set_mode", Blocking(owners::set_mode)),
    ("file.stats", Blocking(stats)),
    ("file.symlink", Blocking(moves::symlink)),
    ("file.touch", Blocking(contents::touch)),
    ("file.truncate", Blocking(contents::truncate)),
    #[cfg(unix)]
    ("file.uid_to_user", Blocking(|job| owners::name_of(job.arguments.get("uid"), os::user_name))),
    #[cfg(feature = "state")]
    ("file.uncomment", Blocking(|job| edits::comment_line(job, false))),
    #[cfg(unix)]
    ("file.user_to_uid", Blocking(|job| owners::id_of(job.arguments.get("user"), os::user_id))),
    ("file.write", Blocking(write)),
];

fn name(job: &JobContext) -> String {
    job.arguments.text("path").or(job.arguments.text("dir_path")).unwrap_or_default()
}

fn path(job: &JobContext) -> Result<PathBuf, Error> {
    files::absolute(&name(job))
}

/// The path, which must be a folder's.
fn folder(job: &JobContext) -> Result<PathBuf, Failure> {
    let refusal =
        || Failure::invocation(format!("A valid directory was not specified: {}", name(job)));
    Some(path(job)?).filter(|path| path.is_dir()).ok_or_else(refusal)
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

/// The lines that are given, each with its end, and their number.
fn lines(job: &JobContext) -> (String, usize) {
    let lines = match job.arguments.get("args") {
        Value::Nil => &job.arguments.rest[..],
        Value::List(lines) => lines,
        line => std::slice::from_ref(line),
    };
    (lines.iter().map(|line| text(line) + "\n").collect(), lines.len())
}

fn write(job: &JobContext) -> FunctionResult {
    let (all, count) = lines(job);
    files::write(&path(job)?, all.as_bytes())?;
    ok(format!("Wrote {count} lines to \"{}\"", name(job)))
}

fn remove(job: &JobContext) -> FunctionResult {
    ok(files::remove(&path(job)?)?)
}

fn attributes(job: &JobContext) -> Result<Attributes, Error> {
    let [user, group, mode] = ["user", "group", "mode"].map(|name| job.arguments.get(name));
    Ok(Attributes::new(user, group, false)?.with_mode(Attributes::parse_mode(mode)?))
}

fn mkdir(job: &JobContext) -> FunctionResult {
    files::make_folders(&path(job)?, &attributes(job)?)?;
    ok(true)
}

fn describe(path: &Path, follows: bool) -> Result<Map, Error> {
    if !files::is_taken(path) {
        return Err(format!("Path not found: {}", path.display()).into());
    }
    let follows = follows && path.exists();
    let about = if follows { path.metadata() } else { path.symlink_metadata() }.at(path)?;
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
    Ok(stats)
}

fn stats(job: &JobContext) -> FunctionResult {
    let (path, follows) = (path(job)?, job.arguments.flag("follow_symlinks")?);
    let mut stats = describe(&path, follows)?;
    if let Some(kind) = job.arguments.text("hash_type") {
        stats.insert("sum", hex::encode(hash::of_file(job, &path, &kind)?));
    }
    let target = if follows { real_path(&path)? } else { path };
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
