//! The two bounds on the job history: age and size.

use std::collections::BTreeMap;

use rusqlite::params;
use skosh_core::job::Status;
use skosh_data::calendar::WallTime;

use super::{JobRowId, Result, Store, space::wal_share};

/// The size is checked each time the store may have grown by this fraction of its limit.
pub const SIZE_CHECKS: u64 = 16;
/// How far results that someone still waits for may take the store past its limit.
pub const MAX_AWAITED_BYTES: u64 = 256 << 20;
/// How many jobs one call drops for their age, so that it never holds up the master for long.
const EXPIRY_BATCH: usize = 1024;
/// How many results one statement deletes. Their pages fit the room that the store leaves free.
const DELETE_BATCH: usize = 128;
/// How many rows share a commit where the disk has ample room.
const AMPLE_BATCH: usize = 8192;

/// What the history must keep within.
pub struct Bounds<'a> {
    /// The bytes for the store's file and its log together.
    pub size: u64,
    /// Jobs that were over before this go.
    pub cutoff: WallTime,
    /// The jobs that a command waits for, and the arrival number up to which it has their results.
    pub awaited: &'a BTreeMap<JobRowId, i64>,
    /// Whether the chunks under this number belong to a body that may still be finished.
    pub is_arriving: &'a dyn Fn(u64) -> bool,
    /// Whether Salt is taking returns, so that those which it has yet to get are waited for too.
    pub is_salt_waiting: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Trimmed {
    /// Whether another call would get further.
    pub has_more: bool,
    /// Whether results that someone waits for keep the store over its limit.
    pub is_crowded: bool,
}

/// One call of [`Store::trim`].
struct Trim<'a> {
    store: &'a mut Store,
    bounds: &'a Bounds<'a>,
    /// The rows that have changed since the last commit, and how many may.
    rows: usize,
    batch: usize,
}

impl Store {
    /// Makes a job's age count from `now`, so that a late result is kept as long as a prompt one.
    pub fn keep_from(&mut self, id: JobRowId, now: WallTime) {
        self.write(
            "UPDATE jobs SET lapses = ?1 WHERE place = ?2 AND lapses < ?1",
            [now.0 as i64, id],
        );
    }

    /// Brings the store within its bounds, in commits of its own. No write may be waiting for one.
    ///
    /// Finished jobs go first, oldest first. An open job stays, since a minion has yet to finish
    /// it, and so does one that a command or Salt waits for. Those give up only the bodies of their
    /// results, and a body that is still waited for goes last of all.
    pub fn trim(&mut self, bounds: &Bounds<'_>) -> Result<Trimmed> {
        if self.damage().is_some() {
            return Ok(Trimmed::default());
        }
        self.set_limit(bounds.size);
        let room = bounds.size - wal_share(bounds.size);
        let target = room - bounds.size / SIZE_CHECKS;
        let batch = if self.has_ample_room() { AMPLE_BATCH } else { DELETE_BATCH };
        let removed = Trim { store: self, bounds, rows: 0, batch }.remove(target);
        let trimmed = removed.inspect_err(|_| self.roll_back())?;
        Ok(Trimmed { has_more: self.shrink_file(room)? || trimmed.has_more, ..trimmed })
    }
}

