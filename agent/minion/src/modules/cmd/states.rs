//! The states of `cmd`.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use super::{functions::script, stateful};
use crate::{
    apply::{Done, State, Verdict, Would},
    job::arguments::text,
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[
    ("cmd.mod_watch", mod_watch),
    ("cmd.run", run),
    ("cmd.script", script),
    ("cmd.wait", wait),
    ("cmd.wait_script", wait),
    ("cmd.watch", wait),
];

/// The arguments that go to `cmd.run_all` as they are.
const OPTIONS: &[&str] = &[
    "cwd",
    "runas",
    "group",
    "shell",
    "env",
    "clean_env",
    "prepend_path",
    "umask",
    "timeout",
    "bg",
    "stdin",
    "rstrip",
    "reset_system_locale",
    "success_retcodes",
    "success_stdout",
    "success_stderr",
    "hide_output",
    "output_loglevel",
    "ignore_retcode",
    "redirect_stderr",
    "stdin_raw_newlines",
    "output_encoding",
    "encoded_cmd",
];

pub(in crate::modules) fn wait(_: &mut State<'_>) -> Verdict {
    Ok(Done(String::new()))
}

/// As in Salt, a dry run that a watch has caused does not run the `test_name` of `stateful`.
fn mod_watch(state: &mut State<'_>) -> Verdict {
    let line = (!state.test).then(|| state.name.into());
    match state.low.function.ends_with("script") {
        true => run_script(state, line),
        false => run_command(state, line),
    }
}

fn run(state: &mut State<'_>) -> Verdict {
    run_command(state, line_to_run(state))
}

fn script(state: &mut State<'_>) -> Verdict {
    run_script(state, line_to_run(state))
}

/// The state's name, or in a dry run the command that `stateful` gives for that, if any.
fn line_to_run(state: &State<'_>) -> Option<String> {
    if !state.test {
        return Some(state.name.into());
    }
    state.get("stateful").as_list()?.first()?.get("test_name").filter(|it| is_truthy(it)).map(text)
}

fn is_stateful(state: &State<'_>) -> bool {
    state.flag("stateful") && state.get("stateful").as_map().is_none()
}

fn run_command(state: &mut State<'_>, line: Option<String>) -> Verdict {
    check_env(state)?;
    let Some(line) = line else {
        if is_stateful(state) {
            return Ok(Would(String::new()));
        }
        state.change("cmd", state.name);
        return Ok(Would(format!("Command \"{}\" would have been executed", state.name)));
    };
    let mut options = options(state)?;
    options.0.extend(state.pick(&["template"]).0);
    let ran = state.call("cmd.run_all", vec![line.as_str().into()], options)?;
    conclude(state, ran.value, format!("Command \"{line}\" run"))
}

fn run_script(state: &mut State<'_>, line: Option<String>) -> Verdict {
    check_env(state)?;
    let Some(line) = line else {
        return Ok(Would(match is_stateful(state) {
            true => String::new(),
            false => format!("Command '{}' would have been executed", state.name),
        }));
    };
    let (source, options) = (state.required("source")?, options(state)?);
    let arguments = match state.get("args") {
        given if is_truthy(given) => given.clone(),
        _ => line.split_once(' ').map(|(_, rest)| rest).into(),
    };
    let ran = script::run(state.job, &state.content(&source)?, &source, &arguments, options);
    let ran = ran.map_err(|failure| failure.sentence("cmd.run_all"))?;
    conclude(state, ran.value, format!("Command '{line}' run"))
}

fn check_env(state: &State<'_>) -> Result<(), Error> {
    match state.get("env") {
        Value::Nil | Value::List(_) | Value::Map(_) => Ok(()),
        _ => Err("Invalidly-formatted 'env' parameter. See documentation.".into()),
    }
}

fn options(state: &State<'_>) -> Result<Map, Error> {
    match state.text("cwd") {
        Some(cwd) if !cwd.is_empty() && !Path::new(&cwd).is_dir() => {
            Err(format!("Desired working directory \"{cwd}\" is not available").into())
        }
        _ => Ok(state.pick(OPTIONS)),
    }
}

fn conclude(state: &mut State<'_>, ran: Value, mut comment: String) -> Verdict {
    let Value::Map(mut ran) = ran else { return Err(comment.into()) };
    let stdout = ran.get("stdout").map(text).unwrap_or_default();
    let timed_out = stdout.lines().next_back().is_some_and(|it| it.contains(" : Timed out after "));
    if timed_out && state.flag("ignore_timeout") {
        ran.insert("retcode", 0);
    }
    let failed = ran.get("retcode").is_some_and(is_truthy);
    state.changes = ran;
    if is_stateful(state) {
        let report = stateful::read(&state.changes).map_err(|error| error.to_string())?;
        (comment, state.changes) = (report.comment, report.changes);
    }
    match failed {
        true => Err(comment.into()),
        false if state.test && !state.changes.is_empty() => Ok(Would(comment)),
        false => Ok(Done(comment)),
    }
}
