//! Whose turn it is among the queued jobs.
//!
//! A minion runs its queued jobs one at a time, oldest first. A rollout is one of them, and must
//! also give the minion a place. A rollout that is paused or stopped lets later jobs go past, so
//! that it does not hold back the repair of what it broke.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use skosh_api::catalogue::CATALOGUE;
use skosh_core::time::Instant;

use super::{
    Assignment, Jobs,
    rollout::{MAX_ROLLOUTS, Rollout, RunState},
};
use crate::{
    control::queue::Pace,
    hub::{Error, Now},
    store::{self, Job, JobRowId, KeyName, RolloutRecord, RolloutState, Store},
};

#[derive(Default)]
pub(super) struct Queue {
    /// The open jobs that take turns.
    jobs: BTreeSet<JobRowId>,
    rollouts: BTreeMap<JobRowId, Rollout>,
    /// The minions on which another job's turn may have come.
    due: BTreeSet<KeyName>,
}

/// Why a job has not been sent to a minion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Paused,
    Stopped,
    Absent,
    /// The id of the queued job that goes first.
    Job(String),
    /// The rollout's batch is full, or rests.
    Batch,
    /// The minion is full, or pillar or Salt must be heard from.
    NotReady,
}

/// A job that looks at other jobs or ends them would be of no use behind them.
fn takes_turns(function: &str) -> bool {
    !CATALOGUE.is_urgent(function) || CATALOGUE.function_or_default(function).restarts
}

impl Queue {
    pub(super) fn check_room(&self, pace: Pace) -> Result<(), Error> {
        match pace {
            Pace::Rollout(_) if self.rollouts.len() >= MAX_ROLLOUTS => Err(Error::TooManyRollouts),
            _ => Ok(()),
        }
    }

    /// Gives a new job its place in the queue, if it is to have one.
    pub(super) fn add(
        &mut self,
        (id, job): (JobRowId, &Job),
        pace: Pace,
        minions: usize,
        store: &mut Store,
        now: Now,
    ) {
        match pace {
            Pace::Queued if takes_turns(&job.function) => {}
            Pace::AtOnce | Pace::Queued => return,
            Pace::Rollout(plan) => {
                let rollout = Rollout::begin(plan, minions, job.lapses, now);
                store.save_rollout(id, &rollout.record);
                self.rollouts.insert(id, rollout);
            }
        }
        store.mark_queued(id);
        self.jobs.insert(id);
    }

    pub(super) fn has_place(&self, name: &KeyName, id: JobRowId) -> bool {
        self.rollouts.get(&id).is_some_and(|rollout| rollout.places.contains(name))
    }

    /// The queued job that a minion with these assignments runs now, or else the one that is next.
    fn head(&self, assignments: &[Assignment]) -> Option<JobRowId> {
        let mut queued = assignments.iter().filter(|it| self.jobs.contains(&it.job));
        let is_held = |it: &Assignment| self.rollouts.get(&it.job).is_some_and(Rollout::is_held);
        let running = queued.clone().find(|it| it.sent.is_some());
        running.or_else(|| queued.find(|it| !is_held(it))).map(|it| it.job)
    }
}

impl Jobs {
    /// Call it once the open jobs have been loaded.
    pub(super) fn load_queue(&mut self, store: &Store, now: Now) -> store::Result<()> {
        self.queue = Queue::default();
        for id in store.open_queued_jobs()? {
            let Some(job) = self.get(id).cloned() else { continue };
            if let Some(record) = store.rollout(id)? {
                let lost = BTreeSet::from_iter(store.lost_minions(id)?);
                let running =
                    self.runs_of(id).filter(|(name, sent)| *sent && !lost.contains(&name.id));
                let places = running.map(|(name, _)| name.clone()).collect();
                self.queue.rollouts.insert(id, Rollout::load(record, places, lost, now));
            } else if !takes_turns(&job.function) {
                continue;
            }
            self.queue.jobs.insert(id);
        }
        Ok(())
    }

