//! The functions of `schedule`.

use skosh_api::{
    schedule,
    schedule::{ENABLED, Entry},
};
use skosh_data::{
    map,
    output::python_str,
    value::{Map, Value},
};

use super::{
    edit,
    file::{self, Editor, policy},
};
use crate::{
    job::{
        FunctionResult, Invocation, JobContext, Return,
        arguments::{invalid, text},
        ok,
    },
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
};

pub(super) const BODIES: FunctionBodies = &[
    ("schedule.add", Blocking(edit::add)),
    ("schedule.delete", Blocking(edit::delete)),
    ("schedule.disable", Blocking(|job| edit::switch_all(job, false))),
    ("schedule.disable_job", Blocking(|job| edit::switch(job, false))),
    ("schedule.enable", Blocking(|job| edit::switch_all(job, true))),
    ("schedule.enable_job", Blocking(|job| edit::switch(job, true))),
    ("schedule.is_enabled", Blocking(is_enabled)),
    ("schedule.list", Blocking(list)),
    ("schedule.modify", Blocking(edit::modify)),
    ("schedule.purge", Blocking(edit::purge)),
    ("schedule.reload", Blocking(reload)),
    ("schedule.run_job", Blocking(run_job)),
    ("schedule.save", Blocking(edit::save)),
];

fn list(job: &JobContext) -> FunctionResult {
    let given = &job.arguments;
    let policy = policy(job)?;
    let (own, mut listed) = (&file::in_effect(job)?, Map::new());
    let pillar = policy.schedule().unwrap_or_else(|why| {
        listed.insert("error", format!("the pillar's schedule: {why}"));
        Map::new()
    });
    let sources = match given.text("where").as_deref() {
        None => &[&pillar, own][..],
        Some("pillar") => &[&pillar],
        Some("opts") => &[own],
        Some(_) => return Err(invalid("where", "must be 'opts' or 'pillar'")),
    };
    let (as_yaml, show_all) = (given.flag("return_yaml")?, given.flag("show_all")?);
    for source in sources {
        for ((name, options), entry) in source.iter().zip(schedule::parse_entries(source)) {
            let Some(entry) = entry else {
                listed.insert(ENABLED, options.clone());
                continue;
            };
            let name = python_str(name);
            let mut options = options.as_map().cloned().unwrap_or_default();
            options.0.retain(|(_, value)| *value != Value::Nil);
            let is_enabled = entry.as_ref().is_ok_and(|entry| entry.enabled);
            options.insert(ENABLED, is_enabled);
            options.insert("name", &name[..]);
            if let Err(why) = entry {
                options.insert("error", why.to_string());
            }
            if as_yaml {
                options.insert("saved", own.get(&name).is_some());
            }
            listed.remove(&name);
            if (is_enabled || given.flag("show_disabled")?) && (show_all || !name.starts_with("__"))
            {
                listed.insert(name, options);
            }
        }
    }
    let value = match as_yaml {
        true => file::SAVED.as_yaml(listed.into()).into(),
        false => listed.into(),
    };
    Ok(Return { value, retcode: 0 })
}

fn is_enabled(job: &JobContext) -> FunctionResult {
    let as_data = Map(vec![("return_yaml".into(), false.into())]);
    let listed = job.call("schedule.list", Vec::new(), as_data)?.value;
    ok(match job.arguments.text("name") {
        Some(name) => listed.get(&name).cloned().unwrap_or(map! {}),
        None => listed.get(ENABLED).cloned().unwrap_or(true.into()),
    })
}

fn reload(job: &JobContext) -> FunctionResult {
    let mut editor = Editor::open(job)?;
    editor.own = file::saved(job)?;
    let mut comments = vec!["Reloaded schedule on minion from its settings."];
    let has_pillar = !editor.pillar.is_empty();
    editor.commit(false)?;
    if has_pillar {
        job.call("saltutil.refresh_pillar", Vec::new(), Map::new())?;
        comments.insert(0, "Reloaded schedule from pillar on minion.");
    }
    ok(map! { "comment" => Value::from_iter(comments), "result" => true })
}

fn run_job(job: &JobContext) -> FunctionResult {
    let name = text(job.arguments.get("name"));
    let found = Editor::open(job)?.entry(&name).cloned();
    let (result, comment) = match found.as_ref().map(Entry::parse) {
        None => (false, format!("Job {name} does not exist.")),
        Some(Err(why)) => (false, schedule::complaint(&name.into(), &why)),
        Some(Ok(entry)) if !entry.enabled && !job.arguments.flag("force")? => {
            (true, format!("Job {name} is disabled."))
        }
        Some(Ok(_)) => match job.on_agent_thread(begin, found.unwrap_or_default())? {
            Value::Str(why) => (false, format!("Failed to run job {name} on minion: {why}.")),
            _ => (true, format!("Scheduling Job {name} on minion.")),
        },
    };
    ok(map! { "comment" => comment, "result" => result })
}

/// Begins a run of the entry that has these options, or returns why it cannot.
fn begin(invocation: &Invocation<'_>, options: Value) -> Value {
    let (Some(daemon), Ok(entry)) = (invocation.shared.daemon(), Entry::parse(&options)) else {
        return "only the running agent can, so send this as a job".into();
    };
    let has_begun = daemon.run_entry(&text(invocation.arguments.get("name")), entry);
    (!has_begun).then_some("`maxrunning` are still going").into()
}
