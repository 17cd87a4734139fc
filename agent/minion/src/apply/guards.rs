//! `onlyif`, `unless` and `creates` before a state, and `check_cmd` after it.

use std::path::Path;

use skosh_data::{
    traverse,
    value::{Map, Value},
};

use super::{Done, State, Verdict, each};
use crate::{
    job::arguments::{is_true, text},
    system::Error,
};

/// The arguments of a state that its conditions are run with.
const COMMAND_OPTIONS: &str = "cwd runas env prepend_path umask timeout success_retcodes shell";

/// The comment of a state that is not to run. A condition that cannot be tested fails the state.
pub(crate) fn reason_to_skip(state: &State<'_>) -> Result<Option<String>, Error> {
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

fn holds(state: &State<'_>, name: &str, condition: &Value) -> Result<bool, Error> {
    match condition {
        Value::Bool(truth) => Ok(*truth),
        Value::Str(_) => {
            let mut options = state.pick(COMMAND_OPTIONS);
            state.texts("cmd_opts_exclude").iter().for_each(|name| drop(options.remove(name)));
            // As in Salt, a state whose folder is not there yet is passed over.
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
            let answer = state.work.call(&text(&fun), positional, named);
            let answer = answer.map_err(|failure| failure.sentence(&text(&fun)))?;
            let value = match path {
                Some(path) => traverse::get(&answer.value, &text(&path), ":"),
                None => Some(&answer.value),
            };
            Ok(answer.retcode == 0 && value.is_some_and(is_true))
        }
        _ => Err(format!("Each {name} must be a command, or a map with `fun`").into()),
    }
}

fn succeeds(state: &State<'_>, command: &Value, mut options: Map) -> Result<bool, Error> {
    options.insert("ignore_retcode", true);
    let answer = state.work.call("cmd.retcode", vec![command.clone()], options);
    Ok(answer.map_err(|failure| failure.sentence("cmd.retcode"))?.value == Value::Int(0))
}

/// Lets `check_cmd` have the last word. That of `file.managed` checks a file instead.
pub(crate) fn review(state: &State<'_>, verdict: Verdict) -> Verdict {
    if !state.has("check_cmd") || state.chunk.state == "file" && state.chunk.function == "managed" {
        return verdict;
    }
    for command in each(state.get("check_cmd")) {
        if !succeeds(state, command, Map::new())? {
            return Err("check_cmd determined the state failed".into());
        }
    }
    Ok(Done("check_cmd determined the state succeeded".into()))
}
