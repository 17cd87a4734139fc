//! The returns that Salt has yet to get. They are read back from the store, so they outlast an
//! outage of Salt and a restart of this master, and take no memory meanwhile.

use std::ops::Range;

use skosh_api::call::Call;
use skosh_core::{job::Status, time::Duration};
use skosh_data::{
    calendar::WallTime,
    output::python_str,
    value::{Map, Value},
};
use skosh_salt::Receipt;

use super::{Salt, SaltMaster};
use crate::{
    control::{Answer, FIND_JOB, PING, Packed},
    hub::{
        jobs::{Jobs, NewJob},
        keys::Keys,
        links::Links,
        storage::Storage,
    },
    store::{self, Job, JobRowId, KeyName, Store},
};

/// How long a device has to answer `saltutil.find_job` itself. Salt waits 10 s by default.
pub const STAND_IN_AFTER: Duration = Duration::from_secs(2);
/// For how long after a device's last sign of life its job is still reported as running.
pub const DROP_PATIENCE: Duration = Duration::from_secs(120);

/// Whether a device has a return for a Salt master.
#[derive(Debug, PartialEq)]
pub enum PendingReturn {
    None,
    /// Ask again after [`STAND_IN_AFTER`].
    Soon,
    Ready(Return),
}

#[derive(Debug, PartialEq)]
pub struct Return {
    steps: Range<JobRowId>,
    pub receipt: Vec<u8>,
    /// Each function of the command, and how it ended.
    pub answers: Vec<(String, Answer)>,
}

impl Return {
    pub(in crate::hub) fn delete(&self, name: &KeyName, store: &mut Store) {
        store.delete_pending_return(&name.id, &self.steps);
    }
}

impl Salt {
    /// The oldest return that can be given.
    pub(in crate::hub) fn pending_return(
        &self,
        master: SaltMaster,
        name: &KeyName,
        (keys, links, jobs): (&Keys, &Links, &Jobs),
        store: &Store,
        now: WallTime,
    ) -> store::Result<PendingReturn> {
        let mut pending = PendingReturn::None;
        let Some(upstream) = self.masters.get(master.0) else { return Ok(pending) };
        let stand_in = |question: &[u8]| {
            let away = now.0.saturating_sub(keys.get(name)?.record().last_seen.0) / 1000;
            let away = links.link_of(name).is_none().then_some(Duration::from_millis(away));
            stand_in(name, question, away, jobs)
        };
        for row in store.pending_returns(&upstream.address, &name.id)? {
            let (steps, first) = (row.steps.clone(), row.steps.start);
            let answers = match jobs.get(first).filter(|job| job.function == FIND_JOB) {
                _ if row.is_finished => store.answers(&name.id, &steps)?,
                Some(question) if steps.end == first + 1 => {
                    let Some(answer) = stand_in(&question.call) else { continue };
                    if now.0.abs_diff(question.created.0) / 1000 < STAND_IN_AFTER.as_millis() {
                        pending = PendingReturn::Soon;
                        continue;
                    }
                    vec![(FIND_JOB.into(), answer)]
                }
                _ => continue,
            };
            let (receipt, call) = store.salt_receipt(first)?;
            let mut ready = Return { steps, receipt, answers };
            // The device knows nothing of a job that still waits here, and Salt takes anything but
            // a map for a fault.
            if let [(function, answer)] = &mut ready.answers[..]
                && function == FIND_JOB
                && !matches!(answer, Answer::Ended { status: Status::RETURNED, body, .. } if body.value() != Map::new().into())
            {
                *answer = stand_in(&call).unwrap_or_else(|| found(Map::new()));
            }
            return Ok(PendingReturn::Ready(ready));
        }
        Ok(pending)
    }

    /// Queues the return of a finished job that Salt did not publish. It goes to one Salt master
    /// that accepts the key: the first that answers, or else the first.
    pub(in crate::hub) fn add_unasked_return(
        &mut self,
        name: &KeyName,
        job: Job,
        NewJob { id, mut details, arguments }: NewJob,
        storage: &mut Storage,
    ) {
        let accepting = (self.masters.iter())
            .filter(|master| master.keys.get(name).is_some_and(|state| state.is_accepted));
        let Some(master) = accepting.min_by_key(|master| master.outage.is_some()) else { return };
        details.insert("jid", job.jid);
        details.insert("fun", job.function);
        details.insert("fun_args", arguments.clone());
        details.insert("arg", arguments);
        let receipt = Receipt::unasked(details).to_stored();
        storage.add_salt_job(&master.address, id..id + 1, &receipt);
        storage.add_pending_return(&name.id, id..id + 1);
        storage.note_growth(receipt.len());
        self.news.insert(name.clone());
    }
}

/// Answers `saltutil.find_job` in the device's place, if the job in question can still be expected.
/// `away` is how long the device has been absent, if it is.
fn stand_in(
    name: &KeyName,
    question: &[u8],
    away: Option<Duration>,
    jobs: &Jobs,
) -> Option<Answer> {
    let jid = python_str(Call::decode(question)?.arguments.positional.first()?);
    let job = jobs.of(name).iter().find_map(|assignment| {
        let job = jobs.get(assignment.job)?;
        let is_expected = away.is_none_or(|away| assignment.sent.is_some() && away < DROP_PATIENCE);
        // To keep a ping waiting would only delay the news that the device is down.
        (job.jid == jid && job.function != PING && is_expected).then_some(job)
    })?;
    let Call { arguments, context: mut about } = Call::decode(&job.call)?;
    about.insert("jid", jid);
    about.insert("fun", &job.function[..]);
    about.insert("arg", arguments.to_salt());
    about.insert("ret", "");
    about.insert("pid", 0);
    Some(found(about))
}

fn found(job: Map) -> Answer {
    Answer::Ended { status: Status::RETURNED, retcode: 0, body: Packed::new(&Value::Map(job)) }
}
