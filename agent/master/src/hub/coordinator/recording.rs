//! Adding to the record, and reading it.

use std::rc::Rc;

use skosh_core::cause::Cause;
use skosh_data::calendar::WallTime;

use super::Hub;
use crate::{
    hub::{
        Error, Now, Peer,
        jobs::JobResult,
        record::{Allowance, HighstateRun},
    },
    store::{Absence, Highstate, HighstateError, Job, JobRowId, KeyName},
};

/// The times for which one minion was away.
#[derive(Debug, Default)]
pub struct History {
    /// Oldest first.
    pub past: Vec<Absence>,
    /// The absence that goes on, up to now.
    pub present: Option<Absence>,
    /// How many of its oldest absences did not fit its allowance.
    pub dropped: i64,
}

/// One minion's last highstate that ran, and any later one that could not.
#[derive(Debug)]
pub struct Drift {
    pub run: Option<Highstate>,
    pub error: Option<HighstateError>,
}

impl Hub {
    pub(super) fn allowance(&self) -> Allowance {
        Allowance::new(&self.policy, &self.keys, self.now)
    }

    /// A minion that has given up on a connection was away from when that last carried anything.
    pub(super) fn note_replacement(&mut self, holder: Peer) -> Option<()> {
        let last_seen = self.now.wall_time_of(self.links.last_heard(holder)?);
        self.keys.note_departure(&self.links.session(holder)?.name, Cause::REPLACED, last_seen);
        Some(())
    }

    /// Ends the absence of a minion that has connected, before its key's record says so.
    pub(super) fn record_return(&mut self, peer: Peer) -> Option<()> {
        let session = self.links.session(peer)?;
        let record = self.keys.get(&session.name).filter(|key| key.is_accepted())?.record();
        let (began, cause) = (record.last_seen, record.cause);
        let absence = Absence { began, ended: self.now.wall, cause, account: session.absence };
        let allowance = self.allowance();
        (cause != Cause::NONE)
            .then(|| self.record.add_absence(&session.name.id, absence, allowance))
    }

    /// Notes a minion's own result of an open job, if that is a highstate.
    pub(super) fn record_outcome(
        &mut self,
        name: &KeyName,
        id: JobRowId,
        result: JobResult<'_>,
    ) -> Option<()> {
        let job = self.jobs.get(id).filter(|job| job.function.starts_with("state."))?.clone();
        // A job from before an absence is older than what the minion's schedule ran meanwhile.
        let left = || {
            self.jobs.of(name).iter().find(|it| it.job == id && it.is_carried_over)?;
            let arrived = self.keys.get(name)?.record().last_seen;
            let absence = self.history(&name.id, arrived, self.now).ok()?.past.pop()?;
            Some(absence.began.max(job.created))
        };
        self.record_result(&name.id, &job, result, left().unwrap_or(self.now.wall));
        Some(())
    }

    /// Notes a minion's own result, if the job is a highstate. It ran at `time`.
    pub(super) fn record_result(
        &mut self,
        id: &str,
        job: &Job,
        result: JobResult<'_>,
        time: WallTime,
    ) {
        if let Some(run) = HighstateRun::of(job) {
            run.save(id, result, [time, self.now.wall], self.allowance(), &mut self.storage);
        }
    }

    /// The absences that reach into the time from `since`.
    pub fn history(&self, id: &Rc<str>, since: WallTime, now: Now) -> Result<History, Error> {
        let Some((name, key)) = self.keys.accepted(id) else { return Ok(History::default()) };
        let since = since.max(now.before(self.policy.keep_record));
        let mut past = self.storage.absences(id, since)?;
        past.extend(self.record.unsaved(id).filter(|it| it.ended >= since));
        let present = self.links.link_of(name).is_none().then(|| Absence {
            began: key.record().last_seen,
            ended: now.wall,
            cause: key.record().cause,
            account: Default::default(),
        });
        Ok(History { past, present, dropped: self.storage.dropped_absences(id)? })
    }

    pub fn drift(&self, id: &str, now: Now) -> Result<Drift, Error> {
        let since = now.before(self.policy.keep_record);
        let run = self.storage.highstate(id, since)?;
        Ok(Drift { run, error: self.storage.highstate_error(id, since)? })
    }
}
