//! The master's SQLite store: keys, grains, presence, jobs and the mine. The numbered files in
//! `migrations` are its format. A released one is never edited: a change is a new file.
//!
//! Writes gather in one transaction until [`Store::commit`]. They return nothing: the first that
//! fails dooms the transaction, the rest are skipped, and the commit reports it. So callers have
//! one place to handle failure, and it is the place where they must wait anyway.

mod history;
mod jobs;
mod keys;
mod mine;
mod salt;
#[cfg(test)]
mod tests;

use std::path::Path;

use rusqlite::{Connection, Params, Row};
use skosh_core::job::StoreId;
use skosh_data::calendar::WallTime;

pub use self::{
    jobs::{Job, JobRowId, StoredResult},
    keys::{KeyName, KeyRecord},
    salt::PendingReturn,
};

/// Each brings the schema from the version that is its index to the next.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_schema.sql"),
    include_str!("migrations/002_expected.sql"),
    include_str!("migrations/003_pins.sql"),
    include_str!("migrations/004_blackouts.sql"),
    include_str!("migrations/005_mine.sql"),
];
/// "SKSH", so that another program's database is never taken for ours.
const APPLICATION_ID: i32 = 0x534b_5348;
/// What the write-ahead log shrinks to after a burst.
const WAL_SIZE: i64 = 4 << 20;

/// Room for the pages that one job to 10,000 minions touches, in KiB.
const CACHE_KIB: i64 = 8 << 10;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("it is some other program's database")]
    Foreign,
    #[error("it has version {0}, which only a later skosh-master can read")]
    LaterVersion(usize),
}

pub type Result<T> = std::result::Result<T, Error>;

pub struct Store {
    db: Connection,
    id: StoreId,
    /// The first error since the last commit, which that commit will report.
    failure: Option<rusqlite::Error>,
}

impl Store {
    /// `fresh_id` is used only if the store is new.
    pub fn open(path: &Path, fresh_id: StoreId) -> Result<Self> {
        Self::new(Connection::open(path)?, fresh_id)
    }

    pub fn new(mut db: Connection, fresh_id: StoreId) -> Result<Self> {
        let version =
            db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
        let application =
            db.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0))?;
        if application != APPLICATION_ID
            && db.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?
        {
            return Err(Error::Foreign);
        }
        let pending = MIGRATIONS.get(version..).ok_or(Error::LaterVersion(version))?;
        db.pragma_update(None, "journal_mode", "WAL")?;
        // A job runs at most once only if each commit survives a power cut.
        db.pragma_update(None, "synchronous", "FULL")?;
        db.pragma_update(None, "fullfsync", true)?;
        db.pragma_update(None, "journal_size_limit", WAL_SIZE)?;
        db.pragma_update(None, "cache_size", -CACHE_KIB)?;
        db.set_prepared_statement_cache_capacity(64);
        if !pending.is_empty() {
            let migration = db.transaction()?;
            pending.iter().try_for_each(|step| migration.execute_batch(step))?;
            if version == 0 {
                migration
                    .execute("INSERT INTO master (store_id, alive) VALUES (?, 0)", [fresh_id.0])?;
            }
            migration.pragma_update(None, "application_id", APPLICATION_ID)?;
            migration.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            migration.commit()?;
        }
        let id = StoreId(db.query_row("SELECT store_id FROM master", [], |row| row.get(0))?);
        Ok(Self { db, id, failure: None })
    }

    /// Gives up the database as a kill would: what is not committed is lost.
    pub fn into_database(mut self) -> Connection {
        self.roll_back();
        self.db
    }

    pub fn database(&self) -> &Connection {
        &self.db
    }

    pub fn id(&self) -> StoreId {
        self.id
    }

    pub fn last_alive(&self) -> Result<WallTime> {
        Ok(self.rows("SELECT alive FROM master", [], |row| time(row, 0))?.pop().unwrap_or_default())
    }

    pub fn set_alive(&mut self, now: WallTime) {
        self.write("UPDATE master SET alive = ?", [now.0 as i64]);
    }

    /// Makes every write since the last commit durable, or none of them.
    pub fn commit(&mut self) -> Result<()> {
        let outcome = match self.failure.take() {
            Some(error) => Err(error),
            None if self.db.is_autocommit() => Ok(()),
            None => self.execute("COMMIT", []).map(drop),
        };
        Ok(outcome.inspect_err(|_| self.roll_back())?)
    }

    /// Drops every write since the last commit.
    pub fn roll_back(&mut self) {
        self.failure = None;
        // This fails only if SQLite has rolled back by itself.
        let _ = self.execute("ROLLBACK", []);
    }

    /// Adds a statement to the open transaction, and returns how many rows it changed.
    fn write(&mut self, sql: &str, params: impl Params) -> usize {
        if self.failure.is_some() {
            return 0;
        }
        let begun = if self.db.is_autocommit() { self.execute("BEGIN", []) } else { Ok(0) };
        begun.and_then(|_| self.execute(sql, params)).unwrap_or_else(|error| {
            self.failure = Some(error);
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
            self.failure.get_or_insert(error);
            Vec::new()
        })
    }

    fn execute(&self, sql: &str, params: impl Params) -> rusqlite::Result<usize> {
        self.db.prepare_cached(sql)?.execute(params)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<Vec<T>> {
        self.db.prepare_cached(sql)?.query_map(params, read)?.collect()
    }
}

fn time(row: &Row<'_>, column: usize) -> rusqlite::Result<WallTime> {
    row.get::<_, i64>(column).map(|micros| WallTime(micros as u64))
}
