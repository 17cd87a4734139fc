//! Storing the result of a job that a minion's own schedule started.

use skosh_api::call::Call;
use skosh_core::{
    job::{MAX_FUNCTION_LEN, Origin, Status},
    wire::Digest,
};
use skosh_data::{
    args::Arguments,
    calendar::WallTime,
    value::{Map, Value},
};

use super::{JobResult, NewJob, publish::add_to_history};
use crate::{
    hub::{Error, storage::Storage},
    store::Job,
};

/// How many ids are tried for a job. Its own may be another minion's where a fleet shares a `cron`.
/// The others lie in the second after it.
const MAX_JIDS: u64 = 16;

/// A minion's report of one scheduled job.
pub(in crate::hub) struct ScheduledReport<'a> {
    minion: &'a str,
    fields: &'a Value,
    started: WallTime,
    function: &'a str,
    pub result: JobResult<'a>,
}

impl<'a> ScheduledReport<'a> {
    pub(in crate::hub) fn read(minion: &'a str, fields: &'a Value) -> Option<Self> {
        let started = WallTime::from_jid(fields.get("jid")?.as_str()?)?;
        let function = fields.get("fun").and_then(Value::as_str).unwrap_or_default();
        let result = JobResult {
            status: Status(fields.get("status")?.as_int()?.try_into().ok()?),
            retcode: fields.get("retcode")?.as_int()?.try_into().ok()?,
            body: fields.get("return")?.as_bytes()?,
        };
        let report = Self { minion, fields, started, function, result };
        (function.len() <= MAX_FUNCTION_LEN).then_some(report)
    }

    /// Adds the job to the history, without its result. `None` if it is there already.
    pub(in crate::hub) fn add_job(
        &self,
        storage: &mut Storage,
        now: WallTime,
    ) -> Result<Option<(Job, NewJob)>, Error> {
        let Self { minion, started, .. } = *self;
        // The origin tells a second delivery from another job that has the same id.
        let origin = Origin(Digest::of(&[minion.as_bytes(), &started.0.to_le_bytes()]).0);
        let stride = 1 + u64::from_le_bytes(origin.0) % (1_000_000 / MAX_JIDS);
        let mut jids = (0..MAX_JIDS).map(|step| WallTime(started.0 + step * stride).jid());
        let jid = loop {
            let jid = jids.next().ok_or(Error::NoFreeJid)?;
            match &storage.origins(&jid)[..] {
                [] => break jid,
                origins if origins.contains(&Some(origin)) => return Ok(None),
                _ => {}
            }
        };
        let field = |key| self.fields.get(key).cloned().unwrap_or_default();
        let arguments = field("fun_args").as_list().unwrap_or_default().to_vec();
        let call = Call { arguments: Arguments::from_salt(arguments.clone()), context: Map::new() };
        let job = Job {
            jid,
            function: self.function.into(),
            call: call.encode(),
            origin: Some(origin),
            // The minion's clock may be wrong, so the job's age in the history counts from now.
            created: started.min(now),
            lapses: now,
            is_from_template: false,
        };
        let mut details = Map::new();
        details.insert("tgt", minion);
        details.insert("tgt_type", "glob");
        details.insert("schedule", field("schedule"));
        details.insert("metadata", field("metadata"));
        details.0.retain(|(_, value)| *value != Value::Nil);
        let id = add_to_history(&job, &details, storage);
        Ok(Some((job, NewJob { id, details, arguments })))
    }
}
