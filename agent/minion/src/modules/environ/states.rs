//! The state of `environ`.

use skosh_data::value::{Map, Value};

use super::change::{self, Change};
use crate::{
    apply::{Done, State, Verdict},
    job::{arguments::text, environment::normalised},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[("environ.setenv", setenv)];

fn setenv(state: &mut State<'_>) -> Verdict {
    let wanted = match state.get("value") {
        one @ (Value::Str(_) | Value::Bool(false)) => Map(vec![(state.name.into(), one.clone())]),
        Value::Map(several) => several.clone(),
        _ => return Err("Environ value must be string, dict or False".into()),
    };
    let (unsets, clears) = (state.flag("false_unsets"), state.flag("clear_all"));
    let change = Change::new(state.job, &wanted, unsets, clears)?;
    let mut differing = change.new.clone();
    differing.0.retain(|(name, value)| {
        change.old.get(&normalised(&text(name))).unwrap_or(&Value::Nil) != value
    });
    // As in Salt, a dry run reports its changes as a success.
    let comment = match (state.test, differing.is_empty()) {
        (true, true) => "are already set with the correct values",
        (false, true) => "were already set with the correct values",
        (true, false) => "will be changed",
        (false, false) => "were set",
    };
    if state.test {
        state.changes = differing;
    } else {
        // An earlier state may have set the same values, but only for this run.
        let (is_for_minion, permanent) = (state.flag("update_minion"), state.get("permanent"));
        let set = change::apply(state.job, change, is_for_minion, permanent)?;
        state.changes = if differing.is_empty() { differing } else { set };
    }
    Ok(Done(format!("Environ values {comment}")))
}
