//! The `jobs.*` runners, in Salt's shapes.

use std::collections::BTreeMap;

use skosh_data::{
    calendar::{Civil, WallTime},
    glob, map,
    output::python_str,
    value::{Map, Value},
};

use super::{Context, Error, Output};
use crate::control::{Answer, FIND_JOB, JobRow, Reply, Request, Targeting};

/// A job with all that is known of its minions.
struct Record {
    job: JobRow,
    answers: BTreeMap<String, Answer>,
    /// The minions with no outcome yet, and whether each has been sent the job.
    waiting: Vec<(String, bool)>,
}

impl Record {
    async fn named_in(call: &mut Context) -> Result<Self, Error> {
        let jid = call.text("jid").unwrap_or_default().to_owned();
        Self::fetch(call, jid).await
    }

    async fn fetch(call: &mut Context, jid: String) -> Result<Self, Error> {
        let Reply::Job { job, mut waiting } = call.client.ask(Request::Lookup { jid }).await?
        else {
            return Err(Error::UnexpectedReply);
        };
        let mut answers = BTreeMap::new();
        while let Reply::Answer { minion, answer, .. } = call.client.receive().await? {
            answers.insert(minion, answer);
        }
        waiting.retain(|(id, _)| !answers.contains_key(id));
        Ok(Self { job, answers, waiting })
    }

    fn minions(&self) -> Vec<&str> {
        let mut ids: Vec<_> = self
            .answers
            .keys()
            .chain(self.waiting.iter().map(|(id, _)| id))
            .map(String::as_str)
            .collect();
        ids.sort_unstable();
        ids
    }

    fn each(&self, describe: impl Fn(&Answer) -> Value) -> Map {
        Map(self.answers.iter().map(|(id, answer)| (id[..].into(), describe(answer))).collect())
    }

    fn with_results(&self) -> Map {
        let mut instance = instance(&self.job);
        let result = |answer: &Answer| map! { "return" => answer.value(), "retcode" => answer.retcode(), "success" => answer.retcode() == 0 };
        instance.insert("Minions", self.minions().into_iter().collect::<Value>());
        instance.insert("Result", self.each(result));
        instance
    }

    fn under_its_id(&self) -> Value {
        map! { &self.job.jid[..] => self.with_results() }
    }
}

/// Builds an output on another thread, since decoding a large history takes long.
async fn build<T: Into<Output> + Send + 'static>(
    make: impl FnOnce() -> T + Send + 'static,
) -> Result<Output, Error> {
    Ok(smol::unblock(make).await.into())
}

/// A job as Salt describes one, without its results.
fn instance(job: &JobRow) -> Map {
    const MONTHS: [&str; 12] =
        ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];
    let details = job.details.value();
    let detail = |name, default: &str| details.get(name).cloned().unwrap_or(default.into());
    let Civil { year, month, day, hour, minute, second, micros } = WallTime(job.created).utc();
    let month = MONTHS[month as usize - 1];
    let mut instance = Map::new();
    instance.insert(
        "Function",
        if job.function.is_empty() { "unknown-function" } else { &job.function },
    );
    instance.insert("Arguments", job.arguments());
    instance.insert("Target", detail("tgt", "unknown-target"));
    instance.insert("Target-type", detail("tgt_type", "list"));
    instance.insert("User", detail("user", "root"));
    instance.insert(
        "StartTime",
        format!("{year}, {month} {day:02} {hour:02}:{minute:02}:{second:02}.{micros:06}"),
    );
    for (shown, name) in [("Schedule", "schedule"), ("Metadata", "metadata")] {
        details.get(name).into_iter().for_each(|value| instance.insert(shown, value.clone()));
    }
    instance
}

/// The latest `count` jobs that `wanted` takes, oldest first.
async fn history(
    call: &mut Context,
    count: usize,
    wanted: impl Fn(&JobRow) -> bool,
) -> Result<Vec<JobRow>, Error> {
    let (mut found, mut before) = (Vec::new(), None);
    while found.len() < count {
        let Reply::Jobs(page) = call.client.ask(Request::Jobs { before }).await? else {
            return Err(Error::UnexpectedReply);
        };
        let Some(oldest) = page.last() else { break };
        before = Some(oldest.id);
        found.extend(page.into_iter().filter(&wanted));
    }
    found.truncate(count);
    found.reverse();
    Ok(found)
}

/// Searches by the globs in two arguments, each of which may hold several joined by commas.
async fn search(
    call: &mut Context,
    [function, target]: [&str; 2],
    count: usize,
) -> Result<Vec<JobRow>, Error> {
    let [function, target] =
        [function, target].map(|name| call.text(name).unwrap_or("*").to_owned());
    let matches = |patterns: &str, text: &str| {
        patterns.split(',').any(|pattern| glob::matches(pattern.trim(), text))
    };
    let wanted = |job: &JobRow| {
        let targets = match job.details.value().get("tgt") {
            Some(Value::List(ids)) => ids.iter().map(python_str).collect(),
            one => vec![one.map(python_str).unwrap_or_default()],
        };
        matches(&function, &job.function) && targets.iter().any(|text| matches(&target, text))
    };
    history(call, count, wanted).await
}

