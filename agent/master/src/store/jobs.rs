//! Jobs and their results in the store.
//!
//! The statements that run for each minion say `OR FAIL` or `OR IGNORE`. Otherwise SQLite journals
//! each one so as to undo it alone, which is of no use here, and doubles the cost of a ping.

use std::rc::Rc;

use rusqlite::{Row, params};
use skosh_api::call::Call;
use skosh_core::{
    job::{BootNonce, JobNumber, Origin, Status},
    master::Sent,
    wire::Chunk,
};
use skosh_data::{calendar::WallTime, map};

use super::{KeyName, Result, Store, time};
use crate::control::{JobRow, Packed};

/// A job's row in the history, which the schema calls `place`. A committed one is never reused.
pub type JobRowId = i64;

/// How many jobs one page of the history holds.
const PAGE_JOBS: usize = 256;
/// A page of jobs or results ends with the row that takes it past this many bytes.
const PAGE_BYTES: usize = 256 << 10;
const JOB_COLUMNS: &str = "place, jid, function, call, details, created";

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    pub jid: String,
    pub function: String,
    pub call: Vec<u8>,
    pub origin: Option<Origin>,
    pub created: WallTime,
    /// When it stops waiting for absent minions.
    pub lapses: WallTime,
    /// Whether a template made this call. It has no column: the user in `call` encodes it.
    pub is_from_template: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredResult {
    /// This number rises with each result that is stored.
    pub arrival: i64,
    pub minion: String,
    pub status: Status,
    pub retcode: i32,
    pub body: Vec<u8>,
}

