//! The states that programs in `modules.d` provide.

use skosh_data::{map, value::Value};

use super::functions::ask;
use crate::{
    apply::{Done, State, Verdict, Would},
    job::{Return, arguments::text},
};

pub(in crate::modules) fn call(state: &mut State<'_>) -> Verdict {
    ask_program(state, "state")
}

pub(in crate::modules) fn mod_watch(state: &mut State<'_>) -> Verdict {
    ask_program(state, "watch")
}

fn ask_program(state: &mut State<'_>, kind: &str) -> Verdict {
    let name = format!("{}.{}", state.low.state, state.low.function);
    let question = map! {
        "kind" => kind, "function" => state.low.function.as_str(), "name" => state.name,
        "kwargs" => state.own_arguments(), "test" => state.test,
    };
    let Return { value, retcode } = ask(state.job, &name, &question)?;
    state.changes = value.get("changes").and_then(Value::as_map).cloned().unwrap_or_default();
    let comment = value.get("comment").map(text).unwrap_or_default();
    match value.get("result") {
        Some(Value::Bool(true)) if retcode == 0 => Ok(Done(comment)),
        Some(Value::Nil) if retcode == 0 && state.test => Ok(Would(comment)),
        Some(Value::Bool(_)) => Err(comment.into()),
        _ => Err(format!("The program for {name} gave no \"result\" of true or false").into()),
    }
}
