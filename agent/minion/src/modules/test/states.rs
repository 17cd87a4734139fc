//! The states of `test`.

use skosh_api::plan::RequisiteKind;
use skosh_data::{map, output::is_truthy, traverse, value::Value};

use crate::{
    apply::{Done, State, StateError, Verdict, Would, each, requisites},
    modules::registry::StateBodies,
};

pub(super) const BODIES: StateBodies = &[
    ("test.check_pillar", check_pillar),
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

/// Each argument of `check_pillar`, the type that it asks for as Salt prints it, and its test.
type PillarCheck = (&'static str, &'static str, fn(&Value) -> bool);
const PILLAR_CHECKS: [PillarCheck; 6] = [
    ("present", "None", |_| true),
    ("boolean", "<class 'bool'>", |it| matches!(it, Value::Bool(_))),
    ("integer", "<class 'int'>", |it| matches!(it, Value::Int(_) | Value::Bool(_))),
    ("string", "(<class 'str'>,)", |it| matches!(it, Value::Str(_))),
    ("listing", "<class 'list'>", |it| matches!(it, Value::List(_))),
    ("dictionary", "<class 'dict'>", |it| matches!(it, Value::Map(_))),
];

fn check_pillar(state: &mut State<'_>) -> Verdict {
    if !PILLAR_CHECKS.iter().any(|(name, ..)| is_truthy(state.get(name))) {
        return Err("Name at least one pillar key to check.".into());
    }
    let pillar = pillar(state)?;
    let (mut failed, mut passed) = (String::new(), String::new());
    for (name, kind, fits) in PILLAR_CHECKS {
        for key in state.texts(name) {
            match traverse::get(&pillar, &key, ":") {
                None | Some(Value::Nil) => failed += &format!("Pillar key \"{key}\" is missing.\n"),
                Some(value) if fits(value) => passed += &format!("- {key} ({kind})\n"),
                Some(_) => failed += &format!("Pillar key \"{key}\" is not {kind}.\n"),
            }
        }
    }
    let is_fine = failed.is_empty();
    if state.flag("verbose") && !passed.is_empty() {
        failed += &format!("Those keys passed the check:\n{passed}");
    }
    if is_fine { Ok(Done(failed)) } else { Err(failed.into()) }
}

/// The pillar of this run.
fn pillar(state: &State<'_>) -> Result<Value, StateError> {
    cfg_select! {
        feature = "pillar" => Ok(crate::modules::pillar::functions::usual(state.job)?),
        _ => Err(StateError::unsupported(format!(
            "{} is not supported by a build that leaves out the module 'pillar'",
            state.low.full_name()
        ))),
    }
}