    /// The minions that have yet to finish the job, and whether each has been sent it.
    pub(in crate::hub) fn runs_of(&self, id: JobRowId) -> impl Iterator<Item = (&KeyName, bool)> {
        self.assignments.iter().filter_map(move |(name, list)| {
            Some((name, list.iter().find(|it| it.job == id)?.sent.is_some()))
        })
    }

    pub(in crate::hub) fn unsent_on(&self, id: JobRowId) -> Vec<KeyName> {
        self.runs_of(id).filter(|(_, sent)| !sent).map(|(name, _)| name.clone()).collect()
    }

    /// The open jobs that have this job id, oldest first.
    pub(in crate::hub) fn with_jid(&self, jid: &str) -> Vec<JobRowId> {
        self.open.iter().filter(|(_, open)| open.job.jid == jid).map(|(&id, _)| id).collect()
    }

    /// Gives a test of whether an unsent job of the minion's must wait for its turn.
    pub(in crate::hub) fn out_of_turn(&self, name: &KeyName) -> impl Fn(JobRowId) -> bool {
        let queue = &self.queue;
        let head = if queue.jobs.is_empty() { None } else { queue.head(self.of(name)) };
        let turn = head.filter(|&id| !self.is_rollout(id) || queue.has_place(name, id));
        move |id| queue.jobs.contains(&id) && turn != Some(id)
    }

    /// If a rollout is next for this connected minion, has it wait for a place there.
    pub(in crate::hub) fn ask_for_place(&mut self, name: &KeyName) -> Option<()> {
        (!self.queue.rollouts.is_empty()).then_some(())?;
        let id = self.next_to_start(name)?;
        let rollout = self.queue.rollouts.get_mut(&id)?;
        (!rollout.places.contains(name)).then(|| _ = rollout.ready.insert(name.clone()))
    }

    fn next_to_start(&self, name: &KeyName) -> Option<JobRowId> {
        self.queue.head(self.of(name)).filter(|&id| self.unsent(name).any(|it| it == id))
    }

    /// The next minion that may now have a queued job to be sent. This fills the rollouts' places.
    pub(in crate::hub) fn pop_due(&mut self) -> Option<KeyName> {
        while self.queue.due.is_empty() {
            let mut rollouts = self.queue.rollouts.iter_mut();
            let (id, name) = rollouts.find_map(|(&id, it)| Some((id, it.pop_ready()?)))?;
            // Another job may have gone first since the minion asked. It then asks again later.
            if self.next_to_start(&name) == Some(id) {
                self.queue.rollouts.get_mut(&id)?.places.insert(name.clone());
                return Some(name);
            }
        }
        self.queue.due.pop_first()
    }

    /// A minion that has left keeps a place only if it has been sent the job.
    pub(in crate::hub) fn note_departure(&mut self, name: &KeyName) {
        for it in self.assignments.get(name).into_iter().flatten().filter(|it| it.sent.is_none()) {
            if let Some(rollout) = self.queue.rollouts.get_mut(&it.job) {
                rollout.ready.remove(name);
                rollout.places.remove(name);
            }
        }
    }

    /// Passes the turn on from a job that has ended on a minion, before that minion is counted as
    /// finished. Returns whether that has stopped a rollout.
    pub(in crate::hub) fn end_turn(
        &mut self,
        name: &KeyName,
        id: JobRowId,
        state: RunState,
        store: &mut Store,
        now: Now,
    ) -> bool {
        if !self.queue.jobs.contains(&id) {
            return false;
        }
        self.queue.due.insert(name.clone());
        let stops = self.change_rollout(id, store, |rollout| rollout.finish(name, state, now));
        if self.open.get(&id).is_none_or(|open| open.unfinished == 1) {
            self.queue.jobs.remove(&id);
            self.queue.rollouts.remove(&id);
        }
        stops == Some(true)
    }

