//! Queued jobs and rollouts in the store.

use std::rc::Rc;

use rusqlite::params;
use skosh_core::{job::Status, time::Duration};
use skosh_data::calendar::WallTime;

use super::{JobRowId, Result, Store, time};

/// The store keeps these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RolloutState {
    Running = 0,
    Paused = 1,
    /// It has reached its limit on failures.
    Stopped = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RolloutRecord {
    pub batch: u32,
    pub batch_wait: Duration,
    pub max_failures: Option<u32>,
    /// When it gives up on the minions that have not started, even if they are connected.
    pub ends: WallTime,
    pub state: RolloutState,
    /// How many minions have failed since it began, or since it was resumed after a stop.
    pub failures: u32,
    pub last_finish: WallTime,
}

impl Store {
    pub fn mark_queued(&mut self, job: JobRowId) {
        self.write("INSERT INTO queued (job) VALUES (?)", [job]);
    }

    /// The queued jobs that some minion has yet to finish.
    pub fn open_queued_jobs(&self) -> Result<Vec<JobRowId>> {
        let sql =
            "SELECT job FROM queued WHERE EXISTS (SELECT 1 FROM runs WHERE runs.job = queued.job)";
        Ok(self.rows(sql, [], |row| row.get(0))?)
    }

    pub fn save_rollout(&mut self, job: JobRowId, record: &RolloutRecord) {
        let RolloutRecord { batch, batch_wait, max_failures, ends, state, failures, last_finish } =
            *record;
        self.write(
            "REPLACE INTO rollouts
             (job, batch, batch_wait, max_failures, ends, state, failures, last_finish)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                job,
                batch,
                batch_wait.as_millis() as i64,
                max_failures,
                ends.0 as i64,
                state as u8,
                failures,
                last_finish.0 as i64
            ],
        );
    }

    pub fn rollout(&self, job: JobRowId) -> Result<Option<RolloutRecord>> {
        let sql = "SELECT batch, batch_wait, max_failures, ends, state, failures, last_finish
                   FROM rollouts WHERE job = ?";
        let mut found = self.rows(sql, [job], |row| {
            Ok(RolloutRecord {
                batch: row.get(0)?,
                batch_wait: Duration::from_millis(row.get::<_, i64>(1)? as u64),
                max_failures: row.get(2)?,
                ends: time(row, 3)?,
                state: match row.get::<_, u8>(4)? {
                    0 => RolloutState::Running,
                    1 => RolloutState::Paused,
                    _ => RolloutState::Stopped,
                },
                failures: row.get(5)?,
                last_finish: time(row, 6)?,
            })
        })?;
        Ok(found.pop())
    }

    pub fn mark_lost(&mut self, job: JobRowId, minion: &str) {
        self.write("REPLACE INTO lost_runs (job, minion) VALUES (?, ?)", params![job, minion]);
    }

    pub fn lost_minions(&self, job: JobRowId) -> Result<Vec<Rc<str>>> {
        Ok(self.rows("SELECT minion FROM lost_runs WHERE job = ?", [job], |row| row.get(0))?)
    }

    /// Each minion's status and return code in the jobs that have this job id.
    pub fn endings(&self, jid: &str) -> Result<Vec<(Rc<str>, Status, i32)>> {
        let sql =
            "SELECT minion, status, retcode FROM jobs JOIN results ON job = place WHERE jid = ?";
        Ok(self.rows(sql, [jid], |row| Ok((row.get(0)?, Status(row.get(1)?), row.get(2)?)))?)
    }

    /// For a job that leaves the history.
    pub(super) fn unqueue(&mut self, job: JobRowId) {
        if self.write("DELETE FROM queued WHERE job = ?", [job]) > 0 {
            self.write("DELETE FROM rollouts WHERE job = ?", [job]);
            self.write("DELETE FROM lost_runs WHERE job = ?", [job]);
        }
    }
}