pub(super) async fn lookup_jid(mut call: Context) -> Result<Output, Error> {
    let (returned, missing) = (call.flag("returned", true)?, call.flag("missing", false)?);
    let record = Record::named_in(&mut call).await?;
    build(move || {
        let mut results = if returned { record.each(Answer::value) } else { Map::new() };
        let mut notes = Vec::new();
        // As with Salt, scripts take a minion's presence in the data to mean that it has finished.
        for (sent, title) in [(true, "Sent, with no result yet"), (false, "Queued, not sent yet")] {
            let waiting = record.waiting.iter().filter(|(_, was_sent)| *was_sent == sent);
            let ids: Vec<_> = waiting.map(|(id, _)| Value::from(&id[..])).collect();
            if missing {
                results.0.extend(ids.into_iter().map(|id| (id, "Minion did not return".into())));
            } else if !ids.is_empty() {
                notes.push(format!("{title}: {}", python_str(&ids.into())));
            }
        }
        Output::Value { value: results.into(), returned_by: Some(record.job.function), notes }
    })
    .await
}

pub(super) async fn list_job(mut call: Context) -> Result<Output, Error> {
    let record = Record::named_in(&mut call).await?;
    build(move || {
        let mut job = record.with_results();
        job.insert("jid", record.job.jid);
        Value::Map(job)
    })
    .await
}

pub(super) async fn print_job(mut call: Context) -> Result<Output, Error> {
    let record = Record::named_in(&mut call).await?;
    build(move || record.under_its_id()).await
}

pub(super) async fn exit_success(mut call: Context) -> Result<Output, Error> {
    let record = Record::named_in(&mut call).await?;
    build(move || {
        let succeeded = |id| record.answers.get(id).is_some_and(|answer| answer.retcode() == 0);
        let each = record.minions().into_iter().map(|id| (id.into(), succeeded(id).into()));
        Value::Map(Map(each.collect()))
    })
    .await
}

pub(super) async fn list_jobs(mut call: Context) -> Result<Output, Error> {
    let jobs = search(&mut call, ["search_function", "search_target"], usize::MAX).await?;
    let by_jid = |job: JobRow| (job.jid[..].into(), instance(&job).into());
    build(move || Value::Map(Map(jobs.into_iter().map(by_jid).collect()))).await
}

pub(super) async fn list_jobs_filter(mut call: Context) -> Result<Output, Error> {
    let (count, filter) =
        (call.number("count")?.unwrap_or(0).max(0), call.flag("filter_find_job", true)?);
    let wanted = |job: &JobRow| !filter || job.function != FIND_JOB;
    let jobs = history(&mut call, count as usize, wanted).await?;
    let with_jid = |job: JobRow| {
        let mut instance = instance(&job);
        instance.insert("JID", job.jid);
        instance
    };
    build(move || jobs.into_iter().map(with_jid).collect::<Value>()).await
}

pub(super) async fn last_run(mut call: Context) -> Result<Output, Error> {
    let Some(job) = search(&mut call, ["function", "target"], 1).await?.pop() else {
        return Ok(Value::from(false).into());
    };
    let record = Record::fetch(&mut call, job.jid).await?;
    build(move || record.under_its_id()).await
}

/// Asks the minions, as Salt does, since only they know what is really running.
pub(super) async fn active(mut call: Context) -> Result<Output, Error> {
    let everyone = Targeting::new("glob", &"*".into());
    let answers = call.survey(everyone, "saltutil.running", call.timeout()).await?;
    let mut active = Map::new();
    for (jid, running) in smol::unblock(move || by_job(answers)).await {
        // A minion may be running another master's job, which has no record here.
        let record = Record::fetch(&mut call, jid.clone()).await.ok();
        let mut job = record.as_ref().map(|record| instance(&record.job)).unwrap_or_default();
        job.insert("Running", running);
        let returned = record.into_iter().flat_map(|record| record.answers.into_keys());
        job.insert("Returned", returned.collect::<Value>());
        active.0.push((jid.into(), job.into()));
    }
    Ok(Value::Map(active).into())
}

/// From each minion's answer to `saltutil.running`, each job's list of `{minion: pid}`.
fn by_job(answers: BTreeMap<String, Answer>) -> BTreeMap<String, Vec<Value>> {
    let mut running = BTreeMap::<String, Vec<Value>>::new();
    for (id, answer) in answers {
        for job in answer.value().as_list().unwrap_or_default() {
            let Some(jid) = job.get("jid").and_then(Value::as_str) else { continue };
            running
                .entry(jid.into())
                .or_default()
                .push(map! { &id[..] => job.get("pid").cloned() });
        }
    }
    running
}
