//! `agent.configure`: checks a change of settings, and leaves it for the agent to try.

use skosh_data::{
    map,
    value::{Map, Value},
};
use skosh_host::settings::Configured;

use super::unchanged;
use crate::job::{Change, FunctionResult, Invocation, Route, arguments, arguments::invalid};

pub(super) fn configure(invocation: &Invocation<'_>) -> FunctionResult {
    let shared = invocation.shared;
    let mut changes = Map::new();
    for name in ["master", "master_finger", "id", "master_alive_interval"] {
        if let Some(value) = given(invocation, name)? {
            changes.insert(name, value);
        }
    }
    if changes.is_empty() {
        return Err(unchanged("give master, master_finger, id or master_alive_interval"));
    }
    let Some(daemon) = shared.daemon() else {
        let why = "only the running minion can do this; send the job from the master";
        return Err(unchanged(why));
    };
    if daemon.is_reconfiguring() {
        return Err(unchanged("another change is under way"));
    }

    let mut settings = (*shared.settings()).clone();
    let dir = settings.config_dir.clone();
    let file = Configured(&dir);
    let check = |changes: &Map| {
        // The new file was never written, so its name and line number would only mislead.
        let explain = |error: skosh_host::settings::Error| match error.file == file.path() {
            true => unchanged(error.message),
            false => unchanged(error.to_string()),
        };
        file.with(changes).map_err(explain)
    };
    let (text, next) = check(&changes)?;
    let timeout = match given(invocation, "trial_timeout")? {
        Some(value) => check(&Map(vec![("trial_timeout".into(), value)]))?.1.trial_timeout,
        None => settings.trial_timeout,
    };
    let before = Route::of(&settings);
    let names: Vec<_> = changes.iter().filter_map(|(name, _)| name.as_str()).collect();
    // Only the given settings are copied, since the files may hold edits that the agent has not
    // been told to read.
    for name in &names {
        match *name {
            "master" => settings.masters.clone_from(&next.masters),
            "master_finger" => settings.master_fingers.clone_from(&next.master_fingers),
            "id" => settings.id.clone_from(&next.id),
            _ => settings.alive_interval = next.alive_interval,
        }
    }
    let (route, names) = (Route::of(&settings), names.join(", "));
    if route == before {
        return Ok(
            map! { "result" => true, "comment" => "Already set.", "changes" => map! {} }.into()
        );
    }
    file.begin_trial(&text)
        .map_err(|error| unchanged(format!("cannot write in {}: {error}", dir.display())))?;
    let (jid, master) = (invocation.job.jid.clone(), invocation.job.master);
    daemon.propose(Change { route, names, timeout, jid, master });
    let comment = format!(
        "On trial: undone unless a master accepts the minion within {} seconds.",
        timeout.as_secs()
    );
    Ok(map! { "result" => true, "comment" => comment, "changes" => changes }.into())
}

/// An argument as the text that a settings file would hold.
fn given(invocation: &Invocation<'_>, name: &str) -> Result<Option<Value>, crate::job::Failure> {
    let word = |value: &Value| match value {
        Value::Str(_) | Value::Bytes(_) | Value::Int(_) => {
            Some(arguments::text(value)).filter(|text| !text.trim().is_empty()).map(Value::from)
        }
        _ => None,
    };
    let value = match invocation.arguments.get(name) {
        Value::Nil => return Ok(None),
        Value::List(items) if !items.is_empty() => {
            items.iter().map(word).collect::<Option<_>>().map(Value::List)
        }
        other => word(other),
    };
    value.map(Some).ok_or_else(|| invalid(name, "must be text or a whole number, and not empty"))
}