impl Store {
    pub fn add_job(&mut self, job: &Job, details: &[u8]) -> JobRowId {
        let Job { jid, function, call, origin, created, lapses, .. } = job;
        self.write(
            "INSERT INTO jobs (jid, function, created, lapses, origin, details, call)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                jid,
                function,
                created.0 as i64,
                lapses.0 as i64,
                origin.map(|origin| origin.0),
                details,
                call
            ],
        );
        self.db.last_insert_rowid()
    }

    pub fn add_run(&mut self, job: JobRowId, minion: &str) {
        self.write("INSERT OR FAIL INTO runs (job, minion) VALUES (?, ?)", params![job, minion]);
    }

    pub fn mark_sent(&mut self, job: JobRowId, name: &KeyName, sent: Sent) {
        let JobNumber { epoch, count } = sent.number;
        self.write(
            "UPDATE OR FAIL runs SET epoch = ?, count = ?, boot = ? WHERE job = ? AND minion = ?",
            params![epoch, count, sent.boot.0, job, name.id],
        );
    }

    pub fn end_run(
        &mut self,
        job: JobRowId,
        minion: &str,
        status: Status,
        retcode: i32,
        body: &[u8],
    ) {
        self.write("DELETE FROM runs WHERE job = ? AND minion = ?", params![job, minion]);
        let row = params![job, minion, status.0, retcode, body];
        let insert = "INSERT OR IGNORE INTO results (job, minion, status, retcode, body)
                      VALUES (?, ?, ?, ?, ?)";
        let replace = "REPLACE INTO results (job, minion, status, retcode, body)
                       VALUES (?, ?, ?, ?, ?)";
        if self.write(insert, row) == 0 {
            self.write(replace, row);
        }
    }

    /// The job under which to store an outcome that no open run awaits. There is one if the outcome
    /// replaces a provisional result, or belongs to a job that the store has lost. A minion cannot
    /// add itself to a job that was not for it.
    pub fn job_for_late_outcome(
        &mut self,
        jid: &str,
        minion: &str,
        now: WallTime,
    ) -> Option<JobRowId> {
        let sql = "SELECT place, function = '', status FROM jobs
                   LEFT JOIN results ON job = place AND minion = ? WHERE jid = ?
                   ORDER BY status IS NOT NULL, place";
        let read = |row: &Row<'_>| Ok((row.get(0)?, row.get(1)?, row.get::<_, Option<u8>>(2)?));
        match self.read_for_write(sql, [minion, jid], read).pop() {
            Some((id, stray, status)) => {
                status.map_or(stray, |status| Status(status).is_provisional()).then_some(id)
            }
            None => {
                let stray = Job {
                    jid: jid.into(),
                    function: String::new(),
                    call: Vec::new(),
                    origin: None,
                    created: now,
                    lapses: now,
                    is_from_template: false,
                };
                Some(self.add_job(&stray, &map! {}.encode()))
            }
        }
    }

    /// The origin of each job that has this job id.
    pub fn origins(&mut self, jid: &str) -> Vec<Option<Origin>> {
        let read = |row: &Row<'_>| Ok(row.get::<_, Option<_>>(0)?.map(Origin));
        self.read_for_write("SELECT origin FROM jobs WHERE jid = ?", [jid], read)
    }

    /// Marks a store that was put back from a copy. Any unfinished job may have run since the copy
    /// was made, and any job number may have been used.
    pub fn declare_restored(&mut self) {
        self.write(
            "REPLACE INTO results (job, minion, status, retcode, body)
             SELECT job, minion, ?, 1, x'' FROM runs",
            [Status::UNKNOWN.0],
        );
        self.write("DELETE FROM runs", []);
        self.write("UPDATE keys SET epoch = epoch + 1, count = 0", []);
    }

    /// The jobs that some minion has yet to finish, oldest first.
    pub fn open_jobs(&self) -> Result<Vec<(JobRowId, Job)>> {
        let sql = "SELECT place, jid, function, call, origin, created, lapses FROM jobs
                   WHERE place IN (SELECT job FROM runs) ORDER BY place";
        Ok(self.rows(sql, [], |row| {
            let origin = row.get::<_, Option<_>>(4)?.map(Origin);
            let (created, lapses) = (time(row, 5)?, time(row, 6)?);
            let call: Vec<u8> = row.get(3)?;
            let is_from_template = Call::decode(&call).is_some_and(|call| call.is_from_template());
            Ok((
                row.get(0)?,
                Job {
                    jid: row.get(1)?,
                    function: row.get(2)?,
                    call,
                    origin,
                    created,
                    lapses,
                    is_from_template,
                },
            ))
        })?)
    }

    pub fn open_runs(&self, job: JobRowId) -> Result<Vec<(Rc<str>, Option<Sent>)>> {
        Ok(self.rows(
            "SELECT minion, boot, epoch, count FROM runs WHERE job = ?",
            [job],
            |row| {
                let number = || {
                    Ok::<_, rusqlite::Error>(JobNumber { epoch: row.get(2)?, count: row.get(3)? })
                };
                let sent = row
                    .get::<_, Option<_>>(1)?
                    .map(|boot| number().map(|number| Sent { number, boot: BootNonce(boot) }));
                Ok((row.get(0)?, sent.transpose()?))
            },
        )?)
    }

    /// The job with this job id, or the latest if several share it.
    pub fn job(&self, jid: &str) -> Result<Option<JobRow>> {
        Ok(self
            .rows(
                &format!(
                    "SELECT {JOB_COLUMNS} FROM jobs WHERE jid = ? ORDER BY place DESC LIMIT 1"
                ),
                [jid],
                job_row,
            )?
            .pop())
    }

    /// A page of the history, newest first.
    pub fn jobs_before(&self, before: JobRowId) -> Result<Vec<JobRow>> {
        let sql = format!(
            "SELECT {JOB_COLUMNS} FROM jobs WHERE place < ? ORDER BY place DESC LIMIT {PAGE_JOBS}"
        );
        self.page(&sql, params![before], job_row, |job| job.call.0.len() + job.details.0.len())
    }

    /// A page of a job's results, in the order of their arrival.
    pub fn results_after(&self, job: JobRowId, arrival: i64) -> Result<Vec<StoredResult>> {
        let sql = "SELECT arrival, minion, status, retcode, body FROM results WHERE job = ? AND arrival > ? ORDER BY arrival";
        let read = |row: &Row<'_>| {
            Ok(StoredResult {
                arrival: row.get(0)?,
                minion: row.get(1)?,
                status: Status(row.get(2)?),
                retcode: row.get(3)?,
                body: row.get(4)?,
            })
        };
        self.page(sql, params![job, arrival], read, |result| {
            result.body.len() + size_of::<StoredResult>()
        })
    }

    fn page<T>(
        &self,
        sql: &str,
        params: &[&dyn rusqlite::ToSql],
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
        size: fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        let mut bytes = 0;
        self.rows_until(sql, params, read, |row| {
            bytes += size(row);
            bytes > PAGE_BYTES
        })
    }

    pub fn add_chunk(&mut self, peer: u64, chunk: Chunk<'_>) {
        self.write(
            "INSERT INTO chunks (peer, start, bytes) VALUES (?, ?, ?)",
            params![peer as i64, chunk.offset as i64, chunk.bytes],
        );
    }

    /// The body that a peer's chunks make up. It is short if a failed commit lost some.
    pub fn read_chunks(&mut self, peer: u64) -> Vec<u8> {
        let mut body = Vec::new();
        self.read_for_write(
            "SELECT bytes FROM chunks WHERE peer = ? ORDER BY start",
            [peer as i64],
            |row| {
                body.extend_from_slice(row.get_ref(0)?.as_blob()?);
                Ok(())
            },
        );
        body
    }

    pub fn take_chunks(&mut self, peer: u64) -> Vec<u8> {
        let body = self.read_chunks(peer);
        self.drop_chunks(Some(peer));
        body
    }

    /// Deletes the chunks of one peer, or with `None` of all.
    pub fn drop_chunks(&mut self, peer: Option<u64>) {
        let (first, last) = peer.map_or((0, i64::MAX), |peer| (peer as i64, peer as i64));
        self.write("DELETE FROM chunks WHERE peer BETWEEN ? AND ?", [first, last]);
    }
}

fn job_row(row: &Row<'_>) -> rusqlite::Result<JobRow> {
    Ok(JobRow {
        id: row.get(0)?,
        jid: row.get(1)?,
        function: row.get(2)?,
        call: Packed(row.get(3)?),
        details: Packed(row.get(4)?),
        created: time(row, 5)?.0,
    })
}
