//! The states of `beacon`. As in Salt, only a modified beacon counts as a change.

use skosh_data::value::{Map, Value};

use crate::{
    apply::{Done, State, StateError, Verdict},
    job::arguments::text,
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("beacon.absent", absent),
    ("beacon.disabled", disabled),
    ("beacon.enabled", enabled),
    ("beacon.present", present),
];

fn exists(state: &State<'_>) -> Result<bool, StateError> {
    Ok(state.call("beacons.list", vec![false.into()], Map::new())?.value.get(state.name).is_some())
}

/// Calls a function for the beacon. `done` replaces its comment if it has done something.
fn change(
    state: &mut State<'_>,
    function: &str,
    options: Option<Value>,
    done: [&str; 2],
) -> Result<String, StateError> {
    let arguments = [state.name.into()].into_iter().chain(options).collect();
    let report = state.call(function, arguments, Map(vec![("test".into(), state.test.into())]))?;
    let comment = report.value.get("comment").map(text).unwrap_or_default();
    if report.retcode != 0 {
        return Err(comment.into());
    }
    state.changes =
        report.value.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
    if state.test || function == "beacons.modify" && state.changes.is_empty() {
        return Ok(comment);
    }
    let has_agent =
        state.job.on_agent_thread(|it, _| it.shared.daemon().is_some().into(), Value::Nil)?;
    if has_agent == false.into() {
        state
            .warnings
            .push("A running agent takes this up only once it is saved and reloaded.".into());
    }
    Ok(done.join(state.name))
}

fn saved(state: &State<'_>, comment: String) -> Verdict {
    if !state.flag("save") {
        return Ok(Done(comment));
    } else if !state.test {
        state.call("beacons.save", Vec::new(), Map::new())?;
    }
    let tense = if state.test { "would be " } else { "" };
    Ok(Done(format!("{comment}\nBeacon {} {tense}saved", state.name)))
}

fn present(state: &mut State<'_>) -> Verdict {
    let mut options = state.own_arguments();
    options.remove("save");
    let options = Some(options.0.into_iter().map(|pair| Map(vec![pair])).collect());
    let comment = match exists(state)? {
        true => change(state, "beacons.modify", options, ["Modifying ", " in beacons"])?,
        false => change(state, "beacons.add", options, ["Adding ", " to beacons"])?,
    };
    saved(state, comment)
}

/// Each comment is the text before the beacon's name, and that after it.
fn change_existing(
    state: &mut State<'_>,
    function: &str,
    [done, missing]: [[&str; 2]; 2],
) -> Result<String, StateError> {
    if exists(state)? { change(state, function, None, done) } else { Ok(missing.join(state.name)) }
}

fn absent(state: &mut State<'_>) -> Verdict {
    let comments = [["Removed ", " from beacons"], ["", " not configured in beacons"]];
    let comment = change_existing(state, "beacons.delete", comments)?;
    saved(state, comment)
}

fn enabled(state: &mut State<'_>) -> Verdict {
    let comments = [["Enabled ", " from beacons"], ["", " not a configured beacon"]];
    change_existing(state, "beacons.enable_beacon", comments).map(Done)
}

fn disabled(state: &mut State<'_>) -> Verdict {
    let comments = [["Disabled beacon ", "."], ["Job ", " is not configured."]];
    change_existing(state, "beacons.disable_beacon", comments).map(Done)
}
