//! The functions of `system`.

use skosh_data::value::Value;

use crate::{
    job::{
        FunctionResult, JobContext,
        arguments::{integer, invalid},
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[("system.reboot", Blocking(reboot))];

fn reboot(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let delay = ["at_time", "timeout"]
        .map(|name| given.get(name))
        .into_iter()
        .find(|it| **it != Value::Nil);
    let delay = delay.map(|delay| integer(delay).filter(|delay| (0..=100_000).contains(delay)));
    let delay = delay
        .map(|delay| delay.ok_or_else(|| invalid("at_time", "must be a number of minutes")))
        .transpose()?;
    if cfg!(windows) {
        // On Windows, Salt's default delay is five minutes.
        let seconds = delay.unwrap_or(5) * if given.flag("in_seconds")? { 1 } else { 60 };
        job.tool(&["shutdown", "/r", "/f", "/t", &seconds.to_string()])?;
        return ok(true);
    } else if given.flag("in_seconds")? {
        return Err(invalid("in_seconds", "is only for Windows"));
    }
    let minutes = delay.unwrap_or(0);
    ok(match crate::system::files::has_program("shutdown") {
        true if minutes == 0 => job.tool(&["shutdown", "-r", "now"])?,
        true => job.tool(&["shutdown", "-r", &format!("+{minutes}")])?,
        // This is BusyBox's `reboot`, which can only wait in the foreground and so is given no
        // delay.
        false if minutes == 0 => job.tool(&["reboot"])?,
        false => return Err(invalid("at_time", "needs the program shutdown")),
    })
}
