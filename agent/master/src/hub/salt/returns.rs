//! The returns that Salt is owed. They are read back from the store, so they outlast an outage of
//! Salt and a restart of this master, and take no memory meanwhile.

use std::ops::Range;

use skosh_api::call::Call;
use skosh_core::{job::Status, time::Duration};
use skosh_data::{
    output::python_str,
    value::{Map, Value},
};

use super::{SaltMaster, jobs::FIND_JOB};
use crate::{
    control::{Answer, Packed},
    hub::{Hub, Now},
    store::{self, JobRowId, KeyName},
};

/// How long a device has to answer `saltutil.find_job` itself. Salt waits 10 s by default.
pub const STAND_IN_AFTER: Duration = Duration::from_secs(2);
/// For how long after its last sign of life a device's job is said to be running.
pub const DROP_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, PartialEq)]
pub enum Owed {
    Nothing,
    /// Ask again after [`STAND_IN_AFTER`].
    Soon,
    Now(Return),
}

#[derive(Debug, PartialEq)]
pub struct Return {
    steps: Range<JobRowId>,
    pub receipt: Vec<u8>,
    /// Each function of the command, and how it ended.
    pub answers: Vec<(String, Answer)>,
}

impl Hub {
    /// The oldest return that can be given. It stays owed until [`Hub::settle_with_salt`].
    pub fn owed_to_salt(
        &self,
        master: SaltMaster,
        name: &KeyName,
        now: Now,
    ) -> store::Result<Owed> {
        let upstream = self.salt.as_ref().and_then(|salt| salt.masters.get(master.0));
        let Some(upstream) = upstream else { return Ok(Owed::Nothing) };
        let mut owed = Owed::Nothing;
        for debt in self.store.debts(&upstream.address, &name.id)? {
            let (steps, first) = (debt.steps.clone(), debt.steps.start);
            let question = self.jobs.get(&first).filter(|open| open.job.function == FIND_JOB);
            let answers = match question {
                _ if debt.is_finished => self.store.answers(&name.id, &steps)?,
                Some(open) if steps.end == first + 1 => {
                    let Some(answer) = self.stand_in(name, &open.job.call, now) else { continue };
                    let waited = now.wall.0.abs_diff(open.job.created.0) / 1000;
                    if waited < STAND_IN_AFTER.as_millis() {
                        owed = Owed::Soon;
                        continue;
                    }
                    vec![(FIND_JOB.into(), answer)]
                }
                _ => continue,
            };
            let (receipt, call) = self.store.salt_receipt(first)?;
            let mut ready = Return { steps, receipt, answers };
            // The device knows nothing of a job that still waits here, and Salt takes anything but a
            // map for a fault.
            if let [(function, answer)] = &mut ready.answers[..]
                && function == FIND_JOB
                && !matches!(answer, Answer::Ended { status: Status::RETURNED, body, .. } if body.value() != Map::new().into())
            {
                *answer = self.stand_in(name, &call, now).unwrap_or_else(|| found(Map::new()));
            }
            return Ok(Owed::Now(ready));
        }
        Ok(owed)
    }

    pub fn settle_with_salt(&mut self, name: &KeyName, given: &Return, now: Now) {
        self.save_for_salt(now, |store| store.delete_debt(&name.id, &given.steps));
    }

    /// The answer to `saltutil.find_job`, if the job that it asks after can still be expected.
    fn stand_in(&self, name: &KeyName, question: &[u8], now: Now) -> Option<Answer> {
        let jid = python_str(Call::decode(question)?.arguments.positional.first()?);
        let device = self.fleet.get(name)?;
        let away = now.wall.0.saturating_sub(device.record.last_seen.0) / 1000;
        let job = device.runs.iter().find_map(|run| {
            let job = &self.jobs.get(&run.job)?.job;
            let is_expected =
                device.link.is_some() || (run.sent.is_some() && away < DROP_PATIENCE.as_millis());
            // To keep a ping waiting would only delay the news that the device is down.
            (job.jid == jid && job.function != "test.ping" && is_expected).then_some(job)
        })?;
        let Call { arguments, context: mut about } = Call::decode(&job.call)?;
        about.insert("jid", jid);
        about.insert("fun", &job.function[..]);
        about.insert("arg", arguments.to_salt());
        about.insert("ret", "");
        about.insert("pid", 0);
        Some(found(about))
    }
}

fn found(job: Map) -> Answer {
    Answer::Ended { status: Status::RETURNED, retcode: 0, body: Packed::new(&Value::Map(job)) }
}
