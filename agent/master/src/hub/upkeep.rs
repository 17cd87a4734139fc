//! Committing, what happens when that fails, and keeping the store within its bounds.

use skosh_core::{cause::Cause, job::Status, time::Duration};
use skosh_data::calendar::WallTime;

use super::{Hub, SendBuffer, Timer};
use crate::{control::KeyState, store::KeyName};

/// A pending or denied key is forgotten once its minion has been away for this long.
pub const UNACCEPTED_LIFETIME: Duration = Duration::from_secs(86_400);
const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long presence and grains may wait for a commit. Nothing is lost with them but a little news.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// How long the master leaves a failing store alone, unless a minion or an operator needs it.
const RETRY_DELAY: Duration = Duration::from_secs(10);
/// The history's size is checked each time it may have grown by this fraction of its limit.
const SIZE_CHECKS: u64 = 16;

impl Hub {
    /// Notes that a key's record, and perhaps its grains, are newer than the store's.
    pub(super) fn note_change(&mut self, name: &KeyName, grains: bool) {
        *self.unsaved.entry(name.clone()).or_default() |= grains;
        self.note_for_salt(name);
        self.save_soon();
    }

    pub(super) fn save_soon(&mut self) {
        self.save_after(SAVE_DELAY);
    }

    fn save_after(&mut self, delay: Duration) {
        if !std::mem::replace(&mut self.save_scheduled, true) {
            self.timers.insert((self.now.steady + delay, Timer::Save));
        }
    }

    /// On failure, all that rested on this commit is taken back, and memory is made to match the
    /// store again.
    pub(super) fn commit(&mut self) -> Result<(), String> {
        for (name, &grains) in &self.unsaved {
            let Some(device) = self.fleet.get(name) else { continue };
            self.store.save_key(name, &device.record);
            if grains && device.is_accepted() {
                self.store.save_grains(&name.id, &device.grains);
            }
        }
        self.batch.must_commit = false;
        let Err(error) = self.store.commit() else {
            self.unsaved.clear();
            self.batch.promised.clear();
            return Ok(());
        };

        let why = format!("the master cannot write its store: {error}; free space on its disk");
        log::error!("{why}");
        self.save_after(RETRY_DELAY);
        // A number that only memory has would hide a restored store from the next hello.
        for (name, stored, _) in self.store.keys().unwrap_or_default() {
            self.fleet
                .entry(name)
                .and_modify(|device| device.record.last_number = stored.last_number);
        }
        while let Some(peer) = self.batch.promised.pop_first() {
            self.outbox(peer).into_iter().for_each(SendBuffer::retract);
            if self.operators.contains_key(&peer) {
                self.dismiss(peer, format!("{why}. The job was not sent"));
            } else {
                // Without a goodbye: the cipher has counted the frames that were taken back.
                self.end_link(peer, Cause::MASTER_STORE_FAILED);
            }
        }
        // Those endings wrote of jobs as memory had them, and memory is about to be replaced.
        self.store.roll_back();
        if let Err(error) = self.load_jobs(self.now.steady + RETRY_DELAY) {
            log::error!("cannot read the unfinished jobs from the store: {error}");
        }
        Err(why)
    }

    pub(super) fn upkeep(&mut self) {
        let now = self.now.wall;
        let ago =
            |age: Duration| WallTime(now.0.saturating_sub(age.as_millis().saturating_mul(1000)));

        let stale = self.fleet.iter().filter(|(_, device)| {
            device.is_unaccepted()
                && device.link.is_none()
                && device.record.last_seen < ago(UNACCEPTED_LIFETIME)
        });
        for name in stale.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            log::info!("forgot the unaccepted key of {}, which has been away for a day", name.id);
            self.fleet.remove(&name);
            self.store.delete_key(&name);
            self.forget_for_salt(&name);
        }
        let mut distrusted_by = std::mem::take(&mut self.distrusted_by);
        distrusted_by.retain(|_, seen| self.is_current(*seen));
        self.distrusted_by = distrusted_by;

        self.give_up_on_absent();
        self.promote_denied();
        let expired = self.store.drop_jobs_before(ago(self.policy.keep_jobs));
        self.store.set_alive(now);
        self.history_growth = self.policy.job_cache_size;
        self.batch.must_commit = true;
        self.accept_pending_if_automatic();

        let pause = if expired.is_empty() { UPKEEP_INTERVAL } else { SAVE_DELAY };
        self.timers.insert((self.now.steady + pause, Timer::Upkeep));
    }

    /// Ends the jobs that were sent to a minion which has not come back within the history's age.
    fn give_up_on_absent(&mut self) {
        let is_stale = |job| {
            self.jobs
                .get(&job)
                .is_some_and(|open| self.now.steady.since(open.lapses) > self.policy.keep_jobs)
        };
        let absent = self.fleet.iter().filter(|(_, device)| device.link.is_none());
        let runs = absent.flat_map(|(name, device)| device.runs.iter().map(move |run| (name, run)));
        let stale = runs.filter(|(_, run)| run.sent.is_some() && is_stale(run.job));
        for (name, job) in stale.map(|(name, run)| (name.clone(), run.job)).collect::<Vec<_>>() {
            self.end_run(&name, job, Status::UNKNOWN, 1, &[]);
        }
    }

    /// A key that was denied for another's sake starts afresh once that other has gone.
    fn promote_denied(&mut self) {
        let denied =
            self.fleet.iter().filter(|(_, device)| device.record.state == KeyState::Denied);
        for name in denied.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            if self.fleet.owner(&name.id).is_none() {
                self.fleet
                    .entry(name.clone())
                    .and_modify(|device| device.record.state = KeyState::Pending);
                self.note_change(&name, false);
                self.pronounce(&name);
            }
        }
    }

    pub(super) fn bound_history(&mut self) {
        let limit = self.policy.job_cache_size;
        if self.history_growth >= limit / SIZE_CHECKS {
            self.history_growth = 0;
            self.store.shrink_to(limit - limit / SIZE_CHECKS);
            self.save_soon();
        }
    }
}
