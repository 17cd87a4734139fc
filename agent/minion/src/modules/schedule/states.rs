//! The states of `schedule`. As in Salt, a dry run of one is a success even if it would change.

use skosh_data::value::{Map, Value};

use super::{edit::OPTIONS, file::Editor};
use crate::{
    apply::{Done, State, StateError, Verdict},
    job::arguments::text,
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("schedule.absent", absent),
    ("schedule.disabled", |state| switch(state, "schedule.disable_job", "Disabled")),
    ("schedule.enabled", |state| switch(state, "schedule.enable_job", "Enabled")),
    ("schedule.present", present),
];

fn exists(state: &State<'_>) -> Result<bool, StateError> {
    Ok(Editor::open(state.job)?.entry(state.name).is_some())
}

/// Calls a function for the entry. `done` replaces its comment if it has changed something.
fn change(state: &mut State<'_>, function: &str, mut arguments: Map, done: String) -> Verdict {
    arguments.insert("test", state.test);
    arguments.insert("persist", state.allows("persist"));
    let report = state.call(function, vec![state.name.into()], arguments)?;
    let comment = report.value.get("comment").map(text).unwrap_or_default();
    if report.retcode != 0 {
        return Err(comment.into());
    }
    state.changes =
        report.value.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
    if state.test || state.changes.is_empty() {
        return Ok(Done(comment));
    }
    let warning = comment.rsplit_once(" schedule. ").map(|(_, warning)| warning.into());
    state.warnings.extend::<Option<Value>>(warning);
    Ok(Done(done))
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, options) = (state.name, state.pick(OPTIONS));
    state.required("function")?;
    if exists(state)? {
        let done = format!("Modifying job {name} in schedule");
        return change(state, "schedule.modify", options, done);
    }
    let done =
        change(state, "schedule.add", options, format!("Adding new job {name} to schedule"))?;
    state.change(name, "added");
    Ok(done)
}

fn change_existing(state: &mut State<'_>, function: &str, verb: &str) -> Verdict {
    let name = state.name;
    match exists(state)? {
        true => change(state, function, Map::new(), format!("{verb} job {name} from schedule")),
        false => Ok(Done(format!("Job {name} not present in schedule"))),
    }
}

fn absent(state: &mut State<'_>) -> Verdict {
    change_existing(state, "schedule.delete", "Removed")
}

/// The function reports a change each time, so as in Salt the state reports none.
fn switch(state: &mut State<'_>, function: &str, verb: &str) -> Verdict {
    let verdict = change_existing(state, function, verb);
    state.changes.0.clear();
    verdict
}
