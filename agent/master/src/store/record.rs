//! The record in the store: each minion's absences and its last highstate.

use rusqlite::params;
use skosh_core::cause::Cause;
use skosh_data::calendar::WallTime;

use super::{Result, Store, time};

/// Each of the record's tables, and its column that says how old a row is.
const TABLES: [(&str, &str); 4] = [
    ("absences", "ended"),
    ("dropped_absences", "time"),
    ("highstates", "time"),
    ("highstate_errors", "time"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Absence {
    /// The last sign of life before it.
    pub began: WallTime,
    pub ended: WallTime,
    /// Why the connection ended, as the master saw it.
    pub cause: Cause,
    /// What the minion said on its return: why it left, and what kept it away.
    pub account: (Cause, Cause),
}

/// A highstate that ran its states.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Highstate {
    pub time: WallTime,
    pub jid: String,
    pub is_test: bool,
    pub states: u32,
    /// How many states failed, changed something, and would have changed something.
    pub counts: [u32; 3],
    /// The ids of those, as a list of three lists in MessagePack. It may lack some, or be empty.
    pub names: Vec<u8>,
}

/// A highstate that ran no states.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HighstateError {
    pub time: WallTime,
    pub jid: String,
    pub error: String,
}

impl Store {
    pub fn add_absence(&mut self, minion: &str, absence: &Absence) {
        let Absence { began, ended, cause, account: (departure, obstacle) } = *absence;
        self.write(
            "REPLACE INTO absences (minion, ended, began, cause, departure, obstacle)
             VALUES (?, ?, ?, ?, ?, ?)",
            params![minion, ended.0 as i64, began.0 as i64, cause.0, departure.0, obstacle.0],
        );
    }

    /// Keeps the minion's latest absences, and counts the others as dropped, with `also_dropped`.
    pub fn bound_absences(&mut self, minion: &str, kept: usize, also_dropped: u32, now: WallTime) {
        let oldest = "DELETE FROM absences WHERE minion = ?1 AND ended <=
                      (SELECT ended FROM absences WHERE minion = ?1 ORDER BY ended DESC LIMIT 1 OFFSET ?2)";
        let dropped = self.write(oldest, params![minion, kept as i64]) as u32 + also_dropped;
        if dropped > 0 {
            self.write(
                "INSERT INTO dropped_absences (minion, count, time) VALUES (?1, ?2, ?3)
                 ON CONFLICT DO UPDATE SET count = count + ?2, time = ?3",
                params![minion, dropped, now.0 as i64],
            );
        }
    }

    /// Those that ended at `since` or later, oldest first.
    pub fn absences(&self, minion: &str, since: WallTime) -> Result<Vec<Absence>> {
        let sql = "SELECT began, ended, cause, departure, obstacle FROM absences
                   WHERE minion = ? AND ended >= ? ORDER BY ended";
        Ok(self.rows(sql, params![minion, since.0 as i64], |row| {
            let (cause, account) = (Cause(row.get(2)?), (Cause(row.get(3)?), Cause(row.get(4)?)));
            Ok(Absence { began: time(row, 0)?, ended: time(row, 1)?, cause, account })
        })?)
    }

    pub fn dropped_absences(&self, minion: &str) -> Result<i64> {
        let sql = "SELECT count FROM dropped_absences WHERE minion = ?";
        Ok(self.rows(sql, [minion], |row| row.get(0))?.pop().unwrap_or(0))
    }

    /// Whether a highstate that ran between `ran` and `now` is on record.
    pub fn has_later_highstate(&mut self, minion: &str, ran: WallTime, now: WallTime) -> bool {
        let sql = "SELECT 1 FROM highstates WHERE minion = ? AND time > ? AND time <= ?";
        !self
            .read_for_write(sql, params![minion, ran.0 as i64, now.0 as i64], |_| Ok(()))
            .is_empty()
    }

    pub fn save_highstate(&mut self, minion: &str, run: &Highstate, details: &[u8]) {
        let Highstate { time, jid, is_test, states, counts: [failed, changed, would], names } = run;
        self.write(
            "REPLACE INTO highstates
             (minion, time, jid, is_test, states, failed, changed, would_change, names, details)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                minion,
                time.0 as i64,
                jid,
                is_test,
                states,
                failed,
                changed,
                would,
                names,
                details
            ],
        );
        self.write("DELETE FROM highstate_errors WHERE minion = ?", [minion]);
    }

    pub fn save_highstate_error(&mut self, minion: &str, attempt: &HighstateError) {
        self.write(
            "REPLACE INTO highstate_errors (minion, time, jid, error) VALUES (?, ?, ?, ?)",
            params![minion, attempt.time.0 as i64, attempt.jid, attempt.error],
        );
    }

    /// Brings the minion's last highstate within `bytes`. The details go before the names.
    pub fn bound_highstate(&mut self, minion: &str, bytes: usize) {
        self.write(
            "UPDATE highstates SET details = x'', names = iif(length(names) > ?2, x'', names)
             WHERE minion = ?1 AND length(names) + length(details) > ?2",
            params![minion, bytes as i64],
        );
    }

    pub fn highstate(&self, minion: &str, since: WallTime) -> Result<Option<Highstate>> {
        let sql = "SELECT time, jid, is_test, states, failed, changed, would_change, names
                   FROM highstates WHERE minion = ? AND time >= ?";
        let mut found = self.rows(sql, params![minion, since.0 as i64], |row| {
            Ok(Highstate {
                time: time(row, 0)?,
                jid: row.get(1)?,
                is_test: row.get(2)?,
                states: row.get(3)?,
                counts: [row.get(4)?, row.get(5)?, row.get(6)?],
                names: row.get(7)?,
            })
        })?;
        Ok(found.pop())
    }

    /// The states of the last highstate that were not as they should be, as MessagePack. It is empty
    /// if none are kept.
    pub fn highstate_details(&self, minion: &str) -> Result<Vec<u8>> {
        let sql = "SELECT details FROM highstates WHERE minion = ?";
        Ok(self.rows(sql, [minion], |row| row.get(0))?.pop().unwrap_or_default())
    }

    pub fn highstate_error(&self, minion: &str, since: WallTime) -> Result<Option<HighstateError>> {
        let sql = "SELECT time, jid, error FROM highstate_errors WHERE minion = ? AND time >= ?";
        let mut found = self.rows(sql, params![minion, since.0 as i64], |row| {
            Ok(HighstateError { time: time(row, 0)?, jid: row.get(1)?, error: row.get(2)? })
        })?;
        Ok(found.pop())
    }

    /// Deletes what the record has of the minion from before `cutoff`, or with `None` all of it.
    pub fn expire_record(&mut self, minion: &str, cutoff: Option<WallTime>) {
        let cutoff = cutoff.map_or(i64::MAX, |it| it.0 as i64);
        for (table, age) in TABLES {
            let sql = format!("DELETE FROM {table} WHERE minion = ? AND {age} < ?");
            self.write(&sql, params![minion, cutoff]);
        }
    }
}
