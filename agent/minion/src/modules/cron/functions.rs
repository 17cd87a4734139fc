//! The functions of `cron`.

use skosh_data::{
    map,
    value::{Map, Value},
};

use super::{
    crontab::{Crontab, Job, Owner, is_variable},
    jobs::{FIELDS, Outcome, Request, remove_job, set_job},
};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::{Result, files},
};

pub(super) const BODIES: FunctionBodies = &[
    ("cron.get_entry", Blocking(get_entry)),
    ("cron.list_tab", Blocking(list_tab)),
    ("cron.ls", Blocking(list_tab)),
    ("cron.raw_cron", Blocking(|job| ok(current(job)?))),
    ("cron.rm", Blocking(|job| remove(job, false))),
    ("cron.rm_env", Blocking(|job| edit(job, &|it| Ok(it.remove_variable(&text(job, "name")))))),
    ("cron.rm_job", Blocking(|job| remove(job, false))),
    ("cron.rm_special", Blocking(|job| remove(job, true))),
    ("cron.set_env", Blocking(set_env)),
    ("cron.set_job", Blocking(set)),
    ("cron.set_special", Blocking(set)),
    ("cron.write_cron_file", Blocking(write_cron_file)),
];

fn text(job: &JobContext, argument: &str) -> String {
    job.arguments.text(argument).unwrap_or_default()
}

fn current(job: &JobContext) -> Result<String> {
    Owner(&text(job, "user")).text(job)
}

fn edit(job: &JobContext, change: &dyn Fn(&mut Crontab) -> Result<Outcome>) -> FunctionResult {
    let mut crontab = Crontab::parse(&current(job)?);
    let word = match change(&mut crontab)? {
        Outcome::Present => return ok("present"),
        Outcome::Absent => return ok("absent"),
        Outcome::Added => "new",
        Outcome::Updated => "updated",
        Outcome::Removed => "removed",
    };
    Owner(&text(job, "user")).write(job, &crontab.to_string())?;
    ok(word)
}

fn edit_job(
    job: &JobContext,
    change: &dyn Fn(&mut Crontab, &Request<'_>) -> Result<Outcome>,
) -> FunctionResult {
    let (command, given) = (&text(job, "cmd"), &|key: &str| job.arguments.text(key));
    edit(job, &|crontab| {
        change(crontab, &Request { command, identifier: given("identifier"), given })
    })
}

fn set(job: &JobContext) -> FunctionResult {
    let is_disabled = job.arguments.flag("commented")?;
    edit_job(job, &|crontab, request| {
        set_job(crontab, request.job(is_disabled)?, request.identifier.as_deref())
    })
}

fn remove(job: &JobContext, is_special: bool) -> FunctionResult {
    edit_job(job, &|crontab, request| Ok(remove_job(crontab, request, is_special)))
}

fn set_env(job: &JobContext) -> FunctionResult {
    edit(job, &|crontab| crontab.set_variable(&text(job, "name"), &text(job, "value")))
}

fn described(job: &Job) -> Map {
    let mut entry = Map::new();
    for ((field, _), time) in FIELDS.into_iter().zip(&job.times) {
        entry.insert(if job.is_special() { "spec" } else { field }, &**time);
    }
    entry.insert("identifier", job.identifier.clone());
    entry.insert("cmd", &*job.command);
    entry.insert("comment", job.comment.clone());
    entry.insert("commented", job.is_disabled);
    entry
}

fn list_tab(job: &JobContext) -> FunctionResult {
    let Crontab { unmanaged, variables, jobs } = Crontab::parse(&current(job)?);
    let those = |are_special| {
        Value::from_iter(jobs.iter().filter(|it| it.is_special() == are_special).map(described))
    };
    let variables =
        variables.iter().filter(|line| is_variable(line)).filter_map(|line| line.split_once('='));
    ok(map! {
        "pre" => Value::from_iter(unmanaged), "crons" => those(false), "special" => those(true),
        "env" => Value::from_iter(variables.map(|(name, value)| map! { "name" => name, "value" => value })),
    })
}

fn get_entry(job: &JobContext) -> FunctionResult {
    let (identifier, command) = (job.arguments.text("identifier"), text(job, "cmd"));
    let is_meant = |it: &&Job| {
        if identifier.is_some() { it.identifier == identifier } else { it.command == command }
    };
    let crontab = Crontab::parse(&current(job)?);
    ok(crontab.jobs.iter().find(is_meant).map_or(Value::from(false), |it| described(it).into()))
}

fn write_cron_file(job: &JobContext) -> FunctionResult {
    let path = files::absolute(&text(job, "path"))?;
    Owner(&text(job, "user"))
        .write(job, &files::Text::decode(&files::read(&path)?, None, &path)?.body)?;
    ok(true)
}
