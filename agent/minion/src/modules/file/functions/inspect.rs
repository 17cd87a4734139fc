//! The functions that say what is at a path.

use skosh_data::value::{Map, Value};
use skosh_os::{
    files as os,
    folder::{Folder, Kind},
};

use super::{folder, name, path, real_path};
use crate::{
    job::{Failure, FunctionResult, JobContext, ok},
    modules::file::paths,
    system::files::{self, At, Walk, shown},
};

/// One field of `file.stats`.
#[cfg(unix)]
pub(super) fn field(job: &JobContext, key: &str) -> FunctionResult {
    ok(super::describe(&path(job)?, job.arguments.flag("follow_symlinks")?)?.remove(key))
}

pub(super) fn is_link(job: &JobContext) -> FunctionResult {
    ok(files::expand(&name(job)).is_symlink())
}

pub(super) fn is_hardlink(job: &JobContext) -> FunctionResult {
    ok(os::identity(&path(job)?).is_ok_and(|identity| identity.names > 1))
}

pub(super) fn path_exists_glob(job: &JobContext) -> FunctionResult {
    ok(!paths::glob(&path(job)?)?.is_empty())
}

pub(super) fn readlink(job: &JobContext) -> FunctionResult {
    let refusal = |why| Failure::invocation(format!("{why}: {}", name(job)));
    let path = files::absolute(&paths::with_variables(&name(job)));
    let path = path.map_err(|_| refusal("Path to link must be absolute"))?;
    let target = path.read_link().map_err(|_| refusal("A valid link was not specified"))?;
    let target = if job.arguments.flag("canonicalize")? { real_path(&path)? } else { target };
    ok(shown(&target).trim_start_matches(r"\\?\"))
}

pub(super) fn readdir(job: &JobContext) -> FunctionResult {
    let (path, mut names) = (folder(job)?, vec![Value::from("."), "..".into()]);
    for (name, _) in Walk::new(&path).list(&Folder::open(&path).at(&path)?, 0)? {
        names.push(shown(name.as_ref()).into());
    }
    ok(names)
}

pub(super) fn lstat(job: &JobContext) -> FunctionResult {
    let (path, mut fields) = (path(job)?, Map::new());
    if let (Ok(about), Ok(identity)) = (path.symlink_metadata(), os::identity(&path)) {
        let ([read, changed, renewed], (uid, gid)) = (os::times(&about), os::owner(&about));
        for (name, time) in [("st_atime", read), ("st_ctime", renewed), ("st_mtime", changed)] {
            fields.insert(name, time);
        }
        let (mode, size) = (os::whole_mode(&about).into(), about.len() as i64);
        let ids = [("st_gid", gid.into()), ("st_uid", uid.into())];
        let others = [("st_mode", mode), ("st_nlink", identity.names as i64), ("st_size", size)];
        for (name, number) in ids.into_iter().chain(others) {
            fields.insert(name, number);
        }
    }
    ok(fields)
}

pub(super) fn access(job: &JobContext) -> FunctionResult {
    let mode = job.arguments.text("mode").unwrap_or_default();
    let bits = match &*mode {
        "f" | "0" => 0,
        "x" | "1" => 1,
        "w" | "2" => 2,
        "r" | "4" => 4,
        _ => return Err(Failure::invocation("Invalid mode specified.".into())),
    };
    ok(os::may_access(&path(job)?, bits))
}

/// A file with several names counts once. A link counts as the file that it leads to.
pub(super) fn diskusage(job: &JobContext) -> FunctionResult {
    let path = path(job)?;
    let Ok(root) = Folder::open(&path) else {
        return ok(path.metadata().map_or(0, |about| about.len() as i64));
    };
    let (mut total, mut seen) = (0, Vec::new());
    Walk::new(&path).visit(&root, usize::MAX, &mut |entry, status| {
        let real = match status.kind {
            Kind::Folder => return Ok(()),
            Kind::Link => entry.path().canonicalize().unwrap_or_default(),
            _ => entry.path(),
        };
        if let (Ok(about), Ok(identity)) = (real.metadata(), os::identity(&real))
            && let (Err(index), false) = (seen.binary_search(&identity.file), about.is_dir())
        {
            seen.insert(index, identity.file);
            total += about.len() as i64;
        }
        Ok(job.check_running()?)
    })?;
    ok(total)
}
