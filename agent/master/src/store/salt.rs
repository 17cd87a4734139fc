//! What the bridge keeps: which keys Salt accepts, and the returns that it has yet to get.

use std::ops::Range;

use rusqlite::{Row, params};
use skosh_core::{job::Status, key::PublicKey};

use super::{JobRowId, KeyName, Result, Store};
use crate::control::{Answer, Packed};

// `CROSS JOIN` fixes the order of the tables. Searching `runs` or `results` by a range of jobs would
// read the rows of every minion of those jobs, for each minion.
pub(super) const PENDING_RETURNS: &str = "
    SELECT first, past, NOT EXISTS (
        SELECT 1 FROM salt_jobs AS steps CROSS JOIN runs ON runs.job = steps.job AND runs.minion = ?1
        WHERE steps.job >= command.first AND steps.job < command.past)
    FROM salt_debts CROSS JOIN salt_jobs AS command USING (job)
    WHERE minion = ?1 AND master = ?2 AND job = first ORDER BY salt_debts.job";
pub(super) const ANSWERS: &str = "
    SELECT function, status, retcode, body FROM jobs CROSS JOIN results ON job = place AND minion = ?
    WHERE place >= ? AND place < ? ORDER BY place";

/// A device's return that one Salt master has yet to get: rows of `salt_debts`.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingReturn {
    /// A job for each function of the command.
    pub steps: Range<JobRowId>,
    pub is_finished: bool,
}

impl Store {
    pub fn bridge_secret(&self) -> Result<Option<[u8; 32]>> {
        Ok(self.rows("SELECT secret FROM salt_bridge", [], |row| row.get(0))?.pop())
    }

    /// Also deletes the keys that were derived from the old secret.
    pub fn replace_bridge_secret(&mut self, secret: &[u8; 32]) {
        self.write("DELETE FROM salt_keys", []);
        self.write("DELETE FROM salt_bridge", []);
        self.write("INSERT INTO salt_bridge (secret) VALUES (?)", [secret]);
    }

    /// The master's pinned key, and the record of its jobs that guards against replay.
    pub fn salt_master(&self, master: &str) -> Result<(Option<String>, Option<Vec<u8>>)> {
        let sql = "SELECT pin, seen FROM salt_masters WHERE master = ?";
        Ok(self
            .rows(sql, [master], |row| Ok((row.get(0)?, row.get(1)?)))?
            .pop()
            .unwrap_or_default())
    }

    pub fn save_salt_pin(&mut self, master: &str, pin: &str) {
        let sql = "INSERT INTO salt_masters (master, pin) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET pin = ?2";
        self.write(sql, [master, pin]);
    }

    pub fn save_salt_seen(&mut self, master: &str, seen: &[u8]) {
        let sql = "INSERT INTO salt_masters (master, seen) VALUES (?1, ?2)
                   ON CONFLICT DO UPDATE SET seen = ?2";
        self.write(sql, params![master, seen]);
    }

