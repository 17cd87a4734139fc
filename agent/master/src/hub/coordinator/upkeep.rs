//! Committing, recovering when that fails, and the periodic expiry of keys and jobs.

use skosh_core::{cause::Cause, job::Status, time::Duration};

use super::Hub;
use crate::{
    control::KeyState,
    hub::{Error, send_buffer::SendBuffer, storage::SAVE_DELAY},
};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long the master leaves a failing store alone, unless a minion or an operator needs it.
const RETRY_DELAY: Duration = Duration::from_secs(10);

impl Hub {
    /// On failure, all output that depended on this commit is retracted, and memory is made to
    /// match the store again.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        self.keys.write_unsaved(&mut self.storage);
        let Err(error) = self.storage.commit().map_err(Error::StoreUnwritable) else {
            self.keys.handle_committed();
            return Ok(());
        };

        log::error!("{error}");
        let retry = self.now.steady + RETRY_DELAY;
        self.storage.save_at(retry);
        self.keys.handle_failed_commit(&self.storage);
        while let Some(peer) = self.storage.pop_promised() {
            self.send_buffer(peer).into_iter().for_each(SendBuffer::retract);
            if self.subscribers.contains(peer) {
                self.subscribers.dismiss(peer, format_args!("{error}. The job was not sent"));
            } else {
                // There can be no goodbye, since the cipher has counted the retracted frames.
                self.end_link(peer, Cause::MASTER_STORE_FAILED);
            }
        }
        // Ending those links wrote about jobs as memory had them, and memory is replaced next.
        self.storage.roll_back();
        // A row id that the failed commit gave up can be given to another job.
        for peer in self.links.peers().collect::<Vec<_>>() {
            self.links.cancel_job_transfer(peer, |_| false);
        }
        let loaded = self.jobs.load(&self.storage, &self.keys, retry, self.now);
        if let Err(error) = loaded.and_then(|()| self.salt.load_sources(&self.storage)) {
            log::error!("cannot read the unfinished jobs from the store: {error}");
        }
        Err(error)
    }

    pub(super) fn upkeep(&mut self) {
        let (now, keep_jobs) = (self.now, self.policy.keep_jobs);
        let is_connected = |name: &_| self.links.link_of(name).is_some();
        for name in self.keys.expire_unaccepted(is_connected, &mut self.storage, now) {
            self.forget_key(&name);
        }
        self.links.expire_distrust(now.wall);
        self.links.expire_unfinished(&mut self.storage, now.steady);

        // A minion that was sent a job is waited for as long as the history would keep its result.
        let abandoned = (self.jobs.overdue_by(keep_jobs, now.steady))
            .filter(|(name, _)| self.links.link_of(name).is_none())
            .map(|(name, job)| (name.clone(), job));
        for (name, job) in abandoned.collect::<Vec<_>>() {
            self.fail_job(&name, job, Status::UNKNOWN);
        }
        for name in self.keys.in_state(KeyState::Denied) {
            if self.keys.promote(&name) {
                self.note_key_change(&name);
                self.send_verdict(&name);
            }
        }

        let expired = self.storage.drop_jobs_before(now.before(keep_jobs));
        self.storage.set_alive(now.wall);
        self.storage.force_size_check();
        self.storage.commit_at_flush();
        self.accept_pending_if_automatic();
        self.next_upkeep =
            now.steady + if expired.is_empty() { UPKEEP_INTERVAL } else { SAVE_DELAY };
    }
}
