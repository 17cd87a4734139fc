//! `file.replace`, `file.line`, `file.blockreplace`, and `file.accumulated`, which feeds the last.

use skosh_api::contents::text_of;
use skosh_data::{output::is_truthy, value::Value};

use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    modules::file::{
        edit::{block, line::Edit, replace},
        given::Given,
        states::{named_path, needs_newer_master},
    },
    system::{
        Error, files,
        files::{At, Attributes, Place},
    },
};

pub(crate) fn replace(state: &mut State<'_>) -> Verdict {
    let diff = replace::replace(&Given::to_state(state))?;
    report(state, diff, "Changes would have been made")
}

pub(crate) fn line(state: &mut State<'_>) -> Verdict {
    let (path, given) = (named_path(state)?, Given::to_state(state));
    let edit = Edit::of(&given)?;
    let attributes = Attributes::new(state.get("user"), state.get("group"), state.test)?
        .with_mode(state.mode("file_mode")?);
    if state.flag("create") && !path.exists() {
        // An edit that cannot be made leaves no empty file behind.
        let new = edit.apply("")?;
        if state.test {
            return report(state, files::diff::of_texts("", &new).into(), WOULD);
        }
        Place::behind(&path)?.create_empty()?;
    } else if path.is_dir() && state.flag("quiet") {
        return report(state, false.into(), WOULD);
    }
    let diff = edit.perform()?;
    if !state.test {
        attributes.apply(&path.canonicalize().at(&path)?)?;
    }
    report(state, diff, WOULD)
}

pub(crate) fn blockreplace(state: &mut State<'_>) -> Verdict {
    let path = named_path(state)?;
    let mut content = match state.low.arguments.get("content") {
        Some(Value::Nil) => return Err("The argument 'content' is null: write '' for none".into()),
        Some(content) => scalar(content)?,
        None => String::new(),
    };
    for chunk in state.run.accumulators.for_block(state.name, &state.low.id) {
        content.extend([if content.is_empty() { "" } else { "\n" }, &scalar(&chunk)?]);
    }
    // The master puts the text of all the sources in the place of their names.
    match state.get("sources") {
        rendered @ Value::Bytes(_) => content += &text(rendered),
        names if is_truthy(names) || state.flag("source") => return Err(needs_newer_master(state)),
        _ => {}
    }
    match block::replace_block(&Given::to_state(state), &content) {
        Ok(diff) => report(state, diff, WOULD),
        Err(error) if path.exists() => {
            Err(format!("Encountered error managing block: {error}").into())
        }
        Err(error) => Err(error.into()),
    }
}

fn scalar(value: &Value) -> Result<String, Error> {
    match value {
        Value::List(_) => Err("The content of a block must be text, and not a list".into()),
        Value::Bytes(_) => Ok(text(value)),
        _ => Ok(text_of(value)?),
    }
}

pub(crate) fn accumulated(state: &mut State<'_>) -> Verdict {
    let (name, filename) = (state.name, state.required("filename")?);
    let ties = each(state.get("require_in")).iter().chain(each(state.get("watch_in")));
    let target = |tie: &Value| text(tie.get("file").or(tie.get("id")).unwrap_or(tie));
    let targets: Vec<String> = ties.map(target).collect();
    if !state.has("text") {
        return Err("No text supplied for accumulator".into());
    } else if targets.is_empty() {
        // A master that knows this state has already failed one that has no targets.
        return Err(needs_newer_master(state));
    }
    let is_new = state.run.accumulators.add(&filename, name, targets, each(state.get("text")));
    Ok(Done(match is_new {
        true => format!("Accumulator {name} for file {filename} was charged by text"),
        false => String::new(),
    }))
}

const WOULD: &str = "Changes would be made";

fn report(state: &mut State<'_>, diff: Value, prediction: &str) -> Verdict {
    if !is_truthy(&diff) {
        return Ok(Done("No changes needed to be made".into()));
    }
    state.change("diff", diff);
    Ok(if state.test { Would(prediction.into()) } else { Done("Changes were made".into()) })
}
