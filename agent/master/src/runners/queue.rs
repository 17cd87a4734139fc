//! The runners that show and steer queued jobs and rollouts.

use std::collections::{BTreeMap, BTreeSet};

use skosh_api::call::Call;
use skosh_data::{
    calendar::WallTime,
    map,
    value::{Map, Value},
};

use super::{
    Context, Error, Output,
    context::{entry, item},
};
use crate::{
    control::{Reply, Request, queue::Steering},
    hub::{Obstacle, Progress, RunState},
    store::{Job, RolloutState},
};

/// `jobs.queued` repeats a job for each of its minions, so it leaves out arguments longer than this.
const SHOWN_CALL: usize = 1024;

pub(super) async fn queued(call: &mut Context) -> Result<Output, Error> {
    for id in call.targeted().await? {
        let jobs = call.read_hub(|hub| hub.unsent_jobs(&id[..].into()));
        for (number, (job, obstacle)) in (0..).zip(jobs) {
            call.put(item(&entry(&[], 0, &id), "", number), describe(&job, obstacle)).await?;
        }
    }
    Ok(Output::VALUE)
}

fn describe(job: &Job, obstacle: Obstacle) -> Value {
    let arguments = match job.call.len() {
        0..=SHOWN_CALL => Call::decode(&job.call).unwrap_or_default().arguments.to_salt(),
        _ => "(see jobs.list_job)".into(),
    };
    let waits_for = match obstacle {
        Obstacle::Paused => "jobs.resume, since the rollout is paused".into(),
        Obstacle::Stopped => "jobs.resume, since failures have stopped the rollout".into(),
        Obstacle::Absent => "the minion to connect".into(),
        Obstacle::Job(jid) => format!("job {jid}"),
        Obstacle::Batch => "a place in the batch".into(),
        Obstacle::NotReady => "the minion to be ready for it".into(),
    };
    map! {
        "jid" => &job.jid[..], "function" => &job.function[..], "arguments" => arguments,
        "queued" => job.created.to_string(), "lapses" => job.lapses.to_string(),
        "waits_for" => waits_for,
    }
}

fn read_progress(call: &Context) -> Result<Progress, Error> {
    Ok(call.read_hub(|hub| hub.progress(call.text("jid").unwrap_or_default()))?)
}

async fn steer(call: &mut Context, steering: Steering) -> Result<Reply, Error> {
    let jid = call.text("jid").unwrap_or_default().into();
    call.client.ask(Request::Steer { jid, steering }).await
}

pub(super) async fn cancel(call: &mut Context) -> Result<Output, Error> {
    let among = match call.text("tgt") {
        Some(_) => Some(call.targeted().await?),
        None => None,
    };
    if let Some(ids) = &among {
        let minions = read_progress(call)?.minions;
        if !ids.iter().any(|id| minions.contains_key(&id[..])) {
            return Err(Error::NotAmongItsMinions);
        }
    }
    let Reply::Cancelled(cancelled) = steer(call, Steering::Cancel(among.clone())).await? else {
        return Err(Error::UnexpectedReply);
    };
    let (among, just_now) = (among.map(BTreeSet::from_iter), BTreeSet::from_iter(&cancelled));
    let (mut too_late, mut never_ran) = (Map::new(), Map::new());
    for (id, state) in read_progress(call)?.minions {
        let id = id.to_string();
        let list = match state {
            _ if among.as_ref().is_some_and(|ids| !ids.contains(&id)) => continue,
            RunState::Cancelled if just_now.contains(&id) => continue,
            RunState::Cancelled | RunState::Lapsed | RunState::Skipped => &mut never_ran,
            _ => &mut too_late,
        };
        list.0.push((id.into(), state.name().into()));
    }
    let cancelled = Value::from_iter(cancelled);
    let value = map! { "cancelled" => cancelled, "too_late" => too_late, "never_ran" => never_ran };
    call.put(Vec::new(), value).await?;
    Ok(Output::VALUE)
}

/// The value of `jobs.progress` or `jobs.cancel` as a row under each id, for a grid.
pub(crate) fn by_minion(runner: &str, value: &Value) -> Option<Value> {
    let states = |key| value.get(key).and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let rows = match runner {
        "jobs.progress" => {
            states("minions").map(|(id, it)| (id.clone(), map! { "state" => it.clone() })).collect()
        }
        "jobs.cancel" => {
            let row = |outcome: &str, state: Value| map! { "outcome" => outcome, "state" => state };
            let cancelled = value.get("cancelled")?.as_list()?.iter();
            let mut rows: Vec<_> =
                cancelled.map(|id| (id.clone(), row("cancelled", Value::Nil))).collect();
            for outcome in ["too_late", "never_ran"] {
                rows.extend(states(outcome).map(|(id, it)| (id.clone(), row(outcome, it.clone()))));
            }
            rows
        }
        _ => return None,
    };
    Some(Map(rows).into())
}

/// Pauses or resumes a rollout, and returns how it then stands.
pub(super) async fn hold(call: &mut Context, steering: Steering) -> Result<Output, Error> {
    steer(call, steering).await?;
    call.put(Vec::new(), summary(&read_progress(call)?)).await?;
    Ok(Output::VALUE)
}

pub(super) async fn progress(call: &mut Context) -> Result<Output, Error> {
    let progress = read_progress(call)?;
    let mut value = summary(&progress);
    let states = progress.minions.iter().map(|(id, state)| ((**id).into(), state.name().into()));
    value.insert("minions", Map(states.collect()));
    call.put(Vec::new(), value).await?;
    Ok(Output::VALUE)
}

fn summary(Progress { job, rollout, minions }: &Progress) -> Map {
    let mut counts = BTreeMap::<_, i64>::new();
    minions.values().for_each(|&state| *counts.entry(state).or_default() += 1);
    let is_open = counts.keys().any(|&state| state >= RunState::Absent);
    let state = match rollout.map(|it| it.state) {
        _ if !is_open => "finished",
        Some(RolloutState::Paused) => "paused",
        Some(RolloutState::Stopped) => "stopped",
        Some(RolloutState::Running) | None => "running",
    };
    let mut summary = Map::new();
    summary.insert("jid", &job.jid[..]);
    summary.insert("function", &job.function[..]);
    summary.insert("started", WallTime(job.created).to_string());
    summary.insert("state", state);
    if let Some(rollout) = rollout {
        summary.insert("batch", rollout.batch);
        summary.insert("batch_wait", rollout.batch_wait.as_millis() as f64 / 1000.0);
        summary.insert("max_failures", rollout.max_failures);
        summary.insert("failures", rollout.failures);
    }
    let counts = counts.into_iter().map(|(state, count)| (state.name().into(), count.into()));
    summary.insert("counts", Map(counts.collect()));
    summary
}