impl Trim<'_> {
    fn remove(&mut self, target: u64) -> Result<Trimmed> {
        self.drop_stray_chunks()?;
        let has_more = self.expire()?;
        self.drop_finished(target)?;
        let is_crowded = self.cut_bodies(target, true)?;
        self.cut_bodies(target + MAX_AWAITED_BYTES, false)?;
        if self.store.has_writes() {
            self.store.commit_removal()?;
        }
        Ok(Trimmed { has_more, is_crowded })
    }

    fn drop_stray_chunks(&mut self) -> Result<()> {
        let sql = "SELECT DISTINCT peer FROM chunks";
        let mut bodies = self.store.rows(sql, [], |row| Ok(row.get::<_, i64>(0)? as u64))?;
        bodies.retain(|&body| !(self.bounds.is_arriving)(body));
        bodies.into_iter().try_for_each(|body| {
            self.store.drop_chunks(Some(body));
            self.count(DELETE_BATCH)
        })
    }

    /// Returns whether more jobs may be too old.
    fn expire(&mut self) -> Result<bool> {
        let sql = "SELECT place FROM jobs WHERE lapses < ?
                   AND NOT EXISTS (SELECT 1 FROM runs WHERE job = place) LIMIT ?";
        let limit = EXPIRY_BATCH + self.bounds.awaited.len();
        let ids =
            self.store.rows(sql, [self.bounds.cutoff.0 as i64, limit as i64], |row| row.get(0))?;
        ids.iter().try_for_each(|&id| self.drop_job(id))?;
        Ok(ids.len() == limit)
    }

    fn drop_finished(&mut self, target: u64) -> Result<()> {
        let next =
            "SELECT place FROM jobs WHERE place > ? AND place < (SELECT max(place) FROM jobs)
                    AND NOT EXISTS (SELECT 1 FROM runs WHERE job = place)
                    AND NOT EXISTS (SELECT 1 FROM salt_debts WHERE job = place)
                    ORDER BY place LIMIT 1";
        let mut last = 0;
        while self.store.bytes_in_use()? > target {
            let Some(id) = self.store.rows(next, [last], |row| row.get(0))?.pop() else { break };
            self.drop_job(id)?;
            last = id;
        }
        Ok(())
    }

    /// Returns whether the store stays over `target` with a body that was spared.
    fn cut_bodies(&mut self, target: u64, spares_awaited: bool) -> Result<bool> {
        // Shorter bodies share their pages, so cutting them frees next to nothing.
        let next = "SELECT arrival, job, EXISTS (SELECT 1 FROM salt_debts AS debts
                        WHERE debts.minion = results.minion AND debts.job = results.job)
                    FROM results INDEXED BY long_results
                    WHERE length(body) > 1024 AND arrival > ? ORDER BY arrival LIMIT 1";
        let cut = "UPDATE results SET status = ?, body = x'' WHERE arrival = ?";
        let (mut last, mut has_spared) = (0, false);
        while self.store.bytes_in_use()? > target {
            let mut found: Vec<(i64, JobRowId, bool)> =
                self.store.rows(next, [last], |row| row.try_into())?;
            let Some((arrival, job, is_for_salt)) = found.pop() else { return Ok(has_spared) };
            let is_unread = self.bounds.awaited.get(&job).is_some_and(|&read| arrival > read);
            if spares_awaited && (is_unread || (is_for_salt && self.bounds.is_salt_waiting)) {
                has_spared = true;
            } else {
                let rows = self.store.write(cut, params![Status::DROPPED.0, arrival]);
                self.count(rows)?;
            }
            last = arrival;
        }
        Ok(false)
    }

    /// Leaves a job that a command waits for.
    fn drop_job(&mut self, id: JobRowId) -> Result<()> {
        if self.bounds.awaited.contains_key(&id) {
            return Ok(());
        }
        self.store.write("DELETE FROM salt_debts WHERE job = ?", [id]);
        let some_results = "DELETE FROM results WHERE arrival IN
                            (SELECT arrival FROM results WHERE job = ? LIMIT ?)";
        loop {
            match self.store.write(some_results, [id, DELETE_BATCH as i64]) {
                DELETE_BATCH => self.count(DELETE_BATCH)?,
                rows => {
                    self.store.write("DELETE FROM salt_jobs WHERE job = ?", [id]);
                    self.store.unqueue(id);
                    self.store.write("DELETE FROM jobs WHERE place = ?", [id]);
                    return self.count(rows + 1);
                }
            }
        }
    }

    /// Commits once a batch is full, or at once if a write has failed, which ends the call.
    fn count(&mut self, rows: usize) -> Result<()> {
        self.rows += rows;
        if self.rows >= self.batch || self.store.failure.is_some() {
            self.rows = 0;
            self.store.commit_removal()?;
        }
        Ok(())
    }
}
