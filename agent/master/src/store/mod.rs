//! The master's SQLite store: keys, grains, presence, jobs, the record and the mine. The numbered
//! files in `migrations` are its format. A released one is never edited: a change is a new file.
//!
//! Writes gather in one transaction until [`Store::commit`]. They return nothing: the first that
//! fails dooms the transaction, the rest are skipped, and the commit reports it. So callers have
//! one place to handle failure, and it is the place where they must wait anyway.
//!
//! `open` checks a store before it is used, and `files` while it is. `history` and `space` keep it
//! within its bounds.

mod error;
mod files;
mod history;
mod jobs;
mod keys;
mod mark;
mod mine;
mod open;
mod queue;
mod record;
mod salt;
mod space;
#[cfg(test)]
mod tests;

use std::{
    cell::Cell,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, Params, Row};
use skosh_core::job::StoreId;
use skosh_data::calendar::WallTime;

pub use self::{
    error::{Damage, Error, Result},
    history::{Bounds, MAX_AWAITED_BYTES, SIZE_CHECKS, Trimmed},
    jobs::{Job, JobRowId, StoredResult},
    keys::{KeyName, KeyRecord},
    queue::{RolloutRecord, RolloutState},
    record::{Absence, Highstate, HighstateError},
    salt::PendingReturn,
};
use self::{files::Files, mark::Mark};

pub struct Store {
    db: Connection,
    /// Its id, and the count of its commits.
    mark: Mark,
    page_size: u64,
    /// The first error since the last commit, which that commit will report.
    failure: Option<Error>,
    /// Once there is any, nothing more is written, since that could only spread it.
    damage: Cell<Option<Damage>>,
    /// `None` for a store in memory, and for a copy.
    files: Option<Files>,
}

impl Store {
    /// Gives up the database as a kill would: what is not committed is lost.
    pub fn into_database(mut self) -> Connection {
        self.roll_back();
        self.db
    }

    pub fn database(&self) -> &Connection {
        &self.db
    }

    pub fn id(&self) -> StoreId {
        self.mark.id
    }

    /// What has been found wrong with the store since it was opened.
    pub fn damage(&self) -> Option<Damage> {
        self.damage.get()
    }

    /// Whether a commit has anything to do.
    pub fn has_writes(&self) -> bool {
        self.failure.is_some() || !self.db.is_autocommit()
    }

    /// Whether a write has failed, so that the next commit will.
    pub fn is_doomed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn last_alive(&self) -> Result<WallTime> {
        Ok(self.rows("SELECT alive FROM master", [], |row| time(row, 0))?.pop().unwrap_or_default())
    }

    pub fn set_alive(&mut self, now: WallTime) {
        self.write("UPDATE master SET alive = ?", [now.0 as i64]);
    }

    /// Makes every write since the last commit durable, or none of them.
    pub fn commit(&mut self) -> Result<()> {
        self.commit_if(Self::check_room)
    }

    /// Commits writes that make room, and so may use the room that others must leave.
    fn commit_removal(&mut self) -> Result<()> {
        self.commit_if(|_| Ok(())).inspect(|()| self.empty_wal())
    }

    fn commit_if(&mut self, check: fn(&Self) -> Result<()>) -> Result<()> {
        let outcome = self.try_commit(check);
        if outcome.is_err() {
            self.roll_back();
            // What the transaction has spilled into the log would otherwise keep its room.
            if matches!(outcome, Err(Error::Full | Error::HeldByReader)) {
                self.empty_wal();
            }
        }
        outcome
    }

    fn try_commit(&mut self, check: fn(&Self) -> Result<()>) -> Result<()> {
        self.check_files()?;
        if !self.has_writes() {
            return Ok(());
        }
        let commits = self.mark.commits + 1;
        self.write("UPDATE OR FAIL master SET commits = ?", [commits as i64]);
        self.failure.take().map_or_else(|| check(self), Err)?;
        self.execute("COMMIT", [])?;
        self.mark.commits = commits;
        self.write_mark();
        self.bound_wal();
        Ok(())
    }

    /// Drops every write since the last commit.
    pub fn roll_back(&mut self) {
        self.failure = None;
        // This fails only if SQLite has rolled back by itself.
        let _ = self.execute("ROLLBACK", []);
    }

    /// Opens a transaction if there is none. Returns whether it can still be committed.
    fn begin(&mut self) -> bool {
        if let Some(damage) = self.damage() {
            self.failure = Some(damage.into());
        } else if !self.has_writes() {
            self.failure = self.execute("BEGIN", []).err().map(Error::from);
        }
        self.failure.is_none()
    }

    /// Adds a statement to the open transaction, and returns how many rows it changed.
    fn write(&mut self, sql: &str, params: impl Params) -> usize {
        if !self.begin() {
            return 0;
        }
        self.execute(sql, params).unwrap_or_else(|error| {
            self.failure = Some(error.into());
            0
        })
    }

    /// Reads rows that a write depends on, so that a failure here fails the commit too.
    fn read_for_write<T>(
        &mut self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Vec<T> {
        self.rows(sql, params, read).unwrap_or_else(|error| {
            self.failure.get_or_insert(error.into());
            Vec::new()
        })
    }

    fn execute(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.call(|db| db.prepare_cached(sql)?.execute(params))
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.call(|db| db.prepare_cached(sql)?.query_map(params, read)?.collect())
    }

    /// Reads rows up to and including the first for which `is_last` holds.
    fn rows_until<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
        mut is_last: impl FnMut(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.call(|db| {
            for row in db.prepare_cached(sql)?.query_map(params, read)? {
                rows.push(row?);
                if rows.last().is_some_and(&mut is_last) {
                    break;
                }
            }
            Ok(())
        })?;
        Ok(rows)
    }

    /// Every statement goes through here, so that neither a hang nor damage goes unnoticed.
    fn call<T>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let _waiting = self.files.as_ref().map(Files::wait);
        work(&self.db).inspect_err(|error| {
            Damage::shown_by(error).into_iter().for_each(|damage| self.note_damage(damage));
        })
    }

    fn note_damage(&self, damage: Damage) {
        if self.damage().is_none() {
            self.damage.set(Some(damage));
            if let Some(files) = &self.files {
                log::error!(
                    "writes no more to {}: {}",
                    files.path().display(),
                    Error::from(damage)
                );
            }
        }
    }
}

/// `.replaced`, or `.replaced2` and so on if that would overwrite a file that was set aside before.
pub(crate) fn free_ending(paths: &[PathBuf]) -> String {
    let is_taken = |ending: &String| {
        let endings = [ending.clone(), format!("{ending}-wal")];
        paths.iter().any(|path| endings.iter().any(|it| with_ending(path, it).exists()))
    };
    let numbered = (2..=u32::MAX).map(|number| format!(".replaced{number}"));
    [".replaced".into()].into_iter().chain(numbered).find(|it| !is_taken(it)).unwrap_or_default()
}

pub(crate) fn with_ending(path: &Path, ending: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<WallTime> {
    row.get::<_, i64>(column).map(|micros| WallTime(micros as u64))
}
