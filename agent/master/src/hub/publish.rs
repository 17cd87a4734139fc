//! Making a job: whom it is for, whether there is room for it, and its id.

use std::{collections::BTreeSet, rc::Rc};

use skosh_api::call::Call;
use skosh_core::{
    job::{MAX_FUNCTION_LEN, MAX_JID_LEN, Origin, Status},
    time::Duration,
    wire::Digest,
};
use skosh_data::{
    args::Arguments,
    calendar::WallTime,
    text::quoted,
    value::{Map, Value},
};

use super::{Hub, fleet::Run, operator::unreadable};
use crate::{
    control::{Publication, Targeting},
    store::{Job, JobRowId, KeyName},
    target::Target,
};

/// How many jobs may be unfinished at once.
pub const MAX_OPEN_JOBS: usize = 10_000;
/// How many bytes of arguments those may hold between them.
pub const MAX_OPEN_BYTES: usize = 64 << 20;
/// How many unfinished jobs one minion may have. A further job is "busy" for that minion alone.
pub const MAX_OPEN_RUNS: usize = 256;
/// How many more it may have of those that ask after other jobs, or end them.
const URGENT_RUNS: usize = 32;
/// The longest that a job can be queued for.
const MAX_LIFETIME: Duration = Duration::from_secs(366 * 86_400);
/// A longer target is not passed on to each minion, which needs it only to show it.
const MAX_SHOWN_TARGET: usize = 128;

/// The keys that a target selects.
pub(super) struct Selection {
    pub keys: Vec<KeyName>,
    /// Ids that a list names but that have no accepted key.
    pub missing: Vec<Rc<str>>,
}

impl Hub {
    pub(super) fn parse_target(&self, targeting: &Targeting) -> Result<Target, String> {
        let kind = targeting.kind.parse().map_err(|error| format!("{error}"))?;
        Target::parse(
            kind,
            &targeting.expression.value(),
            &targeting.delimiter,
            &self.policy.nodegroups,
        )
        .map_err(|error| error.to_string())
    }

    /// The keys of any state that a target matches. Only accepted ones have grains and pillar.
    pub(super) fn select(&self, targeting: &Targeting) -> Result<Selection, String> {
        let target = self.parse_target(targeting)?;
        if let Some(listed) = target.listed() {
            let ids: BTreeSet<Rc<str>> = listed.iter().map(|id| id[..].into()).collect();
            let keys = ids
                .iter()
                .flat_map(|id| self.fleet.under(id))
                .map(|(name, _)| name.clone())
                .collect();
            let missing = ids
                .into_iter()
                .filter(|id| !self.fleet.under(id).any(|(_, device)| device.is_accepted()));
            return Ok(Selection { keys, missing: missing.collect() });
        }
        let matching = self.fleet.iter().filter(|(name, device)| {
            if target.needs_pillar() {
                return device.is_accepted() && self.pillar_matches.contains(&*name.id);
            }
            let grains = if target.needs_grains() { device.grains(&name.id) } else { Value::Nil };
            target.matches(&name.id, &grains, &Value::Nil)
        });
        Ok(Selection {
            keys: matching.map(|(name, _)| name.clone()).collect(),
            missing: Vec::new(),
        })
    }

    /// Stores a job for accepted keys, and readies it for those that are connected.
    pub(super) fn publish(
        &mut self,
        publication: &Publication,
        keys: &[KeyName],
    ) -> Result<(JobRowId, String), String> {
        let jid = self.choose_jid(publication.jid.as_deref())?;
        let parts = [jid.as_bytes(), publication.function.as_bytes(), &publication.arguments.0];
        let origin = publication.jid.as_ref().map(|_| Origin(Digest::of(&parts).0));
        Ok((self.publish_as(publication, keys, jid.clone(), origin)?, jid))
    }

