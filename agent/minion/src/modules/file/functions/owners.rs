//! The functions for owners and modes, which only Unix has.

use skosh_data::value::Value;
use skosh_os::files as os;

use super::{describe, name, path};
use crate::{
    job::{FunctionResult, JobContext, arguments::integer, ok},
    system::files::{self, At, Attributes},
};

/// As in Salt, a fault is told in the return, and is no error.
pub(super) fn chown(job: &JobContext, follows: bool) -> FunctionResult {
    let (path, mut faults) = (path(job)?, String::new());
    let (user, group) = (job.arguments.get("user"), job.arguments.get("group"));
    let uid = Attributes::new(user, &Value::Nil, false).map(|owner| owner.uid);
    let gid = Attributes::new(&Value::Nil, group, false).map(|owner| owner.gid);
    for (is_fault, fault) in [
        (uid.is_err(), "User does not exist\n"),
        (gid.is_err(), "Group does not exist\n"),
        (!files::is_taken(&path), "File not found"),
    ] {
        faults.extend(is_fault.then_some(fault));
    }
    let (Ok(uid), Ok(gid), "") = (uid, gid, &*faults) else { return ok(faults) };
    let path = if follows { path.canonicalize().unwrap_or(path) } else { path };
    os::set_owner(&path, uid, gid).at(&path)?;
    ok(Value::Nil)
}

pub(super) fn set_mode(job: &JobContext) -> FunctionResult {
    let (path, mode) = (path(job)?, Attributes::parse_mode(job.arguments.get("mode"))?);
    if !path.exists() {
        return Err(format!("{}: File not found", name(job)).into());
    }
    os::set_mode(&path, mode.ok_or("The argument 'mode' must be given")?).at(&path)?;
    ok(describe(&path, true)?.remove("mode"))
}

/// The number of a user or group, or empty text if there is no such one.
pub(super) fn id_of(name: &Value, look_up: fn(&str) -> Option<u32>) -> FunctionResult {
    let id = name.as_int().or_else(|| look_up(name.as_str()?).map(i64::from));
    ok(id.map_or(Value::from(""), Value::Int))
}

/// The name of a user or group, or its number if it has none.
pub(super) fn name_of(id: &Value, look_up: fn(u32) -> String) -> FunctionResult {
    let name = integer(id).and_then(|id| id.try_into().ok()).map(look_up).unwrap_or_default();
    ok(name.parse().map_or(Value::Str(name), Value::Int))
}
