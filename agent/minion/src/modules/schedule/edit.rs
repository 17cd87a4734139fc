//! The functions that change the schedule.

use skosh_api::schedule::{self, ENABLED};
use skosh_data::{
    map,
    output::is_equal,
    text::quoted,
    value::{Map, Value},
};

use super::file::Editor;
use crate::job::{Failure, FunctionResult, JobContext, arguments::text, ok};

/// The options of an entry, as a function is given them.
pub(super) const OPTIONS: &[&str] = &[
    "function",
    "seconds",
    "minutes",
    "hours",
    "days",
    "when",
    "once",
    "cron",
    "job_args",
    "job_kwargs",
    "splay",
    "maxrunning",
    "run_on_start",
    "enabled",
    "return_job",
    "metadata",
    "jid_include",
];

fn report(result: bool, comment: String, changes: Value) -> FunctionResult {
    ok(map! { "comment" => comment, "result" => result, "changes" => changes })
}

fn refusal(comment: String) -> FunctionResult {
    report(false, comment, map! {})
}

/// Puts the edited schedule into effect and reports `done`, or in a test only reports `forecast`.
fn finish(
    job: &JobContext,
    editor: Editor<'_>,
    [forecast, done]: [String; 2],
    changes: Value,
) -> FunctionResult {
    match job.arguments.flag("test")? {
        true => report(true, forecast, map! {}),
        false => report(true, done + editor.commit(job.arguments.flag("persist")?)?, changes),
    }
}

fn name(job: &JobContext) -> Result<String, Failure> {
    let name = job.arguments.text("name").ok_or("Job name is required.")?;
    if name == ENABLED || name.contains(char::is_control) {
        return Err(format!("{} cannot name a job", quoted(&name)).into());
    }
    Ok(name)
}

/// Says why an entry cannot be changed, unless it is one of the settings'.
fn obstacle(editor: &Editor<'_>, name: &str) -> Option<String> {
    match (editor.own.get(name), editor.pillar.get(name)) {
        (Some(_), _) => None,
        (None, Some(_)) => Some(format!("Job {name} is in the pillar, and is changed only there.")),
        (None, None) => Some(format!("Job {name} does not exist.")),
    }
}

/// The entry that the arguments describe, as Salt writes it.
fn build(job: &JobContext, name: &str, function: Option<&Value>) -> Value {
    let mut entry = Map::new();
    entry.insert("function", function.cloned());
    entry.insert("maxrunning", 1);
    entry.insert("name", name);
    entry.insert(ENABLED, true);
    entry.insert("jid_include", true);
    for option in OPTIONS {
        let value = job.arguments.get(option);
        if *value != Value::Nil {
            entry.insert(option.trim_start_matches("job_"), value.clone());
        }
    }
    entry.into()
}

/// Puts an entry among the settings', and returns why it would not run.
fn insert(editor: &mut Editor<'_>, name: &str, entry: Value) -> Option<String> {
    editor.own.insert(name, entry);
    let mut parsed = editor.own.iter().zip(schedule::parse_entries(&editor.own));
    let (_, entry) = parsed.find(|((key, _), _)| key.as_str() == Some(name))?;
    let why = entry?.err()?.to_string().replace("Skosh does not support it", "not supported");
    Some(schedule::complaint(&name.into(), &why))
}

pub(super) fn add(job: &JobContext) -> FunctionResult {
    let (name, mut editor) = (name(job)?, Editor::open(job)?);
    if editor.entry(&name).is_some() {
        return refusal(format!("Job {name} already exists in schedule."));
    } else if let Some(why) = insert(&mut editor, &name, build(job, &name, None)) {
        return refusal(why);
    }
    let forecast = format!("Job: {name} would be added to schedule.");
    let done = format!("Added job: {name} to schedule.");
    finish(job, editor, [forecast, done], map! { name => "added" })
}

pub(super) fn modify(job: &JobContext) -> FunctionResult {
    let (name, mut editor) = (name(job)?, Editor::open(job)?);
    let Some(old) = editor.entry(&name).cloned() else {
        return refusal(format!("Job {name} does not exist in schedule."));
    };
    let new = build(job, &name, old.get("function"));
    if is_equal(&old, &new) {
        return report(true, format!("Job {name} in correct state"), map! {});
    }
    if let Some(why) = obstacle(&editor, &name).or_else(|| insert(&mut editor, &name, new.clone()))
    {
        return refusal(why);
    }
    let changes = map! { &name[..] => map! { "old" => old, "new" => new } };
    if job.arguments.flag("test")? {
        return report(true, format!("Job: {name} would be modified in schedule."), changes);
    }
    finish(job, editor, [String::new(), format!("Modified job: {name} in schedule.")], changes)
}

pub(super) fn delete(job: &JobContext) -> FunctionResult {
    let (name, mut editor) = (name(job)?, Editor::open(job)?);
    if let Some(why) = obstacle(&editor, &name) {
        return refusal(why);
    }
    editor.own.remove(&name);
    let forecast = format!("Job: {name} would be deleted from schedule.");
    let done = format!("Deleted Job {name} from schedule.");
    finish(job, editor, [forecast, done], map! { name => "removed" })
}

fn words(is_on: bool) -> (&'static str, &'static str) {
    if is_on { ("enabled", "Enabled") } else { ("disabled", "Disabled") }
}

pub(super) fn switch(job: &JobContext, is_on: bool) -> FunctionResult {
    let (name, mut editor) = (name(job)?, Editor::open(job)?);
    if let Some(why) = obstacle(&editor, &name) {
        return refusal(why);
    }
    let mut entry = editor.entry(&name).and_then(Value::as_map).cloned().unwrap_or_default();
    entry.insert(ENABLED, is_on);
    editor.own.insert(&name[..], entry);
    let (word, capital) = words(is_on);
    let forecast = format!("Job: {name} would be {word} in schedule.");
    let done = format!("{capital} Job {name} in schedule.");
    finish(job, editor, [forecast, done], map! { name => word })
}

pub(super) fn switch_all(job: &JobContext, is_on: bool) -> FunctionResult {
    let (mut editor, (word, capital)) = (Editor::open(job)?, words(is_on));
    editor.own.insert(ENABLED, is_on);
    let comments = [format!("Schedule would be {word}."), format!("{capital} schedule on minion.")];
    finish(job, editor, comments, map! { "schedule" => word })
}

pub(super) fn purge(job: &JobContext) -> FunctionResult {
    let (mut editor, test) = (Editor::open(job)?, job.arguments.flag("test")?);
    let (mut comments, mut changes) = (Vec::new(), Map::new());
    editor.own.0.retain(|(name, _)| {
        let name = text(name);
        let is_kept = name == ENABLED || name.starts_with("__");
        if !is_kept && test {
            comments.push(format!("Job: {name} would be deleted from schedule."));
        } else if !is_kept {
            comments.push(format!("Deleted job: {name} from schedule."));
            changes.insert(name, "removed");
        }
        is_kept
    });
    if !test {
        let warning = editor.commit(job.arguments.flag("persist")?)?.trim();
        comments.extend((!warning.is_empty()).then(|| warning.into()));
    }
    ok(map! { "comment" => Value::from_iter(comments), "result" => true, "changes" => changes })
}

pub(super) fn save(job: &JobContext) -> FunctionResult {
    let comment = match job.arguments.flag("test")? {
        true => "Schedule would be saved.".into(),
        false => format!("Schedule (non-pillar items) saved.{}", Editor::open(job)?.commit(true)?),
    };
    ok(map! { "comment" => comment, "result" => true })
}
