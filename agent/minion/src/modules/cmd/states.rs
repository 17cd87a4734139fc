//! The states of `cmd`.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    modules::{cmd::functions::script, custom::functions as custom, registry::StateBodies},
    system::Error,
};

pub(super) const BODIES: StateBodies = &[
    ("cmd.mod_watch", mod_watch),
    ("cmd.run", run),
    ("cmd.script", script),
    ("cmd.wait", wait),
    ("cmd.wait_script", wait),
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
];

pub(in crate::modules) fn wait(_: &mut State<'_>) -> Verdict {
    Ok(Done(String::new()))
}

fn mod_watch(state: &mut State<'_>) -> Verdict {
    if state.low.function.ends_with("script") { script(state) } else { run(state) }
}

/// The command that a `stateful` state runs in a dry run, in place of its own.
fn test_command(state: &State<'_>) -> Option<String> {
    each(state.get("stateful")).first()?.get("test_name").filter(|_| state.test).map(text)
}

fn run(state: &mut State<'_>) -> Verdict {
    let test_command = test_command(state);
    if state.test && test_command.is_none() {
        if state.flag("stateful") {
            return Ok(Would(String::new()));
        }
        state.change("cmd", state.name);
        return Ok(Would(format!("Command \"{}\" would have been executed", state.name)));
    }
    let line = test_command.unwrap_or_else(|| state.name.into());
    let ran = state.call("cmd.run_all", vec![line.as_str().into()], options(state)?)?;
    conclude(state, ran.value, format!("Command \"{line}\" run"))
}

fn script(state: &mut State<'_>) -> Verdict {
    let test_command = test_command(state);
    if state.test && test_command.is_none() {
        return Ok(Would(format!("Command '{}' would have been executed", state.name)));
    }
    let line = test_command.unwrap_or_else(|| state.name.into());
    let source = state.required("source")?;
    let arguments = match state.get("args") {
        given if is_truthy(given) => given.clone(),
        _ => line.split_once(' ').map(|(_, rest)| rest).into(),
    };
    let ran =
        script::run(state.job, &state.content(&source)?, &source, &arguments, options(state)?);
    let ran = ran.map_err(|failure| failure.sentence("cmd.run_all"))?;
    conclude(state, ran.value, format!("Command '{line}' run"))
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
    if state.flag("stateful") {
        comment = reinterpret(state, ran, &stdout)?;
    } else {
        state.changes = ran;
    }
    match failed {
        true => Err(comment.into()),
        false if state.test && !state.changes.is_empty() => Ok(Would(comment)),
        false => Ok(Done(comment)),
    }
}

/// Reads what a `stateful` command says that it changed, from JSON or from a last line of
/// `name=value` pairs.
fn reinterpret(state: &mut State<'_>, ran: Map, stdout: &str) -> Result<String, Error> {
    if stdout.is_empty() {
        return Ok(ran.get("stderr").map(text).unwrap_or_default());
    }
    let (earlier, last) = stdout.rsplit_once('\n').unwrap_or(("", stdout));
    let (mut said, earlier) = match (custom::parse_answer(stdout), pairs(last)) {
        (Some(Value::Map(said)), _) => (said, ""),
        (Some(_), _) => return Err("script JSON output must be a JSON object (e.g., {})!".into()),
        (None, Some(said)) => (said, earlier),
        (None, None) => {
            state.changes = ran;
            let problem = "Stdout must be JSON or a line of name=value pairs.";
            return Err(format!("Failed parsing script output! {problem}").into());
        }
    };
    let comment = said.remove("comment").as_ref().map(text).unwrap_or_default();
    let changed = said.get("changed").map(text).unwrap_or_default().to_ascii_lowercase();
    if ["true", "yes", "1"].contains(&&*changed) {
        for (key, value) in ran.0 {
            if said.get(&text(&key)).is_none() {
                said.insert(key, value);
            }
        }
        said.insert("stdout", earlier);
        state.changes = said;
    }
    Ok(comment)
}

/// Parses words such as `a=b c='d e'`.
fn pairs(mut line: &str) -> Option<Map> {
    let mut found = Map::new();
    while !line.trim().is_empty() {
        let (key, rest) = line.trim().split_once('=').filter(|(key, _)| !key.contains(' '))?;
        let value;
        (value, line) = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => rest[1..].split_once(quote)?,
            _ => rest.split_once(' ').unwrap_or((rest, "")),
        };
        found.insert(key, value);
    }
    Some(found)
}
