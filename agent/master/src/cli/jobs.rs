//! The `jobs.*` runners, in Salt's shapes.

use std::collections::BTreeMap;

use skosh_data::{
    calendar::{Civil, WallTime},
    glob, map, output,
    output::python_str,
    value::{Map, Value},
};

use super::{
    client::{Client, unexpected},
    print, python_list, remark,
    runner::Invocation,
};
use crate::control::{Answer, JobRow, Reply, Request, Targeting};

type Outcome = Result<Option<Value>, String>;

/// A job with all that is known of its minions.
struct Record {
    job: JobRow,
    answers: BTreeMap<String, Answer>,
    /// Those with no outcome yet, and whether each has been sent the job.
    waiting: Vec<(String, bool)>,
}

impl Record {
    fn named_in(call: &mut Invocation<'_>) -> Result<Self, String> {
        let jid = call.text("jid").unwrap_or_default().to_owned();
        Self::fetch(&mut call.client, jid)
    }

    fn fetch(client: &mut Client, jid: String) -> Result<Self, String> {
        let Reply::Job { job, mut waiting } = client.ask(&Request::Lookup { jid })? else {
            return Err(unexpected());
        };
        let mut answers = BTreeMap::new();
        while let Reply::Answer { minion, answer, .. } = client.receive()? {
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
}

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
fn history(
    client: &mut Client,
    count: usize,
    wanted: impl Fn(&JobRow) -> bool,
) -> Result<Vec<JobRow>, String> {
    let (mut found, mut before) = (Vec::new(), None);
    while found.len() < count {
        let Reply::Jobs(page) = client.ask(&Request::Jobs { before })? else {
            return Err(unexpected());
        };
        let Some(oldest) = page.last() else { break };
        before = Some(oldest.place);
        found.extend(page.into_iter().filter(&wanted));
    }
    found.truncate(count);
    found.reverse();
    Ok(found)
}

/// Searches by the globs in two arguments, each of which may hold several joined by commas.
fn search(
    call: &mut Invocation<'_>,
    [function, target]: [&str; 2],
    count: usize,
) -> Result<Vec<JobRow>, String> {
    let [function, target] =
        [function, target].map(|name| call.text(name).unwrap_or("*").to_owned());
    let matches = |patterns: &str, text: &str| {
        patterns.split(',').any(|pattern| glob::matches(pattern.trim(), text))
    };
    history(&mut call.client, count, |job| {
        let targets = match job.details.value().get("tgt") {
            Some(Value::List(ids)) => ids.iter().map(python_str).collect(),
            one => vec![one.map(python_str).unwrap_or_default()],
        };
        matches(&function, &job.function) && targets.iter().any(|text| matches(&target, text))
    })
}

pub(super) fn lookup_jid(call: &mut Invocation<'_>) -> Outcome {
    let (returned, missing) = (call.flag("returned", true)?, call.flag("missing", false)?);
    let record = Record::named_in(call)?;
    let mut results = if returned { record.each(Answer::value) } else { Map::new() };
    // Scripts take a minion's presence in the data to mean that it has finished, as with Salt.
    for (sent, title) in [(true, "Sent, with no result yet"), (false, "Queued, not sent yet")] {
        let ids: Vec<_> = record
            .waiting
            .iter()
            .filter(|(_, was_sent)| *was_sent == sent)
            .map(|(id, _)| id)
            .collect();
        if missing {
            results.0.extend(ids.iter().map(|id| (id[..].into(), "Minion did not return".into())));
        } else if !ids.is_empty() {
            remark(&format!("{title}: {}", python_list(ids)));
        }
    }
    print(&output::render(&results.into(), &call.output.style_of(&record.job.function)));
    Ok(None)
}

pub(super) fn list_job(call: &mut Invocation<'_>) -> Outcome {
    let record = Record::named_in(call)?;
    let mut job = record.with_results();
    job.insert("jid", &record.job.jid[..]);
    Ok(Some(job.into()))
}

pub(super) fn print_job(call: &mut Invocation<'_>) -> Outcome {
    let record = Record::named_in(call)?;
    Ok(Some(map! { &record.job.jid[..] => record.with_results() }))
}

pub(super) fn exit_success(call: &mut Invocation<'_>) -> Outcome {
    let record = Record::named_in(call)?;
    let succeeded = |id| record.answers.get(id).is_some_and(|answer| answer.retcode() == 0);
    Ok(Some(
        Map(record.minions().into_iter().map(|id| (id.into(), succeeded(id).into())).collect())
            .into(),
    ))
}

pub(super) fn list_jobs(call: &mut Invocation<'_>) -> Outcome {
    let jobs = search(call, ["search_function", "search_target"], usize::MAX)?;
    Ok(Some(
        Map(jobs.iter().map(|job| (job.jid[..].into(), instance(job).into())).collect()).into(),
    ))
}

pub(super) fn list_jobs_filter(call: &mut Invocation<'_>) -> Outcome {
    let (count, filter) =
        (call.number("count")?.unwrap_or(0).max(0), call.flag("filter_find_job", true)?);
    let jobs = history(&mut call.client, count as usize, |job| {
        !filter || job.function != "saltutil.find_job"
    })?;
    let with_jid = |job: &JobRow| {
        let mut instance = instance(job);
        instance.insert("JID", &job.jid[..]);
        instance
    };
    Ok(Some(jobs.iter().map(with_jid).collect()))
}

pub(super) fn last_run(call: &mut Invocation<'_>) -> Outcome {
    let Some(job) = search(call, ["function", "target"], 1)?.pop() else {
        return Ok(Some(false.into()));
    };
    let record = Record::fetch(&mut call.client, job.jid)?;
    Ok(Some(map! { &record.job.jid[..] => record.with_results() }))
}

/// Asks the minions, as Salt does, since only they know what is really running.
pub(super) fn active(call: &mut Invocation<'_>) -> Outcome {
    let mut running = BTreeMap::<String, Vec<Value>>::new();
    for (id, answer) in
        call.client.survey(Targeting::new("glob", &"*".into()), "saltutil.running", call.timeout)?
    {
        for job in answer.value().as_list().unwrap_or_default() {
            let Some(jid) = job.get("jid").and_then(Value::as_str) else { continue };
            running
                .entry(jid.into())
                .or_default()
                .push(map! { &id[..] => job.get("pid").cloned() });
        }
    }
    let mut active = Map::new();
    for (jid, running) in running {
        // A minion may be running another master's job, which has no record here.
        let record = Record::fetch(&mut call.client, jid.clone()).ok();
        let mut job = record.as_ref().map(|record| instance(&record.job)).unwrap_or_default();
        job.insert("Running", running);
        job.insert(
            "Returned",
            record
                .iter()
                .flat_map(|record| record.answers.keys())
                .map(String::as_str)
                .collect::<Value>(),
        );
        active.insert(jid, job);
    }
    Ok(Some(active.into()))
}
