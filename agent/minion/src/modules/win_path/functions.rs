//! The functions of `win_path`.

use skosh_data::value::Value;

use super::folders::{self, Folders};
use crate::{
    job::{
        Failure, FunctionResult, JobContext,
        arguments::{integer, invalid},
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    ("win_path.add", Blocking(add)),
    (
        "win_path.exists",
        Blocking(|job| ok(Folders::of_machine()?.position(&folder(job)?).is_some())),
    ),
    ("win_path.get_path", Blocking(get_path)),
    ("win_path.remove", Blocking(remove)),
];

fn folder(job: &JobContext) -> Result<String, Failure> {
    folders::named(&job.arguments.text("path").unwrap_or_default())
}

pub(super) fn index(given: &Value) -> Result<Option<i64>, Failure> {
    match given {
        Value::Nil => Ok(None),
        _ => integer(given).map(Some).ok_or_else(|| invalid("index", "must be a whole number")),
    }
}

fn get_path(_: &JobContext) -> FunctionResult {
    ok(Folders::of_machine()?.0.iter().map(|it| folders::normalised(it)).collect::<Value>())
}

fn add(job: &JobContext) -> FunctionResult {
    let (folder, index) = (folder(job)?, index(job.arguments.get("index"))?);
    folders::edit(job, &|path| path.add(&folder, index))?;
    ok(true)
}

fn remove(job: &JobContext) -> FunctionResult {
    let folder = folder(job)?;
    folders::edit(job, &|path| path.remove(&folder))?;
    ok(true)
}
