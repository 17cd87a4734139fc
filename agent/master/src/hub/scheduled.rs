//! Filing the result of a job that a minion gave itself.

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
use skosh_salt::Receipt;

use super::{Asked, Hub, Now};
use crate::store::Job;

/// How many ids are tried for a job. Its own may be another's where a fleet shares a `cron`; the
/// rest lie in the second after it.
const MAX_JIDS: u64 = 16;

impl Hub {
    /// The reply must follow before the next flush, which commits before it lets that go.
    pub fn file_scheduled(&mut self, asked: &Asked, now: Now) -> Result<Value, String> {
        self.now = now;
        self.try_to_file(asked).unwrap_or(Err("the master cannot read this request".into()))?;
        self.promise(asked.id.peer());
        Ok(true.into())
    }

    fn try_to_file(&mut self, asked: &Asked) -> Option<Result<(), String>> {
        let (name, id, report) = (self.accepted_key(&asked.minion)?, &*asked.minion, &asked.body);
        let field = |key| report.get(key).cloned().unwrap_or_default();
        let started = WallTime::from_jid(report.get("jid")?.as_str()?)?;
        let function = report.get("fun").and_then(Value::as_str).unwrap_or_default();
        let status = Status(report.get("status")?.as_int()?.try_into().ok()?);
        let retcode = report.get("retcode")?.as_int()?.try_into().ok()?;
        let body = report.get("return")?.as_bytes()?;
        (function.len() <= MAX_FUNCTION_LEN).then_some(())?;

        // The origin tells a second delivery from another job that has the same id.
        let origin = Origin(Digest::of(&[id.as_bytes(), &started.0.to_le_bytes()]).0);
        let stride = 1 + u64::from_le_bytes(origin.0) % (1_000_000 / MAX_JIDS);
        let mut jids = (0..MAX_JIDS).map(|step| WallTime(started.0 + step * stride).jid());
        let jid = loop {
            let Some(jid) = jids.next() else { return Some(Err("its job id is taken".into())) };
            match &self.store.origins(&jid)[..] {
                [] => break jid,
                origins if origins.contains(&Some(origin)) => return Some(Ok(())),
                _ => {}
            }
        };
        let listed = field("fun_args").as_list().unwrap_or_default().to_vec();
        let call = Call { arguments: Arguments::from_salt(listed.clone()), context: Map::new() };
        let job = Job {
            jid,
            function: function.into(),
            call: call.encode(),
            origin: Some(origin),
            // By the minion's clock, which may be wrong. Its age in the history counts from now.
            created: started.min(self.now.wall),
            lapses: self.now.wall,
        };
        let mut details = Map::new();
        details.insert("tgt", id);
        details.insert("tgt_type", "glob");
        details.insert("schedule", field("schedule"));
        details.insert("metadata", field("metadata"));
        details.0.retain(|(_, value)| *value != Value::Nil);
        let packed = Value::Map(details.clone()).encode();
        let place = self.store.add_job(&job, &packed);
        self.history_growth += (job.call.len() + packed.len()) as u64;
        self.store_outcome(&name, place, status, retcode, body);
        self.announce_return(&job, id, (status, retcode, body), &details);

        details.insert("jid", job.jid);
        details.insert("fun", function);
        details.insert("fun_args", listed.clone());
        details.insert("arg", listed);
        self.owe_salt(&name, place, &Receipt::unasked(details).to_stored());
        Some(Ok(()))
    }
}
