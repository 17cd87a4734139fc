//! The `jobs.*` runners, in Salt's shapes.

use std::collections::{BTreeMap, BTreeSet};

use skosh_data::{
    args::{self, Arguments},
    calendar::{Civil, WallTime},
    glob, map,
    output::python_str,
    value::{Map, Value},
};

use super::{
    Context, Error, Output,
    context::{entry, item},
    times::{self, MONTHS},
};
use crate::control::{Answer, FIND_JOB, JobRow, Reply, Request, Targeting, pieces::Step};

/// `jobs.active` remembers this many bytes of job ids, to look each up once. At the limit it looks
/// up those that it has, and starts afresh.
const MAX_ACTIVE_BYTES: usize = 1 << 20;

/// A look at one job, whose results are read one at a time.
struct Lookup {
    job: JobRow,
    /// The minions whose result has not been read, and whether each has been sent the job.
    waiting: BTreeMap<String, bool>,
}

impl Lookup {
    async fn named_in(call: &mut Context) -> Result<Self, Error> {
        let jid = call.text("jid").unwrap_or_default().to_owned();
        Self::begin(call, jid).await
    }

    async fn begin(call: &mut Context, jid: String) -> Result<Self, Error> {
        match call.client.ask(Request::Lookup { jid }).await? {
            Reply::Job { job, waiting } => Ok(Self { job, waiting: waiting.into_iter().collect() }),
            _ => Err(Error::UnexpectedReply),
        }
    }

    /// A minion comes twice if its result is replaced meanwhile, and its later piece then wins.
    async fn next(&mut self, call: &mut Context) -> Result<Option<(String, Answer)>, Error> {
        let Reply::Answer { minion, answer, .. } = call.client.receive().await? else {
            return Ok(None);
        };
        self.waiting.remove(&minion);
        Ok(Some((minion, answer)))
    }

    /// Gives the job with its minions and their results, as the map at `path`.
    async fn put_at(mut self, call: &mut Context, path: &[Step]) -> Result<Output, Error> {
        let (minions, results) = (entry(path, 0, "Minions"), entry(path, 1, "Result"));
        call.put(path.to_vec(), instance(&self.job)).await?;
        call.put(minions.clone(), Value::List(Vec::new())).await?;
        call.put(results.clone(), Map::new()).await?;
        while let Some((id, answer)) = self.next(call).await? {
            let (result, retcode) = (entry(&results, 0, &id), answer.retcode());
            call.put_packed(entry(&result, 0, "return"), answer.into_packed()).await?;
            call.put(entry(&result, 1, "retcode"), retcode).await?;
            call.put(entry(&result, 2, "success"), retcode == 0).await?;
            call.put(item(&minions, &id, 0), id).await?;
        }
        for id in self.waiting.into_keys() {
            call.put(item(&minions, &id, 0), id).await?;
        }
        Ok(Output::VALUE)
    }

    async fn put_under_its_id(self, call: &mut Context) -> Result<Output, Error> {
        let path = entry(&[], 0, &self.job.jid);
        self.put_at(call, &path).await
    }
}

