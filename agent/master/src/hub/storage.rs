//! The store, with the hub's record of when it must next be committed and who depends on that.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Deref, DerefMut},
};

use skosh_core::time::{Duration, Instant};

use super::Peer;
use crate::store::{self, Bounds, JobRowId, SIZE_CHECKS, Store};

/// How long presence and grains may wait for a commit. A crash meanwhile loses only those.
pub(super) const SAVE_DELAY: Duration = Duration::from_secs(1);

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
    /// When to check the history again, whatever has been added.
    trim_at: Option<Instant>,
    /// While results that are waited for keep the store over its limit, how far each job was read.
    crowded_by: Option<BTreeMap<JobRowId, i64>>,
    stats: StoreStats,
}

impl Storage {
    pub(super) fn new(store: Store) -> Self {
        let (promised, is_commit_due, save_at, history_growth, trim_at, crowded_by, stats) =
            Default::default();
        Self { store, promised, is_commit_due, save_at, history_growth, trim_at, crowded_by, stats }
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
        self.save_at.into_iter().chain(self.trim_at).min()
    }

    pub(super) fn handle_timer(&mut self, now: Instant) {
        if self.save_at.take_if(|due| *due <= now).is_some() {
            self.commit_at_flush();
        }
        if self.trim_at.take_if(|due| *due <= now).is_some() {
            self.trim_at_flush();
        }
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

    /// Has the history checked against its bounds, whatever was added.
    pub(super) fn trim_at_flush(&mut self) {
        self.history_growth = u64::MAX;
    }

    /// `awaited` is as in [`Bounds`].
    pub(super) fn is_trim_due(
        &self,
        limit: u64,
        awaited: impl FnOnce() -> BTreeMap<JobRowId, i64>,
    ) -> bool {
        self.history_growth >= limit / SIZE_CHECKS
            || self.crowded_by.as_ref().is_some_and(|before| *before != awaited())
    }

    pub(super) fn is_crowded(&self) -> bool {
        self.crowded_by.is_some()
    }

    /// No write may be waiting for a commit.
    pub(super) fn bound_history(&mut self, bounds: &Bounds<'_>, now: Instant) {
        let trimmed = self.store.trim(bounds).unwrap_or_else(|error| {
            log::error!("cannot remove old jobs from the store: {error}");
            Default::default()
        });
        self.history_growth = 0;
        self.crowded_by = trimmed.is_crowded.then(|| bounds.awaited.clone());
        self.trim_at = match trimmed.has_more {
            true => Some(now),
            false => trimmed.is_crowded.then_some(now + SAVE_DELAY),
        };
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
