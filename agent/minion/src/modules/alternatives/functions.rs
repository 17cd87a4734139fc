//! The functions of `alternatives`.

use skosh_data::value::Value;

use super::group::{Group, valid_path};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::Result,
};

pub(super) const BODIES: FunctionBodies = &[
    ("alternatives.auto", Blocking(|job| run(job, "--auto"))),
    (
        "alternatives.check_exists",
        Blocking(|job| ask(job, |job, it| Ok(it.has(&text(job, "path"))?.into()))),
    ),
    ("alternatives.check_installed", Blocking(|job| ask(job, is_current))),
    ("alternatives.display", Blocking(|job| run(job, "--display"))),
    ("alternatives.install", Blocking(|job| ask(job, install))),
    ("alternatives.remove", Blocking(|job| run(job, "--remove"))),
    ("alternatives.set", Blocking(|job| run(job, "--set"))),
    ("alternatives.show_current", Blocking(|job| ask(job, |_, it| Ok(or_false(it.current()))))),
    ("alternatives.show_link", Blocking(|job| ask(job, |_, it| Ok(or_false(it.link()))))),
];

fn text(job: &JobContext, argument: &str) -> String {
    job.arguments.text(argument).unwrap_or_default()
}

fn or_false(path: Option<String>) -> Value {
    path.map_or(false.into(), Value::from)
}

fn ask(job: &JobContext, work: fn(&JobContext, &Group<'_>) -> Result<Value>) -> FunctionResult {
    ok(work(job, &Group::new(job, &text(job, "name"))?)?)
}

fn run(job: &JobContext, option: &str) -> FunctionResult {
    let path = job.arguments.text("path").map(valid_path).transpose()?;
    ok(Group::new(job, &text(job, "name"))?.run(option, path.as_deref())?)
}

fn is_current(job: &JobContext, group: &Group<'_>) -> Result<Value> {
    Ok((group.current() == Some(text(job, "path"))).into())
}

fn install(job: &JobContext, group: &Group<'_>) -> Result<Value> {
    let (link, path) = (valid_path(text(job, "link"))?, valid_path(text(job, "path"))?);
    Ok(group.install(&link, &path, &text(job, "priority"))?.into())
}
