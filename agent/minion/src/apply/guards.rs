//! Tests `onlyif`, `unless` and `creates` before a state, and `check_cmd` after it.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    traverse,
    value::{Map, Value},
};

use super::{Done, State, StateError, Verdict, each, slots};
use crate::job::{Failure, arguments::text};

/// The arguments of a state that its conditions are run with.
pub(super) const COMMAND_OPTIONS: &[&str] =
    &["cwd", "runas", "env", "prepend_path", "timeout", "success_retcodes", "shell"];

/// Returns the comment for a state that must be skipped. A condition that cannot be tested fails
/// the state.
pub(super) fn reason_to_skip(state: &mut State<'_>) -> Result<Option<String>, StateError> {
    let (mut skips, mut comments) = (false, Vec::new());
    for (name, test) in [("onlyif", onlyif as fn(&mut State<'_>) -> _), ("unless", unless)] {
        if !each(state.get(name)).is_empty() {
            let (skips_this, comment) = test(state)?;
            skips |= skips_this;
            comments.push(comment.to_owned());
        }
    }
    if state.has("creates") {
        let exist = state.texts("creates").iter().all(|path| Path::new(path).exists());
        skips |= exist;
        comments.push(match state.get("creates") {
            _ if !exist => "Creates files not found".into(),
            Value::Str(path) => format!("{path} exists"),
            _ => "All files in creates exist".into(),
        });
    }
    Ok(skips.then(|| comments.join("\n")))
}

/// Whether the state is skipped, and the line for its comment.
type Finding = Result<(bool, &'static str), StateError>;

fn onlyif(state: &mut State<'_>) -> Finding {
    for condition in each(state.get("onlyif")) {
        match holds(state, "onlyif", condition)? {
            Some(true) => {}
            Some(false) => return Ok((true, "onlyif condition is false")),
            None => return Ok((false, "onlyif execution failed, bad type passed")),
        }
    }
    Ok((false, "onlyif condition is true"))
}

fn unless(state: &mut State<'_>) -> Finding {
    let mut finding = (false, "no `fun` argument in unless");
    for condition in each(state.get("unless")) {
        finding = match holds(state, "unless", condition)? {
            Some(true) => (true, "unless condition is true"),
            Some(false) => return Ok((false, "unless condition is false")),
            // A map without `fun` ends the test with what was found so far.
            None if condition.as_map().is_some() => break,
            None => (false, "unless condition is false, bad type passed"),
        };
    }
    Ok(finding)
}

/// `None` for what is neither a command nor a call. Salt lets the state run then, even after an
/// unquoted `false`.
fn holds(state: &mut State<'_>, name: &str, condition: &Value) -> Result<Option<bool>, StateError> {
    Ok(Some(match condition {
        Value::Str(_) => {
            let mut options = state.pick(COMMAND_OPTIONS);
            // Leaving out `runas` changes nothing in Salt, where it holds for the whole state.
            let excluded = state.texts("cmd_opts_exclude");
            excluded.iter().filter(|name| *name != "runas").for_each(|it| drop(options.remove(it)));
            match run(state, condition, options) {
                // As in Salt, a state is skipped if its `cwd` or its user does not exist yet.
                Err(failure) if failure.is_of_execution() => name == "unless",
                ran => ran.map_err(|failure| StateError::of_call("cmd.retcode", failure))?,
            }
        }
        Value::Map(call) if call.get("fun").is_some() => {
            let mut named = call.clone();
            let [fun, positional, path] =
                ["fun", "args", "get_return"].map(|key| named.remove(key).unwrap_or_default());
            let mut positional = each(&positional).to_vec();
            for value in positional.iter_mut().chain(named.0.iter_mut().map(|(_, value)| value)) {
                slots::fill_value(state, value)?;
            }
            let fun = text(&fun);
            if fun.starts_with("cmd.") && named.get("runas").is_none() {
                named.0.extend(state.pick(&["runas"]).0);
            }
            let answer = state.call(&fun, positional, named)?;
            let value = match Some(path).filter(is_truthy) {
                Some(path) => traverse::get(&answer.value, &text(&path), ":"),
                None => Some(&answer.value),
            };
            answer.retcode == 0 && value.is_some_and(is_truthy)
        }
        other => {
            let warning = format!(
                "The {name} {} is no command and has no `fun`: it was ignored",
                text(other)
            );
            state.warnings.push(warning.into());
            return Ok(None);
        }
    }))
}

/// Whether a command succeeds.
fn run(state: &State<'_>, command: &Value, mut options: Map) -> Result<bool, Failure> {
    options.insert("ignore_retcode", true);
    Ok(state.job.call("cmd.retcode", vec![command.clone()], options)?.value == Value::Int(0))
}

/// Replaces the verdict with that of `check_cmd`, unless that would hide a refusal. For
/// `file.managed` and `file.serialize`, `check_cmd` tests the new file instead, which they do
/// themselves.
pub(super) fn review(state: &State<'_>, verdict: Verdict, was_skipped: bool) -> Verdict {
    let commands = each(state.get("check_cmd"));
    let is_refused = verdict.as_ref().is_err_and(StateError::is_unsupported);
    let tests_file = ["file.managed", "file.serialize"].contains(&&*state.low.full_name());
    if commands.is_empty() || is_refused || tests_file {
        return verdict;
    }
    let mut checked = Ok(Done("check_cmd determined the state succeeded".into()));
    for command in commands {
        let ran = run(state, command, state.pick(&["runas"]));
        if !ran.map_err(|failure| StateError::of_call("cmd.retcode", failure))? {
            checked = Err("check_cmd determined the state failed".into());
            break;
        }
    }
    // In Salt, the result of a `parallel` state arrives after its check, and replaces it.
    if state.flag("parallel") && !was_skipped { verdict } else { checked }
}
