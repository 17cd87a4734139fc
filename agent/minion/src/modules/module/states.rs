//! The states of `module`.

use skosh_api::{
    bind::Kind,
    catalogue::{CATALOGUE, Function},
    plan::LowState,
};
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, StateError, Verdict, Would, each},
    job::{Failure, Return, arguments::text},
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
) -> Result<(bool, Value), Failure> {
    // A nested state run would otherwise wait for this run, which is waiting for it.
    if fun.starts_with("state.") {
        named.insert("concurrent", true);
    }
    if state.flag("runas") && named.get("runas").is_none_or(|own| *own == Value::Nil) {
        if !fun.starts_with("cmd.") {
            let problem = format!("The argument 'runas' is not supported by Skosh for {fun}");
            return Err(Failure::invocation(problem).unsupported());
        }
        named.insert("runas", state.get("runas").clone());
    }
    let Return { value, retcode } = state.job.call(fun, positional, named)?;
    // As in Salt, a command that returns only its output counts as a success whatever its code.
    let has_failed = match &value {
        Value::Bool(false) => true,
        Value::Map(map) if CATALOGUE.function(fun).is_some() => tells_of_failure(map),
        Value::Map(map) => tells_of_failure(map) || retcode != 0,
        _ => retcode != 0 && !fun.starts_with("cmd."),
    };
    Ok((!has_failed, value))
}

fn tells_of_failure(returned: &Map) -> bool {
    returned.iter().any(|(key, value)| match (key.as_str(), value) {
        (Some("result"), Value::Bool(false)) => true,
        (Some("retcode"), code) => ![0.into(), false.into()].contains(code),
        (_, Value::Map(inner)) => tells_of_failure(inner),
        _ => false,
    })
}

fn run(state: &mut State<'_>) -> Verdict {
    let exists = |name: &str| registry::exists(&state.job.settings, name);
    let calls: Vec<_> = calls(state.low).collect();
    let has_plain_argument = own_arguments(state).len() > calls.len();
    if calls.is_empty() || has_plain_argument && exists(state.name) {
        return run_named(state);
    }
    // What follows a colon only tells two calls of one function apart.
    let names: Vec<_> = calls.iter().filter_map(|(key, _)| key.split(':').next()).collect();
    let (known, missing): (Vec<&str>, _) = names.iter().partition(|name| exists(name));
    let listed = |names: &[&str]| {
        if names.len() > 1 { ("s", names.join(", ")) } else { ("", names.concat()) }
    };
    if !missing.is_empty() {
        let (plural, missing) = listed(&missing);
        return Err(format!("Unavailable function{plural}: {missing}.").into());
    } else if state.test {
        let (plural, known) = listed(&known);
        return Ok(Would(format!("Function{plural} {known} to be executed.")));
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
            // Salt goes on to the next function only after a mistake in the arguments.
            Err(problem) if problem.is_of_execution() => {
                state.changes = Map::new();
                failures.push(format!("'{key}' failed: {problem}"));
                break;
            }
            Err(problem) => {
                is_refused |= problem.is_unsupported();
                failures.push(format!("'{key}' failed: {}", problem.sentence(fun)));
            }
        }
    }
    let has_failed = !failures.is_empty();
    failures.append(&mut successes);
    match failures.join(", ") {
        comment if is_refused => Err(StateError::unsupported(comment)),
        comment if has_failed => Err(comment.into()),
        comment => Ok(Done(comment)),
    }
}

/// Salt keeps `runas` for the run, and gives it to commands in another way.
fn own_arguments(state: &State<'_>) -> Map {
    let mut arguments = state.own_arguments();
    arguments.remove("runas");
    arguments
}

/// Runs the older form, in which `name` is the function and `m_name` is the function's own `name`.
fn run_named(state: &mut State<'_>) -> Verdict {
    let fun = state.name;
    if !registry::exists(&state.job.settings, fun) {
        return Err(format!("Module function {fun} is not available").into());
    } else if state.test {
        return Ok(Would(format!("Module function {fun} is set to execute")));
    }
    let entry = CATALOGUE.function(fun);
    let (mut positional, mut named) = (Vec::new(), Map::new());
    for (key, value) in own_arguments(state).0 {
        let key = text(&key);
        match (key.strip_prefix("m_").unwrap_or(&key), value) {
            ("args" | "names", Value::List(items)) if fun != "cmd.script" => positional = items,
            ("kwargs", Value::Map(more)) => named.0.extend(more.0),
            (key, _) if entry.is_some_and(|entry| is_dropped(&entry, key)) => {
                let warning = format!("{fun} takes '{key}' only within 'kwargs': it was ignored");
                state.warnings.push(warning.into());
            }
            (key, value) => named.insert(key, value),
        }
    }
    let (succeeded, value) = call(state, fun, positional, named).map_err(|failure| {
        let problem = StateError::of_call(fun, failure);
        problem.reworded(format!("Module function {fun} threw an exception. Exception: {problem}"))
    })?;
    state.change("ret", value);
    let comment = format!("Module function {fun} executed");
    if succeeded { Ok(Done(comment)) } else { Err(comment.into()) }
}

/// The older form passes on only what the signature names. A function that takes nothing else
/// refuses the rest itself, by name.
fn is_dropped(function: &Function, argument: &str) -> bool {
    function.parameters().any(|parameter| parameter.kind == Kind::Extra)
        && function.parameters().all(|parameter| parameter.name != argument)
}