    pub(super) fn publish_as(
        &mut self,
        publication: &Publication,
        keys: &[KeyName],
        jid: String,
        origin: Option<Origin>,
    ) -> Result<JobRowId, String> {
        let Publication { target, function, user, .. } = publication;
        if function.is_empty() || function.len() > MAX_FUNCTION_LEN {
            return Err(format!(
                "{} is not a function: a name has 1 to {MAX_FUNCTION_LEN} bytes",
                quoted(function)
            ));
        }
        let lifetime = Duration::from_millis(publication.lifetime_ms);
        if lifetime > MAX_LIFETIME {
            return Err("a job can be queued for at most 366 days".into());
        }
        let Ok(Value::List(listed)) = Value::decode(&publication.arguments.0) else {
            return Err("the arguments nest too deeply".into());
        };
        let describe = |expression: Value| {
            let pairs = [
                ("tgt", expression),
                ("tgt_type", target.kind[..].into()),
                ("user", user[..].into()),
            ];
            Map(pairs.map(|(name, value)| (name.into(), value)).into())
        };
        let details = describe(target.expression.value());
        // A ping is never seen running, and is the job whose every byte counts on a metered link.
        let context = match target.expression.0.len() {
            _ if function == "test.ping" => Map::new(),
            0..=MAX_SHOWN_TARGET => details.clone(),
            _ => describe("...".into()),
        };
        let call = Call { arguments: Arguments::from_salt(listed.clone()), context }.encode();
        let open_bytes: usize = self.jobs.values().map(|open| open.job.call.len()).sum();
        if self.jobs.len() >= MAX_OPEN_JOBS || open_bytes + call.len() > MAX_OPEN_BYTES {
            return Err("too many jobs are unfinished; see `skosh-run jobs.active`, or wait for queued ones to lapse".into());
        }

        let created = self.now.wall;
        let lapses = WallTime(created.0 + lifetime.as_millis() * 1000);
        let job =
            Job { jid: jid.clone(), function: function.clone(), call, origin, created, lapses };
        let packed_details = Value::Map(details.clone()).encode();
        let place = self.store.add_job(&job, &packed_details);
        self.history_growth += (job.call.len() + packed_details.len()) as u64;
        self.batch.must_commit = true;

        self.emit(format_args!("salt/job/{jid}/new"), || {
            let mut data = details;
            data.insert("jid", &jid[..]);
            data.insert("fun", &function[..]);
            data.insert("arg", listed);
            data.insert("minions", keys.iter().map(|name| &*name.id).collect::<Value>());
            data.into()
        });
        self.open_job(place, job, keys.len(), self.now.steady + lifetime);
        for name in keys {
            let Some(device) = self.fleet.get_mut(name) else { continue };
            self.store.add_run(place, &name.id);
            device.runs.push(Run { job: place, sent: None, offered: false });
            self.batch.touched.extend(device.link);
            let urgent = self.jobs.get(&place).is_some_and(|open| open.urgent);
            if device.runs.len() > MAX_OPEN_RUNS + if urgent { URGENT_RUNS } else { 0 } {
                self.end_run(name, place, Status::BUSY, 1, &[]);
            }
        }
        Ok(place)
    }

    fn choose_jid(&mut self, wanted: Option<&str>) -> Result<String, String> {
        let is_taken = |jid: &str| self.store.job(jid).map(|job| job.is_some()).map_err(unreadable);
        match wanted {
            Some(jid) if !is_jid(jid) => Err(format!(
                "{} is not a job id: use up to {MAX_JID_LEN} letters, digits, '_' or '-'",
                quoted(jid)
            )),
            Some(jid) if is_taken(jid)? => Err(format!("the job id {jid} has been used already")),
            Some(jid) => Ok(jid.into()),
            None => {
                // The time, as Salt's are; moved on where a clock step would repeat one.
                let mut time = self.now.wall.max(WallTime(self.last_jid.0 + 1));
                while is_taken(&time.jid())? {
                    time.0 += 1;
                }
                self.last_jid = time;
                Ok(time.jid())
            }
        }
    }
}

pub(super) fn is_jid(text: &str) -> bool {
    (1..=MAX_JID_LEN).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
