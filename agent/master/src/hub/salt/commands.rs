//! Salt's commands as jobs: whom they are for, and when each may be sent.

use std::ops::Range;

use skosh_api::catalogue::CATALOGUE;
use skosh_core::{
    job::{Origin, Status},
    time::Duration,
    wire::Digest,
};
use skosh_data::{args::Arguments, value::Value};

use super::{Salt, SaltKeyState, SaltMaster, Source};
use crate::{
    control::{FIND_JOB, Packed, Publication, Targeting, queue::Pace},
    hub::{
        jobs::{Jobs, is_jid},
        keys::Keys,
        links::Links,
        storage::Storage,
    },
    store::{self, JobRowId, KeyName, Store},
    target::Target,
};

/// How long a job from Salt waits for an absent device, unless it asks to be queued.
pub const SALT_JOB_LIFETIME: Duration = Duration::from_secs(60);

/// What Salt published.
#[derive(Clone, Debug)]
pub struct Command {
    pub jid: String,
    pub target: Targeting,
    pub user: String,
    /// They run one after another, and share one return.
    pub calls: Vec<(String, Arguments)>,
    /// How long it waits for an absent device, if it asks to be queued.
    pub queue: Option<Duration>,
    /// It is handed back with each return.
    pub receipt: Vec<u8>,
}

impl Salt {
    pub(in crate::hub) fn load_sources(&mut self, store: &Store) -> store::Result<()> {
        if self.is_on() {
            let source = |(job, address, steps): (_, String, _)| {
                let master = self.masters.iter().position(|master| *master.address == address);
                (job, Source { master: master.map(SaltMaster), steps })
            };
            self.sources = store.open_salt_jobs()?.into_iter().map(source).collect();
        }
        Ok(())
    }

    /// The keys that the master has accepted and that `target` matches. A device whose grains or
    /// pillar are needed and not known yet matches nothing, or `not G@role:till` would include it.
    pub(in crate::hub) fn select(
        &self,
        master: SaltMaster,
        target: &Target,
        keys: &Keys,
    ) -> Vec<KeyName> {
        let matches = |(name, state): (&KeyName, &SaltKeyState)| {
            let key = keys.get(name).filter(|key| state.is_accepted && key.is_accepted())?;
            let grains = match target.needs_grains() {
                true => key.has_grains().then(|| key.grains(&name.id))?,
                false => Value::Nil,
            };
            let pillar = match target.needs_pillar() {
                true => state.pillar()?,
                false => Value::Nil,
            };
            target.matches(&name.id, &grains, &pillar).then(|| name.clone())
        };
        self.masters.get(master.0).into_iter().flat_map(|it| &it.keys).filter_map(matches).collect()
    }

    /// Records that the jobs in `steps` make up `command`, with a pending return for each key.
    pub(in crate::hub) fn add_command(
        &mut self,
        master: SaltMaster,
        command: &Command,
        steps: Range<JobRowId>,
        keys: &[KeyName],
        jobs: &Jobs,
        storage: &mut Storage,
    ) {
        let Some(upstream) = self.masters.get(master.0) else { return };
        storage.add_salt_job(&upstream.address, steps.clone(), &command.receipt);
        storage.note_growth(command.receipt.len());
        keys.iter().for_each(|name| storage.add_pending_return(&name.id, steps.clone()));

        let source = Source { master: Some(master), steps: steps.clone() };
        let open = steps.clone().filter(|&job| jobs.get(job).is_some());
        self.sources.extend(open.map(|job| (job, source.clone())));
        // The bridge is woken now only where a return may be due before any result comes.
        let is_question = command.calls.iter().any(|(function, _)| function == FIND_JOB);
        let is_refused = |name: &KeyName| jobs.of(name).iter().all(|it| it.job != steps.start);
        self.news.extend(keys.iter().filter(|name| is_question || is_refused(name)).cloned());
    }

    pub(in crate::hub) fn close_job(&mut self, job: JobRowId) {
        self.sources.remove(&job);
    }

    /// The Salt master that sent an open job.
    pub(in crate::hub) fn sender(&self, job: JobRowId) -> Option<SaltMaster> {
        self.sources.get(&job)?.master
    }

    pub(in crate::hub) fn is_from(&self, master: SaltMaster, job: JobRowId) -> bool {
        self.sender(job) == Some(master)
    }

    /// Whether the job is from Salt, and the device's connection is not cleared for its master.
    pub(in crate::hub) fn awaits_clearance(
        &self,
        name: &KeyName,
        job: JobRowId,
        links: &Links,
    ) -> bool {
        self.sources.get(&job).is_some_and(|source| {
            let cleared = source.master.and_then(|master| self.state(master, name)?.cleared);
            cleared.is_none() || cleared != links.link_of(name)
        })
    }

    /// Whether an unsent job must wait, for clearance or for an earlier step of its command.
    pub(in crate::hub) fn holds(
        &self,
        name: &KeyName,
        job: JobRowId,
        links: &Links,
        jobs: &Jobs,
    ) -> bool {
        self.sources.get(&job).is_some_and(|source| {
            self.awaits_clearance(name, job, links)
                || jobs.of(name).iter().any(|it| (source.steps.start..job).contains(&it.job))
        })
    }

    /// Notes how a job ended on a device. Returns the command's next step if that must not run.
    pub(in crate::hub) fn note_result(
        &mut self,
        name: &KeyName,
        job: JobRowId,
        status: Status,
        store: &mut Store,
    ) -> Option<JobRowId> {
        let steps = &self.sources.get(&job)?.steps;
        self.news.insert(name.clone());
        // Salt would count an absent device as up if it got any return for it. Where the command
        // ran for another bridge, that bridge gives the return.
        let is_silent = match status {
            Status::LAPSED => job == steps.start,
            _ => matches!(status, Status::RAN_ELSEWHERE | Status::WITHDRAWN),
        };
        if is_silent {
            store.delete_pending_return(&name.id, steps);
        }
        let goes_on = matches!(status, Status::RETURNED | Status::CUT | Status::TOO_LARGE);
        Some(job + 1).filter(|next| !goes_on && steps.contains(next))
    }
}

impl Command {
    /// One function as a job, with its id and origin. Those are the same at every bridge that
    /// hears this command.
    pub(in crate::hub) fn step(&self, step: usize) -> (Publication, (String, Option<Origin>)) {
        let (function, mut arguments) = self.calls.get(step).cloned().unwrap_or_default();
        if CATALOGUE.takes_jid(&function)
            && let Some(Value::Str(jid)) = arguments.positional.first_mut()
        {
            *jid = local_jid(jid);
        }
        let arguments = Packed::new(&arguments.to_salt());
        let parts = [self.jid.as_bytes(), &[step as u8], function.as_bytes(), &arguments.0];
        let origin = Origin(Digest::of(&parts).0);
        let publication = Publication {
            target: self.target.clone(),
            function,
            arguments,
            user: self.user.clone(),
            jid: None,
            lifetime_ms: self.queue.unwrap_or(SALT_JOB_LIFETIME).as_millis(),
            pace: if self.queue.is_some() { Pace::Queued } else { Pace::AtOnce },
            timeout_ms: None,
            metadata: None,
            is_watched: false,
            is_from_template: false,
        };
        (publication, (local_jid(&self.jid), Some(origin)))
    }
}

/// Salt's API lets a caller choose any job id. A device is given the digest of one that it could
/// not hold.
fn local_jid(jid: &str) -> String {
    if is_jid(jid) {
        return jid.into();
    }
    format!("salt-{}", hex::encode(Digest::of(&[jid.as_bytes()]).0))
}
