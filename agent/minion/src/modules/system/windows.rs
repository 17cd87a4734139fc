//! What the functions of `system` do on Windows.

use skosh_data::{map, text::quoted, value::Map};
use skosh_os::computer;

use crate::job::{FunctionResult, JobContext, ok};

/// Salt's default delay, in minutes or seconds.
const DELAY: i64 = 5;

pub(super) fn stop(job: &JobContext, reboots: bool, delay: Option<i64>) -> FunctionResult {
    let given = &job.arguments;
    let seconds =
        (delay.unwrap_or(DELAY) * if given.flag("in_seconds")? { 1 } else { 60 }).to_string();
    if given.flag("only_on_pending_reboot")? && !computer::is_reboot_pending() {
        return ok(false);
    }
    let mut words = vec!["shutdown", if reboots { "/r" } else { "/s" }, "/f", "/t", &seconds];
    let message = given.text("message");
    words.extend(message.iter().flat_map(|message| ["/c", message]));
    job.tool(&words)?;
    ok(true)
}

pub(super) fn set_computer_name(name: &str) -> FunctionResult {
    computer::set_name(name)
        .map_err(|error| format!("Unable to set computer name to {}: {error}", quoted(name)))?;
    let mut names = Map::new();
    names.insert("Current", skosh_os::host_name());
    if let Some(pending) = computer::pending_name() {
        names.insert("Pending", pending);
    }
    ok(map! { "Computer Name" => names })
}

pub(super) fn set_computer_desc(job: &JobContext) -> FunctionResult {
    set_description(&job.arguments.text("desc").unwrap_or_default())
}

pub(super) fn set_description(text: &str) -> FunctionResult {
    computer::set_description(text).map_err(|error| {
        format!("Unable to set computer description to {}: {error}", quoted(text))
    })?;
    ok(map! { "Computer Description" => computer::description() })
}
