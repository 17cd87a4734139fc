//! Committing, recovering when that fails, and the periodic expiry of keys and jobs.

use std::collections::BTreeSet;

use skosh_core::{cause::Cause, job::Status, time::Duration};

use super::Hub;
use crate::{
    control::KeyState,
    hub::{Error, Now, links::Room, send_buffer::SendBuffer},
    store::Bounds,
};

const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// How long the master leaves a failing store alone, unless a minion or an operator needs it.
const RETRY_DELAY: Duration = Duration::from_secs(10);

impl Hub {
    /// On failure, all output that depended on this commit is retracted, and memory is made to
    /// match the store again.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        self.keys.write_unsaved(&mut self.storage);
        let allowance = self.allowance();
        self.record.write_unsaved(&mut self.storage, allowance, self.now.wall);
        let Err(error) = self.storage.commit().map_err(Error::StoreUnwritable) else {
            self.keys.handle_committed();
            self.record.handle_committed();
            self.subscribers.confirm_events();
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
        self.subscribers.retract_events();
        // That has brought back the chunks of the bodies that were dropped.
        self.storage.trim_at_flush();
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
        self.subscribers.inbox.tidy(now.steady, now.wall);
        self.links.expire_unfinished(self.room(), &mut self.storage, now.steady);

        // A minion that was sent a job is waited for as long as the history would keep its result.
        let abandoned = (self.jobs.overdue_by(keep_jobs, now.steady))
            .filter(|(name, _)| self.links.link_of(name).is_none())
            .map(|(name, job)| (name.clone(), job));
        for (name, job) in abandoned.collect::<BTreeSet<_>>() {
            self.fail_job(&name, job, Status::UNKNOWN);
        }
        self.review_rollouts();
        for name in self.keys.in_state(KeyState::Denied) {
            if self.keys.promote(&name) {
                self.note_key_change(&name);
                self.send_verdict(&name);
            }
        }

        let allowance = self.allowance();
        self.record.sweep(&self.keys, &mut self.storage, allowance, now);
        self.storage.set_alive(now.wall);
        self.storage.trim_at_flush();
        self.storage.commit_at_flush();
        self.accept_pending_if_automatic();
        self.links.handshakes.forget_quiet_sites(now.steady);
        self.next_upkeep = now.steady + UPKEEP_INTERVAL;
    }

    pub(super) fn bound_history(&mut self) {
        let size = self.policy.job_cache_size;
        if !self.storage.is_trim_due(size, || self.subscribers.awaited_jobs()) {
            return;
        }
        // Removal has commits of its own, so that it gets through on a disk where these writes fail.
        if self.storage.has_writes() {
            let _ = self.commit();
        }
        let bounds = Bounds {
            size,
            cutoff: self.now.before(self.policy.keep_jobs),
            awaited: &self.subscribers.awaited_jobs(),
            is_arriving: &|body| self.links.intake.has_body(body),
            is_salt_waiting: self.salt.takes_returns(),
        };
        self.storage.bound_history(&bounds, self.now.steady);
    }

    pub(super) fn room(&self) -> Room {
        Room { job_cache_size: self.policy.job_cache_size, is_crowded: self.storage.is_crowded() }
    }

    /// Lets the long bodies go on whose turn has come.
    pub(super) fn resume_bodies(&mut self) {
        while let Some(peer) = self.links.resume_next(self.room(), self.now.steady) {
            self.transmit(peer);
        }
    }

    /// Acts on what someone else has done to the store's files. Every commit does so too.
    pub fn check_store(&mut self, now: Now) {
        self.now = now;
        self.storage.commit_at_flush();
    }

    /// Leaves all that is committed in the store's own file. Call it after the last flush.
    pub fn settle_store(&mut self, now: Now) {
        self.now = now;
        if self.commit().is_ok() {
            self.storage.empty_wal();
        }
    }
}