    pub fn salt_identity(&self, name: &KeyName) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT identity FROM salt_keys WHERE id = ? AND key = ?";
        Ok(self.rows(sql, params![name.id, name.key.0], |row| row.get(0))?.pop())
    }

    pub fn save_salt_identity(&mut self, name: &KeyName, identity: &[u8]) {
        self.write(
            "REPLACE INTO salt_keys (id, key, identity) VALUES (?, ?, ?)",
            params![name.id, name.key.0, identity],
        );
    }

    /// Each key that the master accepts, with what [`Self::save_salt_blackout`] last stored for it.
    pub fn accepted_by_salt(&self, master: &str) -> Result<Vec<(KeyName, Option<Vec<u8>>)>> {
        let sql = "SELECT id, key, blackout FROM salt_accepted WHERE master = ?";
        Ok(self.rows(sql, [master], |row| {
            Ok((KeyName { id: row.get(0)?, key: PublicKey(row.get(1)?) }, row.get(2)?))
        })?)
    }

    /// `blackout` is that of the master's last pillar as MessagePack, or empty if it had none.
    pub fn save_salt_blackout(&mut self, master: &str, name: &KeyName, blackout: &[u8]) {
        let sql = "UPDATE salt_accepted SET blackout = ? WHERE id = ? AND key = ? AND master = ?";
        self.write(sql, params![blackout, name.id, name.key.0, master]);
    }

    pub fn save_salt_acceptance(&mut self, master: &str, name: &KeyName) {
        self.write(
            "REPLACE INTO salt_accepted (id, key, master) VALUES (?, ?, ?)",
            params![name.id, name.key.0, master],
        );
    }

    /// Also deletes the device's pending returns to that master.
    pub fn delete_salt_acceptance(&mut self, master: &str, name: &KeyName) {
        let sql = "DELETE FROM salt_accepted WHERE id = ? AND key = ? AND master = ?";
        self.write(sql, params![name.id, name.key.0, master]);
        let sql = "DELETE FROM salt_debts WHERE minion = ?
                   AND (SELECT master FROM salt_jobs WHERE salt_jobs.job = salt_debts.job) = ?";
        self.write(sql, params![name.id, master]);
    }

    pub fn add_salt_job(&mut self, master: &str, steps: Range<JobRowId>, receipt: &[u8]) {
        for job in steps.clone() {
            let receipt = (job == steps.start).then_some(receipt);
            let row = params![job, master, steps.start, steps.end, receipt];
            let sql = "INSERT INTO salt_jobs (job, master, first, past, receipt)
                       VALUES (?, ?, ?, ?, ?)";
            self.write(sql, row);
        }
    }

    /// Each open job that came from Salt, with its master and all the steps of its command.
    pub fn open_salt_jobs(&self) -> Result<Vec<(JobRowId, String, Range<JobRowId>)>> {
        let sql =
            "SELECT job, master, first, past FROM salt_jobs WHERE job IN (SELECT job FROM runs)";
        Ok(self.rows(sql, [], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?..row.get(3)?)))?)
    }

    pub fn add_pending_return(&mut self, minion: &str, steps: Range<JobRowId>) {
        for job in steps {
            self.write("INSERT INTO salt_debts (minion, job) VALUES (?, ?)", params![minion, job]);
        }
    }

    pub fn delete_pending_return(&mut self, minion: &str, steps: &Range<JobRowId>) {
        let sql = "DELETE FROM salt_debts WHERE minion = ? AND job >= ? AND job < ?";
        self.write(sql, params![minion, steps.start, steps.end]);
    }

    /// The device's pending returns to that master, from the oldest to the first that is finished.
    pub fn pending_returns(&self, master: &str, minion: &str) -> Result<Vec<PendingReturn>> {
        let read = |row: &Row<'_>| {
            Ok(PendingReturn { steps: row.get(0)?..row.get(1)?, is_finished: row.get(2)? })
        };
        self.rows_until(PENDING_RETURNS, [minion, master], read, |it| it.is_finished)
    }

    /// The receipt of the command that begins at `job`, and the call of that job.
    pub fn salt_receipt(&self, job: JobRowId) -> Result<(Vec<u8>, Vec<u8>)> {
        let sql = "SELECT receipt, call FROM salt_jobs JOIN jobs ON place = job WHERE job = ?";
        let mut rows = self.rows(sql, [job], |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.pop().unwrap_or_default())
    }

    /// The function of each step, and how it ended on `minion`.
    pub fn answers(&self, minion: &str, steps: &Range<JobRowId>) -> Result<Vec<(String, Answer)>> {
        Ok(self.rows(ANSWERS, params![minion, steps.start, steps.end], |row| {
            let (status, body) = (Status(row.get(1)?), Packed(row.get(3)?));
            Ok((row.get(0)?, Answer::Ended { status, retcode: row.get(2)?, body }))
        })?)
    }
}
