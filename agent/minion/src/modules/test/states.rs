//! The states of `test`.

use skosh_api::plan::RequisiteKind;
use skosh_data::{map, output::is_truthy, value::Value};

use crate::{
    apply::{Done, State, Verdict, Would, each, requisites},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("test.configurable_test_state", configurable),
    ("test.fail_with_changes", fail_with_changes),
    ("test.fail_without_changes", fail_without_changes),
    ("test.mod_watch", mod_watch),
    ("test.nop", nop),
    ("test.show_notification", show_notification),
    ("test.succeed_with_changes", succeed_with_changes),
    ("test.succeed_without_changes", succeed_without_changes),
];

fn comment(state: &State<'_>, default: &str) -> String {
    if state.has("comment") { state.texts("comment").join("\n") } else { default.into() }
}

fn pretend(state: &mut State<'_>) {
    state
        .change("testing", map! { "old" => "Unchanged", "new" => "Something pretended to change" });
}

fn nop(_: &mut State<'_>) -> Verdict {
    Ok(Done("Success!".into()))
}

fn succeed_without_changes(state: &mut State<'_>) -> Verdict {
    Ok(Done(comment(state, "Success!")))
}

fn fail_without_changes(state: &mut State<'_>) -> Verdict {
    if state.test {
        return Err("If we weren't testing, this would be a failure!".into());
    }
    Err(comment(state, "Failure!").into())
}

fn succeed_with_changes(state: &mut State<'_>) -> Verdict {
    pretend(state);
    if state.test {
        return Ok(Would("If we weren't testing, this would be successful with changes".into()));
    }
    succeed_without_changes(state)
}

fn fail_with_changes(state: &mut State<'_>) -> Verdict {
    pretend(state);
    if state.test {
        return Ok(Would("If we weren't testing, this would be failed with changes".into()));
    }
    fail_without_changes(state)
}

fn configurable(state: &mut State<'_>) -> Verdict {
    let choose = |name| match state.get(name) {
        Value::Nil => Ok(true),
        Value::Bool(truth) => Ok(*truth),
        Value::Str(word) if word.eq_ignore_ascii_case("random") => {
            Ok(skosh_host::clock::wall().0.count_ones().is_multiple_of(2))
        }
        _ => Err(format!("The argument '{name}' must be True, False or 'Random'")),
    };
    let (changes, result) = (choose("changes")?, choose("result")?);
    if changes {
        pretend(state);
    }
    state.warnings.extend_from_slice(each(state.get("warnings")));
    let mut comment = comment(state, "");
    if state.test && comment.is_empty() {
        comment = "This is a test".into();
    }
    let is_off = |name| *state.get(name) == Value::Bool(false);
    match state.test {
        false if result => Ok(Done(comment)),
        false => Err(comment.into()),
        true if is_off("result") && state.flag("allow_test_mode_failure") => Err(comment.into()),
        true if is_off("changes") => Ok(Done(comment)),
        true => Ok(Would(comment)),
    }
}

fn show_notification(state: &mut State<'_>) -> Verdict {
    if !is_truthy(state.get("text")) {
        return Err("Missing required argument text.".into());
    }
    Ok(Done(state.texts("text").join("\n")))
}

fn mod_watch(state: &mut State<'_>) -> Verdict {
    let watched = requisites::targets(state.run, state.low, &[RequisiteKind::Watch]);
    let changed = watched.iter().filter(|(_, outcome)| !outcome.changes.is_empty());
    let names: Value = changed.map(|(low, _)| format!("{}: {}", low.state, low.id)).collect();
    match state.get("changes") {
        Value::Nil => state.change("Requisites with changes", names),
        Value::Map(changes) => state.changes = changes.clone(),
        _ => return Err("'Changes' should be a dictionary.".into()),
    }
    let comment = comment(state, "Watch statement fired.");
    if state.allows("result") { Ok(Done(comment)) } else { Err(comment.into()) }
}
