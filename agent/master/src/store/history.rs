//! The two bounds on the job history: age and size.

use rusqlite::params;
use skosh_core::job::Status;
use skosh_data::calendar::WallTime;

use super::{JobRowId, Store};

/// How many jobs one call drops for their age, so that it never holds up the master for long.
const EXPIRY_BATCH: usize = 1024;

impl Store {
    /// Makes a job's age count from `now`, so that a late result is kept as long as a prompt one.
    pub fn keep_from(&mut self, id: JobRowId, now: WallTime) {
        self.write(
            "UPDATE jobs SET lapses = ?1 WHERE place = ?2 AND lapses < ?1",
            [now.0 as i64, id],
        );
    }

    /// Drops the finished jobs that were over before `cutoff`, and returns their row ids. Call it
    /// again if it returns any.
    pub fn drop_jobs_before(&mut self, cutoff: WallTime) -> Vec<JobRowId> {
        let sql = format!(
            "SELECT place FROM jobs WHERE lapses < ? AND NOT EXISTS (SELECT 1 FROM runs WHERE job = place) LIMIT {EXPIRY_BATCH}"
        );
        let ids = self.read_for_write(&sql, [cutoff.0 as i64], |row| row.get(0));
        ids.iter().for_each(|&id| self.drop_job(id));
        ids
    }

    /// Brings the store within `limit` bytes. Finished jobs go first, oldest first. An open job
    /// stays, since a minion has yet to finish it, and so does one whose return Salt has yet to
    /// get. Those give up only the bodies of their results.
    pub fn shrink_to(&mut self, limit: u64) {
        let oldest_finished =
            "SELECT place FROM jobs WHERE NOT EXISTS (SELECT 1 FROM runs WHERE job = place)
                               AND NOT EXISTS (SELECT 1 FROM salt_debts WHERE job = place)
                               AND place < (SELECT max(place) FROM jobs) ORDER BY place LIMIT 1";
        let cut_oldest_body = "UPDATE results SET status = ?1, body = x'' WHERE arrival =
                               (SELECT arrival FROM results WHERE length(body) > ?2 ORDER BY arrival LIMIT 1)";
        while self.failure.is_none() && self.bytes_in_use() > limit {
            match self.read_for_write(oldest_finished, [], |row| row.get(0)).pop() {
                Some(id) => self.drop_job(id),
                // Bodies smaller than this share their pages, so cutting them frees next to
                // nothing.
                None if self.write(cut_oldest_body, params![Status::DROPPED.0, 1024]) > 0 => {}
                None => break,
            }
        }
    }

    pub fn bytes_in_use(&mut self) -> u64 {
        let sql = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        self.read_for_write(sql, [], |row| row.get::<_, i64>(0)).pop().unwrap_or(0) as u64
    }

    fn drop_job(&mut self, id: JobRowId) {
        self.write("DELETE FROM results WHERE job = ?", [id]);
        self.write("DELETE FROM runs WHERE job = ?", [id]);
        self.write("DELETE FROM salt_debts WHERE job = ?", [id]);
        self.write("DELETE FROM salt_jobs WHERE job = ?", [id]);
        self.write("DELETE FROM jobs WHERE place = ?", [id]);
    }
}