    /// Counts a minion that went away with the job as a failure, and frees its place. Its result is
    /// still taken if it comes. Returns whether that has stopped the rollout.
    pub(in crate::hub) fn give_up_place(
        &mut self,
        name: &KeyName,
        id: JobRowId,
        store: &mut Store,
        now: Now,
    ) -> bool {
        store.mark_lost(id, &name.id);
        let stops = self.change_rollout(id, store, |rollout| {
            let stops = rollout.finish(name, RunState::Lost, now);
            rollout.lost.insert(name.id.clone());
            stops
        });
        stops == Some(true)
    }

    /// `None` unless the job is an open rollout.
    pub(in crate::hub) fn set_paused(
        &mut self,
        id: JobRowId,
        is_paused: bool,
        store: &mut Store,
    ) -> Option<()> {
        self.change_rollout(id, store, if is_paused { Rollout::pause } else { Rollout::resume })
    }

    fn change_rollout<T>(
        &mut self,
        id: JobRowId,
        store: &mut Store,
        change: impl FnOnce(&mut Rollout) -> T,
    ) -> Option<T> {
        let rollout = self.queue.rollouts.get_mut(&id)?;
        let (before, result) = (rollout.record, change(rollout));
        if rollout.record != before {
            store.save_rollout(id, &rollout.record);
        }
        if rollout.record.state != before.state {
            // A rollout that is held or resumed changes which job is next on each of these.
            for name in self.unsent_on(id) {
                self.queue.rollouts.get_mut(&id)?.places.remove(&name);
                self.queue.due.insert(name);
            }
        }
        Some(result)
    }

    pub(in crate::hub) fn is_rollout(&self, id: JobRowId) -> bool {
        self.queue.rollouts.contains_key(&id)
    }

    pub(in crate::hub) fn rollout(&self, id: JobRowId) -> Option<&RolloutRecord> {
        self.queue.rollouts.get(&id).map(|rollout| &rollout.record)
    }

    pub(in crate::hub) fn is_lost(&self, id: JobRowId, minion: &Rc<str>) -> bool {
        self.queue.rollouts.get(&id).is_some_and(|rollout| rollout.lost.contains(minion))
    }

    /// Each open rollout, and whether it has run for as long as it may.
    pub(in crate::hub) fn rollouts(&self, now: Instant) -> Vec<(JobRowId, bool)> {
        self.queue.rollouts.iter().map(|(&id, rollout)| (id, rollout.ends <= now)).collect()
    }

    /// When the next wait between batches is over.
    pub(in crate::hub) fn rest_deadline(&self) -> Option<Instant> {
        self.queue.rollouts.values().filter_map(Rollout::deadline).min()
    }

    pub(in crate::hub) fn end_rests(&mut self, now: Instant) {
        self.queue.rollouts.values_mut().for_each(|rollout| rollout.end_rests(now));
    }

    /// The minion's unsent jobs, oldest first.
    pub(in crate::hub) fn obstacles(
        &self,
        name: &KeyName,
        is_connected: bool,
    ) -> Vec<(Rc<Job>, Obstacle)> {
        let (head, is_out_of_turn) = (self.queue.head(self.of(name)), self.out_of_turn(name));
        let obstacle = |id| match self.rollout(id).map(|it| it.state) {
            Some(RolloutState::Paused) => Some(Obstacle::Paused),
            Some(RolloutState::Stopped) => Some(Obstacle::Stopped),
            _ if !is_connected => Some(Obstacle::Absent),
            _ if !is_out_of_turn(id) => Some(Obstacle::NotReady),
            _ if head == Some(id) => Some(Obstacle::Batch),
            _ => Some(Obstacle::Job(self.get(head?)?.jid.clone())),
        };
        self.unsent(name).filter_map(|id| Some((self.get(id)?.clone(), obstacle(id)?))).collect()
    }
}
