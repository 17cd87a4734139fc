//! Queued jobs and rollouts: moving them on, and what an operator sees of them and does to them.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use skosh_core::{cause::Cause, job::Status, time::Duration};
use skosh_data::map;

use super::Hub;
use crate::{
    control::{JobRow, Reply, queue::Steering},
    hub::{Error, Obstacle, ROLLOUT_PATIENCE, RunState},
    store::{Job, JobRowId, KeyName, RolloutRecord},
};

/// How far a job has come on each of its minions.
pub struct Progress {
    pub job: JobRow,
    pub rollout: Option<RolloutRecord>,
    pub minions: BTreeMap<Rc<str>, RunState>,
}

impl Hub {
    /// Sends the queued jobs whose turn has come.
    pub(super) fn advance_queue(&mut self) {
        while let Some(name) = self.jobs.pop_due() {
            self.links.link_of(&name).and_then(|peer| self.dispatch(peer));
        }
    }

    /// Call it when a job has ended on a minion, before that minion is counted as finished.
    pub(super) fn end_turn(&mut self, name: &KeyName, id: JobRowId, status: Status, retcode: i32) {
        let state = RunState::of_result(status, retcode);
        if self.jobs.end_turn(name, id, state, &mut self.storage, self.now) {
            self.announce_stop(id);
        }
    }

    fn announce_stop(&mut self, id: JobRowId) -> Option<()> {
        let (job, failures) = (self.jobs.get(id)?, self.jobs.rollout(id)?.failures);
        let (jid, waiting) = (&job.jid[..], self.jobs.unsent_on(id).len() as i64);
        (waiting > 0).then_some(())?;
        log::warn!(
            "stopped the rollout {jid} ({}) at failure {failures}, with {waiting} still to start; \
             see `skosh-run jobs.progress {jid}`",
            job.function
        );
        self.subscribers.emit_stored(format_args!("skosh/rollout/{jid}/stopped"), self.now.wall, || {
            map! { "jid" => jid, "fun" => &job.function[..], "failures" => failures, "waiting" => waiting }
        });
        Some(())
    }

    /// For how long this master has been waiting for the minion. `None` while it is connected.
    fn time_away(&self, name: &KeyName) -> Option<Duration> {
        let key = self.keys.get(name).filter(|_| self.links.link_of(name).is_none())?;
        let millis = self.now.wall.0.saturating_sub(key.record().last_seen.0) / 1000;
        Some(Duration::from_millis(millis).min(self.now.steady.since(self.started)))
    }

    /// A rollout can take longer than its lifetime. A minion that was still waiting for its turn then
    /// does not lose it to a short break, nor to a restart of the master.
    pub(super) fn keeps_its_turn(&self, name: &KeyName, id: JobRowId) -> bool {
        let was_waiting = || {
            let (record, job) = (self.keys.get(name)?.record(), self.jobs.get(id)?);
            Some(record.cause == Cause::MASTER_STOPPED || record.last_seen >= job.lapses)
        };
        self.jobs.is_rollout(id)
            && was_waiting() == Some(true)
            && self.time_away(name).is_some_and(|away| away < ROLLOUT_PATIENCE)
    }

    /// Stops waiting for the minions that have been away for too long, and ends the rollouts that
    /// have run for too long.
    pub(super) fn review_rollouts(&mut self) {
        for (id, is_over) in self.jobs.rollouts(self.now.steady) {
            let runs: Vec<_> = self.jobs.runs_of(id).map(|(it, sent)| (it.clone(), sent)).collect();
            let has_lapsed = self.jobs.has_lapsed(id, self.now.steady);
            for (name, is_sent) in runs {
                let is_gone = self.time_away(&name).is_some_and(|away| away >= ROLLOUT_PATIENCE);
                if !is_sent && (is_over || (is_gone && has_lapsed)) {
                    self.fail_job(&name, id, Status::LAPSED);
                } else if is_sent
                    && is_gone
                    && !self.jobs.is_lost(id, &name.id)
                    && self.jobs.give_up_place(&name, id, &mut self.storage, self.now)
                {
                    self.announce_stop(id);
                }
            }
        }
    }

    /// The change is on disk before it is answered for.
    pub(super) fn steer(&mut self, jid: &str, steering: &Steering) -> Result<Reply, Error> {
        // Earlier writes must not be lost with this change.
        self.commit()?;
        let job = self.storage.job(jid)?.ok_or_else(|| Error::NoSuchJob(jid.into()))?;
        let reply = match steering {
            Steering::Cancel(among) => Reply::Cancelled(self.cancel(jid, among.as_deref())),
            _ if self.storage.rollout(job.id)?.is_none() => return Err(Error::NoRollout(job.jid)),
            _ => {
                let pauses = *steering == Steering::Pause;
                let changed = self.jobs.set_paused(job.id, pauses, &mut self.storage);
                changed.ok_or(Error::RolloutOver(job.jid))?;
                Reply::Done
            }
        };
        self.commit()?;
        match &reply {
            Reply::Cancelled(ids) => {
                log::info!("cancelled job {jid} on {} of its minions", ids.len())
            }
            _ if *steering == Steering::Pause => log::info!("paused the rollout {jid}"),
            _ => log::info!("resumed the rollout {jid}"),
        }
        Ok(reply)
    }

    fn cancel(&mut self, jid: &str, among: Option<&[String]>) -> Vec<String> {
        let among: Option<BTreeSet<_>> = among.map(|ids| ids.iter().map(String::as_str).collect());
        let mut cancelled = BTreeSet::new();
        // The last step of a command from Salt goes first, or it would lapse with the one before.
        for id in self.jobs.with_jid(jid).into_iter().rev() {
            for name in self.jobs.unsent_on(id) {
                if among.as_ref().is_none_or(|ids| ids.contains(&*name.id)) {
                    self.fail_job(&name, id, Status::CANCELLED);
                    cancelled.insert(name.id.to_string());
                }
            }
        }
        cancelled.into_iter().collect()
    }

    pub fn progress(&self, jid: &str) -> Result<Progress, Error> {
        let job = self.storage.job(jid)?.ok_or_else(|| Error::NoSuchJob(jid.into()))?;
        let mut minions = BTreeMap::new();
        let mut note = |id: Rc<str>, state: RunState| {
            minions.entry(id).and_modify(|it| *it = state.max(*it)).or_insert(state);
        };
        for (id, status, retcode) in self.storage.endings(jid)? {
            note(id, RunState::of_result(status, retcode));
        }
        for id in self.jobs.with_jid(jid) {
            for (name, is_sent) in self.jobs.runs_of(id) {
                let state = match (is_sent, self.links.link_of(name)) {
                    (true, None) if self.jobs.is_lost(id, &name.id) => RunState::Lost,
                    (true, _) => RunState::Running,
                    (false, Some(_)) => RunState::Waiting,
                    (false, None) => RunState::Absent,
                };
                note(name.id.clone(), state);
            }
        }
        Ok(Progress { rollout: self.storage.rollout(job.id)?, job, minions })
    }

    /// The jobs that the minion has yet to be sent, oldest first, and what each waits for.
    pub fn unsent_jobs(&self, id: &Rc<str>) -> Vec<(Rc<Job>, Obstacle)> {
        let Some((name, _)) = self.keys.accepted(id) else { return Vec::new() };
        self.jobs.obstacles(name, self.links.link_of(name).is_some())
    }
}
