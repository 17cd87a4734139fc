//! The functions that tell what the master has, without copying it.

use skosh_data::{map, value::Value};

use super::{find, list, read_text};
use crate::{
    job::{Failure, FunctionResult, JobContext, ok},
    system::files::{Content, mode_text},
};

/// What `pick` makes of each path on the master, in order and without repeats.
fn listed(job: &JobContext, pick: fn(&str, &mut Vec<String>)) -> FunctionResult {
    let (prefix, mut found) = (job.arguments.text("prefix").unwrap_or_default(), Vec::new());
    list(job, "salt://".into())?.iter().for_each(|it| pick(it, &mut found));
    found.retain(|path| path.starts_with(prefix.trim_matches('/')));
    found.sort_unstable();
    found.dedup();
    ok(Value::from_iter(found))
}

pub(super) fn list_master(job: &JobContext) -> FunctionResult {
    listed(job, |path, found| found.extend((!path.ends_with('/')).then(|| path.into())))
}

pub(super) fn list_master_dirs(job: &JobContext) -> FunctionResult {
    listed(job, |path, found| {
        found.extend(path.match_indices('/').map(|(end, _)| path[..end].into()))
    })
}

pub(super) fn list_states(job: &JobContext) -> FunctionResult {
    listed(job, |path, found| {
        let name = path.strip_suffix("/init.sls").or(path.strip_suffix(".sls"));
        found.extend(name.map(|name| name.replace('/', ".")));
    })
}

pub(super) fn get_file_str(job: &JobContext) -> FunctionResult {
    ok(read_text(job)?.map_or(Value::Bool(false), Value::Str))
}

fn content(job: &JobContext) -> Result<Option<Content>, Failure> {
    Ok(find(job, &job.arguments.text("path").unwrap_or_default())?)
}

pub(super) fn hash_file(job: &JobContext) -> FunctionResult {
    let Some(content) = content(job)? else { return ok("") };
    ok(map! { "hsum" => hex::encode(content.sha256(job)?), "hash_type" => "sha256" })
}

pub(super) fn stat_file(job: &JobContext) -> FunctionResult {
    const REGULAR_FILE: u32 = 0o100_000;
    let mode = content(job)?.and_then(|content| content.mode());
    match job.arguments.flag("octal")? {
        true => ok(mode.map(mode_text)),
        false => ok(mode.map(|mode| mode | REGULAR_FILE)),
    }
}
