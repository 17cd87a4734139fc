//! Making a store, and opening one. Opening never makes one, and changes nothing that it refuses.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, OpenFlags, config::DbConfig};
use skosh_core::job::StoreId;
use skosh_host::durable;

use super::{Damage, Error, Result, Store, files::Files, mark::Mark, with_ending};
use crate::waiting::Waiting;

/// Each brings the schema from the version that is its index to the next.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_schema.sql"),
    include_str!("migrations/002_expected.sql"),
    include_str!("migrations/003_pins.sql"),
    include_str!("migrations/004_blackouts.sql"),
    include_str!("migrations/005_mine.sql"),
    include_str!("migrations/006_upkeep.sql"),
    include_str!("migrations/007_queue.sql"),
    include_str!("migrations/008_record.sql"),
];
/// The first version that counts its commits.
const COUNTS_COMMITS: usize = 6;
/// "SKSH", so that another program's database is never taken for ours.
pub(super) const APPLICATION_ID: i32 = 0x534b_5348;
/// Room for the pages that one job to 10,000 minions touches, in bytes.
pub(super) const CACHE: u64 = 8 << 20;
/// SQLite's smallest page. A whole file is a multiple of it.
const SMALLEST_PAGE: u64 = 512;

impl Store {
    /// Makes an empty store at `path`, in one step.
    pub fn create(path: &Path, id: StoreId) -> Result<()> {
        let _waiting = Waiting::on(path);
        replace(path, &mut |draft| Self::new(Connection::open(draft)?, id)?.close())
    }

    /// Opens a master's store, once all of it has been checked.
    pub fn open(path: &Path) -> Result<Self> {
        let _waiting = Waiting::on(path);
        let mut store = Self::open_checked(path, Mark::read(path))?;
        store.files = Some(Files::of(path)?);
        store.write_mark();
        Ok(store)
    }

    /// Opens a store that is whole, whichever it is and however old. It is given no mark.
    pub(crate) fn open_unmarked(path: &Path) -> Result<Self> {
        Self::open_checked(path, None)
    }

    fn open_checked(path: &Path, mark: Option<Mark>) -> Result<Self> {
        check_length(path)?;
        let db = connect(path)?;
        let found = examine(&db, mark)?;
        Self::new(db, found.id)
    }

    /// Copies the store at `path` to the empty file `copy`, unless it is damaged. A master may be
    /// running on it.
    pub(crate) fn copy(path: &Path, copy: &Path) -> Result<()> {
        // The mark is read first, since it may be ahead of the copy afterwards.
        let mark = Mark::read(path);
        check_length(path)?;
        let source = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        vacuum_into(&source, copy)?;
        examine(&Connection::open(copy)?, mark).map(drop)
    }

    /// The files that a store at `path` is made of, and its mark. The first is the store itself.
    pub(crate) fn paths(path: &Path) -> [PathBuf; 3] {
        [path.into(), with_ending(path, "-wal"), Mark::path(path)]
    }

    /// Takes a database as it is. `fresh_id` is used only if that is blank.
    pub fn new(mut db: Connection, fresh_id: StoreId) -> Result<Self> {
        let version = version(&db)?;
        if version == 0 {
            db.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        db.pragma_update(None, "journal_mode", "WAL")?;
        // A job runs at most once only if each commit survives a power cut.
        db.pragma_update(None, "synchronous", "FULL")?;
        db.pragma_update(None, "fullfsync", true)?;
        db.pragma_update(None, "cache_size", -((CACHE >> 10) as i64))?;
        db.set_prepared_statement_cache_capacity(128);
        if version < MIGRATIONS.len() {
            let migration = db.transaction()?;
            MIGRATIONS.iter().skip(version).try_for_each(|step| migration.execute_batch(step))?;
            if version == 0 {
                migration
                    .execute("INSERT INTO master (store_id, alive) VALUES (?, 0)", [fresh_id.0])?;
            }
            migration.pragma_update(None, "application_id", APPLICATION_ID)?;
            migration.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            migration.commit()?;
        }
        let mark = own_mark(&db, MIGRATIONS.len())?;
        let page_size = db.pragma_query_value(None, "page_size", |row| row.get::<_, u32>(0))?;
        let (failure, damage, files) = Default::default();
        Ok(Self { db, mark, page_size: page_size.into(), failure, damage, files })
    }

    /// Moves the write-ahead log into the store's file, and deletes it.
    pub(crate) fn close(self) -> Result<()> {
        self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        Ok(self.db.close().map_err(|(_, error)| error)?)
    }
}

/// As [`durable::replace`], where `fill` can fail as the store does.
pub(super) fn replace(path: &Path, fill: &mut dyn FnMut(&Path) -> Result<()>) -> Result<()> {
    let replaced = durable::replace(path, &mut |draft| fill(draft).map_err(io::Error::other));
    replaced.map_err(|error| error.downcast().unwrap_or_else(Error::Io))
}

pub(super) fn connect(path: &Path) -> Result<Connection> {
    let db =
        Connection::open_with_flags(path, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
    // Otherwise closing would write a foreign log into a store that was sound until then.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    Ok(db)
}

pub(super) fn vacuum_into(db: &Connection, copy: &Path) -> Result<()> {
    db.execute("VACUUM INTO ?", [std::path::absolute(copy)?.to_string_lossy()])?;
    Ok(())
}

/// SQLite would take an empty file for a new store and delete its log, and it reads a last page
/// that is cut short as ending in zeros.
fn check_length(path: &Path) -> Result<()> {
    let wal = with_ending(&durable::behind_links(path)?, "-wal");
    // A log can hold the rest of a page that a full disk cut short.
    let has_log = fs::metadata(wal).is_ok_and(|wal| wal.len() > 0);
    match fs::metadata(path).map(|file| file.len()) {
        Ok(0) => Err(Damage::Empty.into()),
        Ok(len) if len % SMALLEST_PAGE != 0 && !has_log => Err(Damage::Pages.into()),
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(Damage::Missing.into()),
        Err(error) => Err(error.into()),
    }
}

/// Reads every page, and returns the mark that the store should have.
pub(super) fn examine(db: &Connection, expected: Option<Mark>) -> Result<Mark> {
    let found = match version(db)? {
        0 => return Err(Damage::Empty.into()),
        version => own_mark(db, version)?,
    };
    expected.map_or(Ok(()), |expected| expected.check(found))?;
    let verdict: String = db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict == "ok" { Ok(found) } else { Err(Damage::Pages.into()) }
}

/// It is 0 for a blank database.
fn version(db: &Connection) -> Result<usize> {
    let version = db.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    let application = db.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0))?;
    if application != APPLICATION_ID
        && db.query_row("SELECT count(*) > 0 FROM sqlite_schema", [], |row| row.get(0))?
    {
        return Err(Damage::Foreign.into());
    }
    if version > MIGRATIONS.len() { Err(Error::LaterVersion(version)) } else { Ok(version) }
}

fn own_mark(db: &Connection, version: usize) -> Result<Mark> {
    let commits = if version >= COUNTS_COMMITS { "commits" } else { "0" };
    let mark = db.query_row(&format!("SELECT store_id, {commits} FROM master"), [], |row| {
        Ok(Mark { id: StoreId(row.get(0)?), commits: row.get::<_, i64>(1)? as u64 })
    });
    mark.map_err(|error| match error.sqlite_error_code() {
        // The table, its row or a value of the right type is not there.
        None | Some(rusqlite::ErrorCode::Unknown) => Damage::Pages.into(),
        Some(_) => error.into(),
    })
}
