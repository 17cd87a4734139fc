//! Tests `onlyif`, `unless` and `creates` before a state, and `check_cmd` after it.

use std::path::Path;

use skosh_data::{
    output::is_truthy,
    traverse,
    value::{Map, Value},
};

use super::{Done, State, StateError, Verdict, each};
use crate::job::arguments::text;

/// The arguments of a state that its conditions are run with.
pub(super) const COMMAND_OPTIONS: &[&str] =
    &["cwd", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"];

/// Returns the comment for a state that must be skipped. A condition that cannot be tested fails
/// the state.
pub(super) fn reason_to_skip(state: &State<'_>) -> Result<Option<String>, StateError> {
    let (mut skips, mut comments) = (false, Vec::new());
    for (name, skips_if) in [("onlyif", false), ("unless", true)] {
        let conditions = each(state.get(name));
        let mut all_hold = true;
        for condition in conditions {
            all_hold = all_hold && holds(state, name, condition)?;
        }
        if !conditions.is_empty() {
            skips |= all_hold == skips_if;
            comments.push(format!("{name} condition is {all_hold}"));
        }
    }
    let paths = state.texts("creates");
    if !paths.is_empty() {
        let exist = paths.iter().all(|path| Path::new(path).exists());
        skips |= exist;
        comments.push(match state.get("creates") {
            _ if !exist => "Creates files not found".into(),
            Value::Str(path) => format!("{path} exists"),
            _ => "All files in creates exist".into(),
        });
    }
    Ok(skips.then(|| comments.join("\n")))
}

fn holds(state: &State<'_>, name: &str, condition: &Value) -> Result<bool, StateError> {
    match condition {
        Value::Bool(truth) => Ok(*truth),
        Value::Str(_) => {
            let mut options = state.pick(COMMAND_OPTIONS);
            state.texts("cmd_opts_exclude").iter().for_each(|name| drop(options.remove(name)));
            // As in Salt, a state is skipped if its `cwd` does not exist yet.
            let cwd = options.get("cwd").map(text);
            if cwd.is_some_and(|cwd| Path::new(&cwd).has_root() && !Path::new(&cwd).is_dir()) {
                return Ok(name == "unless");
            }
            succeeds(state, condition, options)
        }
        Value::Map(call) => {
            let mut named = call.clone();
            let fun = named.remove("fun").ok_or_else(|| format!("no `fun` argument in {name}"))?;
            let [positional, path] = ["args", "get_return"].map(|key| named.remove(key));
            let positional = each(&positional.unwrap_or_default()).to_vec();
            let answer = state.call(&text(&fun), positional, named)?;
            let value = match path {
                Some(path) => traverse::get(&answer.value, &text(&path), ":"),
                None => Some(&answer.value),
            };
            Ok(answer.retcode == 0 && value.is_some_and(is_truthy))
        }
        _ => Err(format!("Each {name} must be a command, or a map with `fun`").into()),
    }
}

fn succeeds(state: &State<'_>, command: &Value, mut options: Map) -> Result<bool, StateError> {
    options.insert("ignore_retcode", true);
    Ok(state.call("cmd.retcode", vec![command.clone()], options)?.value == Value::Int(0))
}

/// Replaces the verdict with that of `check_cmd`. For `file.managed`, `check_cmd` tests the new
/// file instead, which that state does itself.
pub(super) fn review(state: &State<'_>, verdict: Verdict) -> Verdict {
    if !state.has("check_cmd") || state.low.state == "file" && state.low.function == "managed" {
        return verdict;
    }
    for command in each(state.get("check_cmd")) {
        if !succeeds(state, command, Map::new())? {
            return Err("check_cmd determined the state failed".into());
        }
    }
    Ok(Done("check_cmd determined the state succeeded".into()))
}
