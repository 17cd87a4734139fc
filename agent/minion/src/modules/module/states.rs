//! The states of `module`.

use skosh_api::plan::LowState;
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, StateError, Verdict, Would, each},
    job::{Return, arguments::text},
    modules::{cmd, registry, registry::StateBodies},
};

pub(super) const BODIES: StateBodies =
    &[("module.mod_watch", run), ("module.run", run), ("module.wait", cmd::states::wait)];

/// The functions that the arguments name, as in `service.restart: [{name: ntp}]`.
fn calls(low: &LowState) -> impl Iterator<Item = (&str, &Value)> {
    let named = low.arguments.iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
    named.filter(|(key, _)| key.contains('.'))
}

/// Salt reports the functions of a `module.run` as the `name` of its result.
pub(in crate::modules) fn reported_name(low: &LowState) -> Option<Value> {
    let names: Value = calls(low).map(|(name, _)| name).collect();
    Some(names).filter(|names| low.state == "module" && low.function == "run" && is_truthy(names))
}

/// Calls a function, and returns whether it succeeded and its value.
fn call(
    state: &State<'_>,
    fun: &str,
    positional: Vec<Value>,
    mut named: Map,
) -> Result<(bool, Value), StateError> {
    // A nested state run would otherwise wait for this run, which is waiting for it.
    if fun.starts_with("state.") {
        named.insert("concurrent", true);
    }
    let Return { value, retcode } = state.call(fun, positional, named)?;
    // As in Salt, a command that returns only its output counts as a success whatever its code.
    let has_failed = value == Value::Bool(false)
        || retcode != 0 && !fun.starts_with("cmd.")
        || value.get("retcode").is_some_and(is_truthy);
    Ok((!has_failed, value))
}

fn run(state: &mut State<'_>) -> Verdict {
    let calls: Vec<_> = calls(state.low).collect();
    if calls.is_empty() {
        return run_named(state);
    }
    // What follows a colon only tells two calls of one function apart.
    let names: Vec<_> = calls.iter().filter_map(|(key, _)| key.split(':').next()).collect();
    if let Some(missing) = names.iter().find(|name| !registry::exists(&state.job.settings, name)) {
        return Err(format!("Unavailable function: {missing}.").into());
    } else if state.test {
        let plural = if names.len() > 1 { "s" } else { "" };
        return Ok(Would(format!("Function{plural} {} to be executed.", names.join(", "))));
    }
    let (mut failures, mut successes, mut is_refused) = (Vec::new(), Vec::new(), false);
    for ((key, arguments), fun) in calls.into_iter().zip(names) {
        let (mut positional, mut named) = (Vec::new(), Map::new());
        for argument in each(arguments) {
            match argument {
                Value::Map(map) => named.0.extend_from_slice(&map.0),
                other => positional.push(other.clone()),
            }
        }
        let comment = |value: &Value, default: &str| match value {
            Value::Map(map) => map.get("comment").map_or(default.into(), text),
            other => text(other),
        };
        match call(state, fun, positional, named) {
            Ok((true, value)) => {
                successes.push(format!("{key}: {}", comment(&value, "Success")));
                state.change(key, value);
            }
            Ok((_, Value::Bool(false))) => failures.push(format!("'{key}': False")),
            Ok((_, value)) => {
                failures
                    .push(format!("'{key}' failed: {}", comment(&value, "(error message N/A)")));
            }
            Err(problem) => {
                is_refused |= matches!(problem, StateError::Unsupported(_));
                failures.push(format!("'{key}' failed: {problem}"));
            }
        }
    }
    let has_failed = !failures.is_empty();
    failures.append(&mut successes);
    match failures.join(", ") {
        comment if is_refused => Err(StateError::Unsupported(comment)),
        comment if has_failed => Err(comment.into()),
        comment => Ok(Done(comment)),
    }
}

/// Runs the older form, in which `name` is the function and `m_name` is the function's own `name`.
fn run_named(state: &mut State<'_>) -> Verdict {
    let fun = state.name;
    if !registry::exists(&state.job.settings, fun) {
        return Err(format!("Module function {fun} is not available").into());
    } else if state.test {
        return Ok(Would(format!("Module function {fun} is set to execute")));
    }
    let (mut positional, mut named) = (Vec::new(), Map::new());
    for (key, value) in state.own_arguments().0 {
        match (text(&key).as_str(), value) {
            ("args" | "m_names", Value::List(items)) if fun != "cmd.script" => positional = items,
            ("kwargs", Value::Map(more)) => named.0.extend(more.0),
            (key, value) => named.insert(key.strip_prefix("m_").unwrap_or(key), value),
        }
    }
    let (succeeded, value) = call(state, fun, positional, named).map_err(|problem| {
        problem.reworded(format!("Module function {fun} threw an exception. Exception: {problem}"))
    })?;
    state.change("ret", value);
    let comment = format!("Module function {fun} executed");
    if succeeded { Ok(Done(comment)) } else { Err(comment.into()) }
}
