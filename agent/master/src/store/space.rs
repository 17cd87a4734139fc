//! The room that the store takes on its disk: its write-ahead log, and the free pages of its file.
//!
//! Removing history is itself a write. So the store never takes the last of its disk, and a master
//! that has filled it can still get out.

use std::time::Duration;

use super::{Error, Result, Store, files::Files, open::CACHE};

/// The store grows only while it leaves this much of its disk free.
const RESERVE: u64 = 2 << 20;
/// With less than this free, history is removed in steps that fit the reserve.
const AMPLE: u64 = 64 << 20;
/// The most that the log keeps between commits. It has an eighth of a smaller `job_cache_size`.
const MAX_WAL: u64 = 4 << 20;
/// How many pages the file gives back in one step, with ample room and without.
const SHRINK_STEPS: [u64; 2] = [4096, 128];
/// Fewer free bytes than this are not worth giving back while the file is within its limit.
const WORTH_SHRINKING: u64 = 256 << 10;
/// How long SQLite waits for a lock, which is rusqlite's default.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Space {
    /// `job_cache_size`, once the hub has given it.
    limit: Option<u64>,
    /// Whether a store that cannot shrink has been rebuilt under this limit, or that has failed.
    has_tried_rebuild: bool,
}

impl Space {
    pub(super) fn limit(&self) -> Option<u64> {
        self.limit
    }
}

/// The part of `limit` that is the log's.
pub(super) fn wal_share(limit: u64) -> u64 {
    MAX_WAL.min(limit / 8)
}

/// A file system that does not say counts as having room.
fn free_bytes(files: &Files) -> u64 {
    let _waiting = files.wait();
    let disk = rustix::fs::statvfs(files.path()).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| {
        let blocks =
            if rustix::process::geteuid().is_root() { disk.f_bfree } else { disk.f_bavail };
        blocks.saturating_mul(disk.f_frsize)
    })
}

impl Store {
    pub(super) fn set_limit(&mut self, limit: u64) {
        let Some(files) = self.files.as_mut().filter(|it| it.space.limit != Some(limit)) else {
            return;
        };
        files.space = Space { limit: Some(limit), has_tried_rebuild: false };
        // The log starts again before it has used up its share, so that it seldom needs cutting.
        let pages = (wal_share(limit) * 3 / 4 / self.page_size).max(1);
        // This touches no file. If it failed, each commit would still cut a log that is too long.
        let _ = self.db.pragma_update(None, "wal_autocheckpoint", pages as i64);
    }

    fn free_on_disk(&self) -> u64 {
        self.files.as_ref().map_or(u64::MAX, free_bytes)
    }

    pub(super) fn has_ample_room(&self) -> bool {
        self.free_on_disk() >= AMPLE
    }

    fn pages(&self, pragma: &str) -> Result<u64> {
        Ok(self.rows(pragma, [], |row| row.get::<_, u32>(0))?.pop().unwrap_or(0).into())
    }

    /// The length that the file will have once the log is moved into it.
    fn file_bytes(&self) -> Result<u64> {
        Ok(self.pages("PRAGMA page_count")? * self.page_size)
    }

    pub(super) fn bytes_in_use(&self) -> Result<u64> {
        let free = self.pages("PRAGMA freelist_count")? * self.page_size;
        Ok(self.file_bytes()?.saturating_sub(free))
    }

    /// Fails if committing the open transaction would take room that the store must not take.
    pub(super) fn check_room(&self) -> Result<()> {
        let Some(files) = &self.files else { return Ok(()) };
        if files.space.limit.is_some_and(|limit| files.wal_len() > limit.max(MAX_WAL)) {
            return Err(Error::HeldByReader);
        }
        let growth = self.file_bytes()?.saturating_sub(files.store_len());
        // The pages in memory have yet to take their room in the log, so near the end they go first.
        if growth > 0 && free_bytes(files) < growth + RESERVE + CACHE {
            self.call(|db| db.cache_flush())?;
            if free_bytes(files) < growth + RESERVE {
                return Err(Error::Full);
            }
        }
        Ok(())
    }

    /// Follows each commit.
    pub(super) fn bound_wal(&mut self) {
        let Some(files) = &mut self.files else { return };
        files.note_own_writes();
        if files.wal_len() > files.space.limit.map_or(MAX_WAL, wal_share) {
            self.empty_wal();
        }
    }

    /// Moves the log into the store's file, and gives its room back. Nothing is lost if that fails,
    /// or if a backup is reading the log.
    pub fn empty_wal(&mut self) {
        if self.files.is_some() && self.damage().is_none() {
            let _ = self.call(|db| {
                db.busy_timeout(Duration::ZERO)?;
                let moved = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()));
                db.busy_timeout(LOCK_PATIENCE).and(moved)
            });
            self.files.iter_mut().for_each(Files::note_own_writes);
        }
    }

    /// Gives free pages back to the disk, if the file is longer than `room` or a quarter of it is
    /// free. Returns whether there may be more to give.
    pub(super) fn shrink_file(&mut self, room: u64) -> Result<bool> {
        let (len, used) = (self.file_bytes()?, self.bytes_in_use()?);
        let free = len - used;
        if free == 0 || (len <= room && free < WORTH_SHRINKING.max(len / 4)) {
            return Ok(false);
        }
        if self.pages("PRAGMA auto_vacuum")? == 0 {
            return self.rebuild(used).map(|()| false);
        }
        let step = SHRINK_STEPS[usize::from(!self.has_ample_room())];
        if self.begin() {
            self.read_for_write(&format!("PRAGMA incremental_vacuum({step})"), [], |_| Ok(()));
        }
        self.commit_removal()?;
        Ok(free > step * self.page_size)
    }

    /// A store that the first release made cannot shrink until it has been copied once.
    fn rebuild(&mut self, used: u64) -> Result<()> {
        let (needed, free) = (used + used / 8, self.free_on_disk());
        let Some(files) = self.files.as_mut().filter(|it| !it.space.has_tried_rebuild) else {
            return Ok(());
        };
        if free < needed {
            let (path, needed) = (files.path().display(), needed.div_ceil(1 << 20));
            log::warn!(
                "{path} reuses its free pages, but needs {needed} MiB of its disk to shrink"
            );
            return Ok(());
        }
        files.space.has_tried_rebuild = true;
        log::info!("rebuilds {} once, so that it can shrink", files.path().display());
        let rebuilt = self.call(|db| db.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; VACUUM"));
        self.empty_wal();
        Ok(rebuilt?)
    }
}
