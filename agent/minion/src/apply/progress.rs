//! Shows each state to the job's watcher as it ends.

use skosh_api::plan::LowState;
use skosh_data::value::Value;

use super::{result::StateResult, runner::is_on};
use crate::job::{Invocation, JobContext, arguments::text};

/// The most characters of a comment that are shown ahead of the result.
const SHOWN_COMMENT: usize = 200;

pub(super) fn show(job: &JobContext, low: &LowState, result: &StateResult) {
    if !job.is_watched {
        return;
    }
    let verdict = match result.result {
        Some(false) => "Failed",
        None => "Differs",
        Some(true) if result.changes.is_empty() => "Clean",
        Some(true) => "Changed",
    };
    let mut line = format!("{verdict:7} {} {}", low.full_name(), low.id);
    if result.has_failed() && !is_on(low, "no_log") {
        line += &format!(": {:.SHOWN_COMMENT$}", result.comment);
    }
    line = line.replace('\n', " ") + &format!(" ({} ms)\n", result.spent.as_millis());
    let show = |invocation: &Invocation<'_>, line| {
        invocation.job.show(&text(&line));
        Value::Nil
    };
    // A job that has been ended finds that out at its next step.
    drop(job.on_agent_thread(show, line.into()));
}
