//! The store, with the hub's record of when it must next be committed and who depends on that.

use std::{
    collections::BTreeSet,
    ops::{Deref, DerefMut},
};

use skosh_core::time::{Duration, Instant};

use super::Peer;
use crate::store::{self, Store};

/// How long presence and grains may wait for a commit. A crash meanwhile loses only those.
pub(super) const SAVE_DELAY: Duration = Duration::from_secs(1);
/// The history's size is checked each time it may have grown by this fraction of its limit.
const SIZE_CHECKS: u64 = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StoreStats {
    pub commits: u64,
    pub failed_commits: u64,
}

/// Reads and writes go straight to the [`Store`] inside.
pub(super) struct Storage {
    store: Store,
    /// The peers whose unreleased output is true only if the next commit succeeds.
    promised: BTreeSet<Peer>,
    is_commit_due: bool,
    /// When to commit the writes that nobody is waiting for.
    save_at: Option<Instant>,
    /// Bytes added to the history since its size was last checked.
    history_growth: u64,
    stats: StoreStats,
}

impl Storage {
    pub(super) fn new(store: Store) -> Self {
        let (promised, is_commit_due, save_at, history_growth, stats) = Default::default();
        Self { store, promised, is_commit_due, save_at, history_growth, stats }
    }

    pub(super) fn into_store(self) -> Store {
        self.store
    }

    pub(super) fn stats(&self) -> StoreStats {
        self.stats
    }

    /// Notes that what is being said to `peer` must be retracted if the next commit fails.
    pub(super) fn promise(&mut self, peer: Peer) {
        self.promised.insert(peer);
        self.commit_at_flush();
    }

    /// After a failed commit, gives each peer whose output must be retracted.
    pub(super) fn pop_promised(&mut self) -> Option<Peer> {
        self.promised.pop_first()
    }

    pub(super) fn commit_at_flush(&mut self) {
        self.is_commit_due = true;
    }

    pub(super) fn is_commit_due(&self) -> bool {
        self.is_commit_due
    }

    pub(super) fn save_soon(&mut self, now: Instant) {
        self.save_at(now + SAVE_DELAY);
    }

    /// Schedules a commit, unless one is scheduled already.
    pub(super) fn save_at(&mut self, due: Instant) {
        self.save_at.get_or_insert(due);
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.save_at
    }

    pub(super) fn handle_timer(&mut self) {
        self.save_at = None;
        self.commit_at_flush();
    }

    pub(super) fn commit(&mut self) -> store::Result<()> {
        self.is_commit_due = false;
        self.store.commit().inspect_err(|_| self.stats.failed_commits += 1)?;
        self.stats.commits += 1;
        self.promised.clear();
        Ok(())
    }

    pub(super) fn note_growth(&mut self, bytes: usize) {
        self.history_growth = self.history_growth.saturating_add(bytes as u64);
    }

    /// Has the next [`bound_history`](Self::bound_history) measure the store whatever was added.
    pub(super) fn force_size_check(&mut self) {
        self.history_growth = u64::MAX;
    }

    pub(super) fn bound_history(&mut self, limit: u64, now: Instant) {
        if self.history_growth >= limit / SIZE_CHECKS {
            self.history_growth = 0;
            self.store.shrink_to(limit - limit / SIZE_CHECKS);
            self.save_soon(now);
        }
    }
}

impl Deref for Storage {
    type Target = Store;

    fn deref(&self) -> &Store {
        &self.store
    }
}

impl DerefMut for Storage {
    fn deref_mut(&mut self) -> &mut Store {
        &mut self.store
    }
}
