//! The functions of `cmd` that look for programs.

use skosh_data::value::Value;

use crate::{
    job::{FunctionResult, JobContext, arguments::text, ok},
    system::files::Text,
};

pub(super) fn which(job: &JobContext) -> FunctionResult {
    ok(job.which(&text(job.arguments.get("cmd")))?)
}

pub(super) fn has_exec(job: &JobContext) -> FunctionResult {
    ok(which(job)?.value != Value::Nil)
}

pub(super) fn which_bin(job: &JobContext) -> FunctionResult {
    let names = job.arguments.get("cmds");
    for name in names.as_list().unwrap_or(std::slice::from_ref(names)) {
        if let Some(path) = job.which(&text(name))? {
            return ok(path);
        }
    }
    ok(Value::Nil)
}

pub(super) fn shells(_: &JobContext) -> FunctionResult {
    let listed = Text::read("/etc/shells".as_ref(), None)?.body;
    let lines = listed.lines().map(str::trim);
    ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect::<Value>())
}
