//! The functions of `kmod`.

use skosh_data::{map, value::Value};

use super::kernel::{self, canonical};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::Result,
};

pub(super) const BODIES: FunctionBodies = &[
    ("kmod.available", Blocking(|_| names(kernel::available()))),
    ("kmod.check_available", Blocking(|job| is_among(job, kernel::available()))),
    ("kmod.is_loaded", Blocking(|job| is_among(job, kernel::loaded(job)))),
    (
        "kmod.load",
        Blocking(|job| names(kernel::load(job, &given(job), job.arguments.flag("persist")?))),
    ),
    ("kmod.lsmod", Blocking(lsmod)),
    ("kmod.mod_list", Blocking(mod_list)),
    ("kmod.remove", Blocking(remove)),
];

fn given(job: &JobContext) -> String {
    job.arguments.text("mod").unwrap_or_default()
}

fn names(modules: Result<Vec<String>>) -> FunctionResult {
    ok(Value::from_iter(modules?))
}

fn is_among(job: &JobContext, modules: Result<Vec<String>>) -> FunctionResult {
    ok(modules?.contains(&canonical(&given(job))))
}

fn mod_list(job: &JobContext) -> FunctionResult {
    names(if job.arguments.flag("only_persist")? {
        kernel::persistent()
    } else {
        kernel::loaded(job)
    })
}

fn remove(job: &JobContext) -> FunctionResult {
    let (persists, comments) = (job.arguments.flag("persist")?, job.arguments.flag("comment")?);
    names(kernel::remove(job, &given(job), persists, comments))
}

fn lsmod(job: &JobContext) -> FunctionResult {
    ok(Value::from_iter(kernel::table(job)?.iter().map(|row| {
        let users = Value::from_iter(row.get(3).map_or("", String::as_str).split_terminator(','));
        map! { "size" => &*row[1], "module" => &*row[0], "depcount" => &*row[2], "deps" => users }
    })))
}
