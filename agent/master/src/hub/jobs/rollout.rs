//! One rollout: which minions hold the places in its batch, and whether more may start.
//!
//! As in Salt the batch slides: each minion that finishes frees its own place. A place goes only to
//! a minion that can start at once, so the absent ones hold nobody up.

use std::{
    collections::{BTreeSet, VecDeque},
    rc::Rc,
};

use skosh_core::{
    job::Status,
    time::{Duration, Instant},
};
use skosh_data::calendar::WallTime;

use crate::{
    control::queue::RolloutPlan,
    hub::Now,
    store::{KeyName, RolloutRecord, RolloutState},
};

/// How many rollouts may be unfinished at once.
pub const MAX_ROLLOUTS: usize = 64;
/// How long past its lifetime a rollout goes on for the minions that are connected.
pub const MAX_OVERRUN: Duration = Duration::from_secs(30 * 86_400);
/// How long a rollout counts on a minion that has gone away. It is enough for an update that fails
/// to be undone, with the default `trial_timeout`.
pub const ROLLOUT_PATIENCE: Duration = Duration::from_secs(660);

/// How far a job has come on one minion. Where a job id has several steps, the greatest is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunState {
    Cancelled,
    Lapsed,
    /// The minion's key was withdrawn, or the job reached it through another master.
    Skipped,
    Succeeded,
    Failed,
    /// It may have run, and no result is left.
    Unknown,
    /// It has not been sent, and the minion is away.
    Absent,
    /// It has not been sent, although the minion is connected.
    Waiting,
    Running,
    /// The minion went away with the job, and a rollout has stopped waiting for it.
    Lost,
}

impl RunState {
    pub(in crate::hub) fn of_result(status: Status, retcode: i32) -> Self {
        match status {
            Status::CANCELLED => Self::Cancelled,
            Status::LAPSED => Self::Lapsed,
            Status::WITHDRAWN | Status::RAN_ELSEWHERE => Self::Skipped,
            Status::UNKNOWN => Self::Unknown,
            Status::RETURNED | Status::CUT | Status::DROPPED if retcode == 0 => Self::Succeeded,
            _ => Self::Failed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cancelled => "cancelled",
            Self::Lapsed => "lapsed",
            Self::Skipped => "skipped",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Unknown => "unknown",
            Self::Absent => "absent",
            Self::Waiting => "waiting",
            Self::Running => "running",
            Self::Lost => "lost",
        }
    }
}

pub(super) struct Rollout {
    pub record: RolloutRecord,
    /// [`RolloutRecord::ends`] on the steady clock.
    pub ends: Instant,
    /// The minions that run the job, or may be sent it now.
    pub places: BTreeSet<KeyName>,
    /// The connected minions that wait only for a place.
    pub ready: BTreeSet<KeyName>,
    pub lost: BTreeSet<Rc<str>>,
    /// When each place that a minion has left may be filled again, earliest first.
    rests: VecDeque<Instant>,
}

impl Rollout {
    pub(super) fn begin(plan: RolloutPlan, minions: usize, lapses: WallTime, now: Now) -> Self {
        let record = RolloutRecord {
            batch: plan.batch.of(minions).min(minions) as u32,
            batch_wait: Duration::from_millis(plan.batch_wait_ms.min(MAX_OVERRUN.as_millis())),
            max_failures: plan.max_failures.map(|it| it.of(minions).try_into().unwrap_or(u32::MAX)),
            ends: WallTime(lapses.0 + MAX_OVERRUN.as_millis() * 1000),
            state: RolloutState::Running,
            failures: 0,
            last_finish: WallTime(0),
        };
        Self::load(record, BTreeSet::new(), BTreeSet::new(), now)
    }

    /// The store has only the latest finish, so every free place rests from then.
    pub(super) fn load(
        record: RolloutRecord,
        places: BTreeSet<KeyName>,
        lost: BTreeSet<Rc<str>>,
        now: Now,
    ) -> Self {
        let millis = |from: WallTime, to: WallTime| to.0.saturating_sub(from.0) / 1000;
        let rested = millis(record.last_finish, now.wall);
        let rests = match record.batch_wait.as_millis().saturating_sub(rested) {
            0 => Vec::new(),
            left => {
                let free = (record.batch as usize).saturating_sub(places.len());
                vec![now.steady + Duration::from_millis(left); free]
            }
        };
        let ends = now.steady + Duration::from_millis(millis(now.wall, record.ends));
        Self { record, ends, places, ready: BTreeSet::new(), lost, rests: rests.into() }
    }

    pub(super) fn is_held(&self) -> bool {
        self.record.state != RolloutState::Running
    }

    /// The next minion that is ready, if there is a place for it.
    pub(super) fn pop_ready(&mut self) -> Option<KeyName> {
        let has_room = self.places.len() + self.rests.len() < self.record.batch as usize;
        (has_room && !self.is_held()).then(|| self.ready.pop_first())?
    }

    /// Takes a minion out. Returns whether its failure has stopped the rollout.
    pub(super) fn finish(&mut self, name: &KeyName, state: RunState, now: Now) -> bool {
        self.ready.remove(name);
        let had_place = self.places.remove(name);
        let is_counted = self.lost.remove(&name.id);
        if is_counted || state < RunState::Succeeded {
            return false;
        }
        if had_place && self.record.batch_wait > Duration::ZERO {
            self.rests.push_back(now.steady + self.record.batch_wait);
            self.record.last_finish = now.wall;
        }
        self.record.failures += u32::from(state != RunState::Succeeded);
        let stops = self.record.state != RolloutState::Stopped
            && self.record.max_failures.is_some_and(|most| self.record.failures >= most);
        if stops {
            self.record.state = RolloutState::Stopped;
        }
        stops
    }

    pub(super) fn pause(&mut self) {
        if !self.is_held() {
            self.record.state = RolloutState::Paused;
        }
    }

    /// After a stop, as many failures are allowed again.
    pub(super) fn resume(&mut self) {
        if self.record.state == RolloutState::Stopped {
            self.record.failures = 0;
        }
        self.record.state = RolloutState::Running;
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.rests.front().copied()
    }

    pub(super) fn end_rests(&mut self, now: Instant) {
        while self.rests.pop_front_if(|until| *until <= now).is_some() {}
    }
}
