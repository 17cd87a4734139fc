//! `module.run`, and the states that programs in `modules.d` provide.

use skosh_api::plan::{ArgumentSupport, LowState, SUPPORT};
use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::{
        Return,
        arguments::{is_true, text},
    },
    modules,
    modules::custom::functions as custom,
    system::Error,
};

/// The functions that the arguments name, as in `service.restart: [{name: ntp}]`.
fn calls(chunk: &LowState) -> impl Iterator<Item = (&str, &Value)> {
    let named = chunk.arguments.iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
    named.filter(|(key, _)| key.contains('.'))
}

/// Salt gives those functions as the name of the result.
pub(crate) fn reported_name(chunk: &LowState) -> Option<Value> {
    let names: Value = calls(chunk).map(|(name, _)| name).collect();
    Some(names).filter(|names| chunk.state == "module" && chunk.function == "run" && is_true(names))
}

/// The arguments that are not the runner's own.
fn own_arguments(state: &State<'_>) -> Map {
    let is_own = |key: &Value| {
        let key = text(key);
        ["cwd", "env", "shell", "timeout", "prepend_path", "success_retcodes", "runas", "umask"]
            .contains(&&*key)
            || SUPPORT.argument(&SUPPORT.common, &key) == ArgumentSupport::Unknown
    };
    Map(state.chunk.arguments.iter().filter(|(key, _)| is_own(key)).cloned().collect())
}

/// Whether it succeeded, and what it returned.
fn call(
    state: &State<'_>,
    fun: &str,
    positional: Vec<Value>,
    mut named: Map,
) -> Result<(bool, Value), Error> {
    // This run is the one that it would wait for.
    if fun.starts_with("state.") {
        named.insert("concurrent", true);
    }
    let answer = state.work.call(fun, positional, named);
    let Return { value, retcode } = answer.map_err(|failure| failure.sentence(fun))?;
    // As in Salt, a command that returns only its output counts as a success whatever its code.
    let has_failed = value == Value::Bool(false)
        || retcode != 0 && !fun.starts_with("cmd.")
        || value.get("retcode").is_some_and(is_true);
    Ok((!has_failed, value))
}

pub(crate) fn run(state: &mut State<'_>) -> Verdict {
    let calls: Vec<_> = calls(state.chunk).collect();
    if calls.is_empty() {
        return run_named(state);
    }
    // What follows a colon only tells two calls of one function apart.
    let names: Vec<_> = calls.iter().filter_map(|(key, _)| key.split(':').next()).collect();
    if let Some(missing) = names.iter().find(|name| !modules::exists(&state.work.settings, name)) {
        return Err(format!("Unavailable function: {missing}.").into());
    } else if state.test {
        let plural = if names.len() > 1 { "s" } else { "" };
        return Ok(Would(format!("Function{plural} {} to be executed.", names.join(", "))));
    }
    let (mut failures, mut successes) = (Vec::new(), Vec::new());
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
            Err(problem) => failures.push(format!("'{key}' failed: {problem}")),
        }
    }
    let has_failed = !failures.is_empty();
    failures.append(&mut successes);
    if has_failed { Err(failures.join(", ").into()) } else { Ok(Done(failures.join(", "))) }
}

/// The older form, in which `name` is the function and `m_name` stands for its own `name`.
fn run_named(state: &mut State<'_>) -> Verdict {
    let fun = state.name;
    if !modules::exists(&state.work.settings, fun) {
        return Err(format!("Module function {fun} is not available").into());
    } else if state.test {
        return Ok(Would(format!("Module function {fun} is set to execute")));
    }
    let (mut positional, mut named) = (Vec::new(), Map::new());
    for (key, value) in own_arguments(state).0 {
        match (text(&key).as_str(), value) {
            ("args" | "m_names", Value::List(items)) if fun != "cmd.script" => positional = items,
            ("kwargs", Value::Map(more)) => named.0.extend(more.0),
            (key, value) => named.insert(key.strip_prefix("m_").unwrap_or(key), value),
        }
    }
    let (succeeded, value) = call(state, fun, positional, named).map_err(|problem| {
        format!("Module function {fun} threw an exception. Exception: {problem}")
    })?;
    state.change("ret", value);
    let comment = format!("Module function {fun} executed");
    if succeeded { Ok(Done(comment)) } else { Err(comment.into()) }
}

pub(crate) fn custom(state: &mut State<'_>) -> Verdict {
    ask_program(state, "state")
}

pub(crate) fn custom_mod_watch(state: &mut State<'_>) -> Verdict {
    ask_program(state, "watch")
}

fn ask_program(state: &mut State<'_>, kind: &str) -> Verdict {
    let name = format!("{}.{}", state.chunk.state, state.chunk.function);
    let question = map! {
        "kind" => kind, "function" => state.chunk.function.as_str(), "name" => state.name,
        "kwargs" => own_arguments(state), "test" => state.test,
    };
    let Return { value, retcode } = custom::ask(state.work, &name, &question)?;
    state.changes = value.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
    let comment = value.get("comment").map(text).unwrap_or_default();
    match value.get("result") {
        Some(Value::Bool(true)) if retcode == 0 => Ok(Done(comment)),
        Some(Value::Nil) if retcode == 0 && state.test => Ok(Would(comment)),
        Some(Value::Bool(_)) => Err(comment.into()),
        _ => Err(format!("The program for {name} gave no \"result\" of true or false").into()),
    }
}