/// A job as Salt describes one, without its results.
fn instance(job: &JobRow) -> Map {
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

/// The jobs in the history, newest first. It holds one page at a time.
#[derive(Default)]
struct History {
    page: std::vec::IntoIter<JobRow>,
    before: Option<i64>,
}

impl History {
    async fn find(
        &mut self,
        call: &mut Context,
        wanted: impl Fn(&JobRow) -> bool,
    ) -> Result<Option<JobRow>, Error> {
        loop {
            if let Some(job) = self.page.find(&wanted) {
                return Ok(Some(job));
            }
            let request = Request::Jobs { before: self.before };
            let Reply::Jobs(page) = call.client.ask(request).await? else {
                return Err(Error::UnexpectedReply);
            };
            let Some(oldest) = page.last() else { return Ok(None) };
            self.before = Some(oldest.id);
            self.page = page.into_iter();
        }
    }
}

/// Matches jobs by the globs in two arguments, each of which may hold several joined by commas.
fn search(call: &Context, names: [&str; 2]) -> impl Fn(&JobRow) -> bool + use<> {
    let [function, target] = names.map(|name| call.text(name).unwrap_or("*").to_owned());
    let matches = |patterns: &str, text: &str| {
        patterns.split(',').any(|pattern| glob::matches(pattern.trim(), text))
    };
    move |job| {
        let targets = match job.details.value().get("tgt") {
            Some(Value::List(ids)) => ids.iter().map(python_str).collect(),
            one => vec![one.map(python_str).unwrap_or_default()],
        };
        matches(&function, &job.function) && targets.iter().any(|text| matches(&target, text))
    }
}

/// As in Salt, one equal entry is enough.
fn shares_metadata(job: &JobRow, wanted: &Map) -> bool {
    let details = job.details.value();
    let own = details.get("metadata").and_then(Value::as_map);
    own.is_some_and(|own| own.iter().any(|pair| wanted.0.contains(pair)))
}

pub(super) async fn lookup_jid(call: &mut Context) -> Result<Output, Error> {
    let (returned, missing) = (call.flag("returned", true)?, call.flag("missing", false)?);
    let mut lookup = Lookup::named_in(call).await?;
    while let Some((id, answer)) = lookup.next(call).await? {
        if returned {
            call.put_packed(entry(&[], 0, &id), answer.into_packed()).await?;
        }
    }
    let mut notes = Vec::new();
    // As with Salt, scripts take a minion's presence in the data to mean that it has finished.
    for (rank, sent, title) in
        [(1, true, "Sent, with no result yet"), (2, false, "Queued, not sent yet")]
    {
        let waiting = lookup.waiting.iter().filter(|(_, was_sent)| **was_sent == sent);
        let ids: Vec<_> = waiting.map(|(id, _)| &id[..]).collect();
        if missing {
            for id in ids {
                call.put(entry(&[], rank, id), "Minion did not return").await?;
            }
        } else if !ids.is_empty() {
            notes.push(format!("{title}: {}", python_str(&ids.into_iter().collect())));
        }
    }
    Ok(Output::Value { returned_by: Some(lookup.job.function), notes })
}

pub(super) async fn list_job(call: &mut Context) -> Result<Output, Error> {
    let lookup = Lookup::named_in(call).await?;
    call.put(entry(&[], 2, "jid"), &lookup.job.jid[..]).await?;
    lookup.put_at(call, &[]).await
}

pub(super) async fn print_job(call: &mut Context) -> Result<Output, Error> {
    Lookup::named_in(call).await?.put_under_its_id(call).await
}

pub(super) async fn exit_success(call: &mut Context) -> Result<Output, Error> {
    let mut lookup = Lookup::named_in(call).await?;
    while let Some((id, answer)) = lookup.next(call).await? {
        call.put(entry(&[], 0, &id), answer.retcode() == 0).await?;
    }
    for id in lookup.waiting.keys() {
        call.put(entry(&[], 0, id), false).await?;
    }
    Ok(Output::VALUE)
}

pub(super) async fn list_jobs(call: &mut Context) -> Result<Output, Error> {
    let by_name = search(call, ["search_function", "search_target"]);
    let time = |name| {
        let read = |text: &str| {
            times::parse(text, skosh_host::clock::wall()).ok_or(Error::NotATime(name, text.into()))
        };
        call.text(name).map(read).transpose().map(|time| time.map(|time| time.0))
    };
    let period = time("start_time")?.unwrap_or(0)..=time("end_time")?.unwrap_or(u64::MAX);
    let metadata = match call.text("search_metadata").map(args::typed) {
        None => None,
        Some(Value::Map(pairs)) => Some(pairs),
        Some(_) => return Err(Error::NotAMap("search_metadata")),
    };
    let wanted = |job: &JobRow| {
        period.contains(&job.created)
            && by_name(job)
            && metadata.iter().all(|it| shares_metadata(job, it))
    };
    let mut history = History::default();
    while let Some(job) = history.find(call, &wanted).await? {
        call.put(entry(&[], job.id, &job.jid), instance(&job)).await?;
    }
    Ok(Output::VALUE)
}

pub(super) async fn list_jobs_filter(call: &mut Context) -> Result<Output, Error> {
    let (count, filter) = (call.number("count")?.unwrap_or(0), call.flag("filter_find_job", true)?);
    let wanted = |job: &JobRow| !filter || job.function != FIND_JOB;
    let mut history = History::default();
    call.put(Vec::new(), Value::List(Vec::new())).await?;
    for _ in 0..count {
        let Some(job) = history.find(call, wanted).await? else { break };
        let mut instance = instance(&job);
        instance.insert("JID", job.jid);
        call.put(item(&[], "", job.id), instance).await?;
    }
    Ok(Output::VALUE)
}

pub(super) async fn last_run(call: &mut Context) -> Result<Output, Error> {
    let wanted = search(call, ["function", "target"]);
    let Some(JobRow { jid, .. }) = History::default().find(call, wanted).await? else {
        call.put(Vec::new(), false).await?;
        return Ok(Output::VALUE);
    };
    Lookup::begin(call, jid).await?.put_under_its_id(call).await
}

/// The ids of running jobs that have yet to be looked up. Minions choose them, and how many.
#[derive(Default)]
struct ActiveJobs {
    jids: BTreeSet<String>,
    bytes: usize,
}

impl ActiveJobs {
    /// Returns whether there is room for more.
    fn note(&mut self, jid: &str) -> bool {
        if self.jids.insert(jid.into()) {
            self.bytes += size_of::<String>() + jid.len();
        }
        self.bytes < MAX_ACTIVE_BYTES
    }

    /// Gives what the history has of each job, and forgets them.
    async fn describe(&mut self, call: &mut Context) -> Result<(), Error> {
        for jid in std::mem::take(self).jids {
            let path = entry(&[], 0, &jid);
            let returned = entry(&path, 1, "Returned");
            call.put(returned.clone(), Value::List(Vec::new())).await?;
            // A minion may be running another master's job, which has no record here.
            let mut lookup = match Lookup::begin(call, jid).await {
                Err(Error::Hub(_)) => continue,
                lookup => lookup?,
            };
            call.put(path, instance(&lookup.job)).await?;
            while let Some((id, _)) = lookup.next(call).await? {
                call.put(item(&returned, &id, 0), id).await?;
            }
        }
        Ok(())
    }
}

/// Asks the minions, as Salt does, since only they know what is really running.
pub(super) async fn active(call: &mut Context) -> Result<Output, Error> {
    let everyone = Targeting::new("glob", &"*".into());
    let mut survey =
        call.survey(everyone, "saltutil.running", &Arguments::default(), call.timeout()).await?;
    let mut active = ActiveJobs::default();
    while let Some((id, answer)) = survey.next().await? {
        for (number, job) in (0..).zip(answer.value().as_list().unwrap_or_default()) {
            let Some(jid) = job.get("jid").and_then(Value::as_str) else { continue };
            let running = entry(&entry(&[], 0, jid), 0, "Running");
            call.put(item(&running, &id, number), map! { &id[..] => job.get("pid").cloned() })
                .await?;
            if !active.note(jid) {
                active.describe(call).await?;
            }
        }
    }
    active.describe(call).await?;
    Ok(Output::VALUE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ids_of_active_jobs_are_counted_once_and_up_to_their_limit() {
        let mut active = ActiveJobs::default();
        let jid = |number: usize| format!("{number:0width$}", width = 1024 - size_of::<String>());
        for number in 1..MAX_ACTIVE_BYTES / 1024 {
            assert!(active.note(&jid(number)) && active.note(&jid(number)));
        }
        assert!(!active.note(&jid(0)));
    }
}
