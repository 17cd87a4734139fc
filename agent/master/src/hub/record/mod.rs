//! The record: what the master remembers of each minion for longer than it keeps jobs.
//!
//! It has a fixed part of the store, which is divided equally among the minions. So one that
//! reconnects all day, or returns huge diffs, loses only entries of its own.

mod highstate;

use std::{
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use skosh_core::time::{Duration, Instant};
use skosh_data::calendar::WallTime;

pub(super) use self::highstate::HighstateRun;
use super::{Now, Policy, keys::Keys};
use crate::store::{Absence, Store};

/// The record takes one part in this many of `job_cache_size`.
const STORE_PARTS: u64 = 4;
/// The most absences that are kept of one minion, and the fewest that there is always room for.
pub const MAX_ABSENCES: usize = 2000;
const MIN_ABSENCES: usize = 4;
/// The most bytes that are kept of the states in one minion's highstate.
pub const MAX_HIGHSTATE_BYTES: usize = 256 << 10;
/// What a row takes besides its minion's id and its blobs. A page of rows may be only half full.
const ROW_OVERHEAD: usize = 28;
/// How many minions one step of the sweep looks at, so that it never holds up the master for long.
const SWEEP_STEP: usize = 1024;
/// The pause after a sweep has been through every minion.
const SWEEP_PAUSE: Duration = Duration::from_secs(3600);

/// What each minion may have in the record.
#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// Its absences have this many bytes, and its highstate as many again.
    bytes: usize,
    /// Nothing older is kept.
    pub cutoff: WallTime,
}

impl Allowance {
    pub(super) fn new(policy: &Policy, keys: &Keys, now: Now) -> Self {
        // A stranger's key must not shrink anyone's share.
        let share = policy.job_cache_size / STORE_PARTS / keys.settled().max(1) as u64;
        Self { bytes: (share / 2) as usize, cutoff: now.before(policy.keep_record) }
    }

    fn absences(self, id: &str) -> usize {
        (self.bytes / (2 * (id.len() + ROW_OVERHEAD))).clamp(MIN_ABSENCES, MAX_ABSENCES)
    }

    fn highstate_bytes(self) -> usize {
        self.bytes.min(MAX_HIGHSTATE_BYTES)
    }
}

pub(super) struct Record {
    /// Like the arrivals that ended them, absences are written with the next commit, and again with
    /// the one after if that fails.
    unsaved: BTreeMap<Rc<str>, Unsaved>,
    /// The last id that the sweep under way has looked at.
    swept: Option<Rc<str>>,
    next_sweep: Instant,
}

#[derive(Default)]
struct Unsaved {
    absences: VecDeque<Absence>,
    dropped: u32,
}

impl Record {
    pub(super) fn new() -> Self {
        Self { unsaved: BTreeMap::new(), swept: None, next_sweep: Instant::START }
    }

    pub(super) fn add_absence(&mut self, id: &Rc<str>, absence: Absence, allowance: Allowance) {
        let unsaved = self.unsaved.entry(id.clone()).or_default();
        unsaved.absences.push_back(absence);
        if unsaved.absences.len() > allowance.absences(id) {
            unsaved.absences.pop_front();
            unsaved.dropped = unsaved.dropped.saturating_add(1);
        }
    }

    /// The minion's absences that the store does not have yet, oldest first.
    pub(super) fn unsaved(&self, id: &str) -> impl Iterator<Item = &Absence> {
        self.unsaved.get(id).into_iter().flat_map(|it| &it.absences)
    }

    /// Call it before each commit.
    pub(super) fn write_unsaved(&self, store: &mut Store, allowance: Allowance, now: WallTime) {
        for (id, Unsaved { absences, dropped }) in &self.unsaved {
            absences.iter().for_each(|absence| store.add_absence(id, absence));
            store.bound_absences(id, allowance.absences(id), *dropped, now);
        }
    }

    pub(super) fn handle_committed(&mut self) {
        self.unsaved.clear();
    }

    /// Has the next sweep start at once, since the bounds may have changed.
    pub(super) fn restart_sweep(&mut self) {
        (self.swept, self.next_sweep) = (None, Instant::START);
    }

    /// Holds some more minions to their allowance, which shrinks as time passes or the fleet grows.
    pub(super) fn sweep(&mut self, keys: &Keys, store: &mut Store, allowance: Allowance, now: Now) {
        if now.steady < self.next_sweep {
            return;
        }
        let ids = keys.iter().filter(|(_, key)| key.is_accepted()).map(|(name, _)| &name.id);
        let ids: Vec<_> =
            ids.filter(|&id| Some(id) > self.swept.as_ref()).take(SWEEP_STEP).collect();
        for id in &ids {
            store.expire_record(id, Some(allowance.cutoff));
            store.bound_absences(id, allowance.absences(id), 0, now.wall);
            store.bound_highstate(id, allowance.highstate_bytes());
        }
        self.swept = ids.get(SWEEP_STEP - 1).map(|&id| id.clone());
        if self.swept.is_none() {
            self.next_sweep = now.steady + SWEEP_PAUSE;
        }
    }
}
