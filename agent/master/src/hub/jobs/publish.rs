//! Making a job: its id, its body, and whether there is room for it.

use skosh_api::{
    call::{Call, IN_TURN, TEMPLATE_USER},
    remote::WATCHED,
};
use skosh_core::{
    job::{MAX_FUNCTION_LEN, MAX_JID_LEN, Origin},
    time::Duration,
    wire::Digest,
};
use skosh_data::{
    args::Arguments,
    calendar::WallTime,
    value::{Map, Value},
};

use super::{Assignment, Jobs};
use crate::{
    control::{PING, Publication, queue::Pace},
    hub::{Error, Now, storage::Storage},
    store::{Job, JobRowId, KeyName, Store},
};

/// How many jobs may be unfinished at once.
pub const MAX_OPEN_JOBS: usize = 10_000;
/// How many bytes of arguments those may hold between them.
pub const MAX_OPEN_BYTES: usize = 64 << 20;
/// How many unfinished jobs one minion may have. A further job is "busy" for that minion alone.
pub const MAX_OPEN_RUNS: usize = 256;
/// How many more it may have of the urgent ones.
const URGENT_RUNS: usize = 32;
/// The longest that a job can be queued for.
const MAX_LIFETIME: Duration = Duration::from_secs(366 * 86_400);
/// A longer target is not passed on to each minion, which needs it only to show it.
const MAX_SHOWN_TARGET: usize = 128;
/// What minions are told when a job's user calls itself [`TEMPLATE_USER`] but is no template.
const NOT_A_TEMPLATE: &str = "user named (template)";

/// A job that has just been stored, with what its event shows.
pub(in crate::hub) struct NewJob {
    pub id: JobRowId,
    /// Its `tgt`, `tgt_type` and `user`.
    pub details: Map,
    pub arguments: Vec<Value>,
}

impl Jobs {
    /// The id for an operator's job. A job whose id the caller chose also gets an origin, by which
    /// a minion runs it once even if several masters deliver it.
    pub(in crate::hub) fn identify(
        &mut self,
        publication: &Publication,
        store: &Store,
        now: WallTime,
    ) -> Result<(String, Option<Origin>), Error> {
        let is_taken = |jid: &str| store.job(jid).map(|job| job.is_some());
        match publication.jid.clone() {
            Some(jid) if !is_jid(&jid) => Err(Error::BadJid(jid)),
            Some(jid) if is_taken(&jid)? => Err(Error::JidUsed(jid)),
            Some(jid) => {
                let Publication { function, arguments, .. } = publication;
                let digest = Digest::of(&[jid.as_bytes(), function.as_bytes(), &arguments.0]);
                Ok((jid, Some(Origin(digest.0))))
            }
            None => {
                // As in Salt the id is the time. It is moved on where a clock step would repeat
                // one.
                let mut time = now.max(WallTime(self.last_jid.0 + 1));
                while is_taken(&time.jid())? {
                    time.0 += 1;
                }
                self.last_jid = time;
                Ok((time.jid(), None))
            }
        }
    }

    /// Stores a job. The caller must then [`assign`](Self::assign) it to each of `minions`.
    pub(in crate::hub) fn open(
        &mut self,
        publication: &Publication,
        (jid, origin): (String, Option<Origin>),
        minions: &[KeyName],
        storage: &mut Storage,
        now: Now,
    ) -> Result<NewJob, Error> {
        let function = publication.function.clone();
        if function.is_empty() || function.len() > MAX_FUNCTION_LEN {
            return Err(Error::BadFunction(function));
        }
        let lifetime = Duration::from_millis(publication.lifetime_ms);
        if lifetime > MAX_LIFETIME {
            return Err(Error::LifetimeTooLong);
        }
        let Ok(Value::List(arguments)) = Value::decode(&publication.arguments.0) else {
            return Err(Error::ArgumentsTooDeep);
        };
        let mut details =
            describe(publication, publication.target.expression.value(), &publication.user);
        publication.metadata.iter().for_each(|it| details.insert("metadata", it.value()));
        let mut context = context(publication);
        context.0.extend(publication.is_watched.then(|| (WATCHED.into(), true.into())));
        let is_in_turn = publication.pace != Pace::AtOnce && function.starts_with("state.");
        context.0.extend(is_in_turn.then(|| (IN_TURN.into(), true.into())));
        // The store keeps the flag only as the name in the context, so a job with none has no flag.
        let is_from_template = publication.is_from_template && !context.is_empty();
        let call = Call { arguments: Arguments::from_salt(arguments.clone()), context }.encode();
        if self.open.len() >= MAX_OPEN_JOBS || self.open_bytes + call.len() > MAX_OPEN_BYTES {
            return Err(Error::TooManyJobs);
        }
        self.queue.check_room(publication.pace)?;

        let (created, lapses) = (now.wall, WallTime(now.wall.0 + lifetime.as_millis() * 1000));
        let job = Job { jid, function, call, origin, created, lapses, is_from_template };
        let id = add_to_history(&job, &details, storage);
        self.queue.add((id, &job), publication.pace, minions.len(), storage, now);
        storage.commit_at_flush();
        self.timers.insert((now.steady + lifetime, id));
        self.insert(
            id,
            job,
            now.steady + lifetime,
            minions.iter().map(|it| it.id.clone()).collect(),
        );
        self.stats.published += 1;
        Ok(NewJob { id, details, arguments })
    }

    /// Adds the job to a minion's list. Returns whether that list is still within its bound.
    pub(in crate::hub) fn assign(
        &mut self,
        name: &KeyName,
        job: JobRowId,
        store: &mut Store,
    ) -> bool {
        store.add_run(job, &name.id);
        let list = self.assignments.entry(name.clone()).or_default();
        list.push(Assignment { job, sent: None, is_offered: false, is_carried_over: false });
        let is_urgent = self.open.get(&job).is_some_and(|open| open.is_urgent);
        list.len() <= MAX_OPEN_RUNS + if is_urgent { URGENT_RUNS } else { 0 }
    }
}

pub(super) fn add_to_history(job: &Job, details: &Map, storage: &mut Storage) -> JobRowId {
    let details = Value::Map(details.clone()).encode();
    storage.note_growth(job.call.len() + details.len());
    storage.add_job(job, &details)
}

/// What a minion is told about the job's target and user.
///
/// Minions exempt a job from blackout and from their job limit if its user is [`TEMPLATE_USER`].
/// So that name is sent for every job that has the flag, and for no other.
fn context(publication: &Publication) -> Map {
    let user = match &publication.user[..] {
        _ if publication.is_from_template => TEMPLATE_USER,
        TEMPLATE_USER => NOT_A_TEMPLATE,
        user => user,
    };
    let expression = &publication.target.expression;
    match expression.0.len() {
        // A ping is never seen running, and is the job whose every byte counts on a metered link.
        _ if publication.function == PING => Map::new(),
        0..=MAX_SHOWN_TARGET => describe(publication, expression.value(), user),
        _ => describe(publication, "...".into(), user),
    }
}

fn describe(publication: &Publication, target: Value, user: &str) -> Map {
    let kind = &publication.target.kind[..];
    let pairs = [("tgt", target), ("tgt_type", kind.into()), ("user", user.into())];
    Map(pairs.map(|(name, value)| (name.into(), value)).into())
}

pub(in crate::hub) fn is_jid(text: &str) -> bool {
    (1..=MAX_JID_LEN).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
