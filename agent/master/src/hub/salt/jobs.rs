//! Turning Salt's commands into jobs, and deciding when each may be sent.

use skosh_api::policy::PillarPolicy;
use skosh_core::{
    job::{Origin, Status},
    time::Duration,
    wire::Digest,
};
use skosh_data::{args::Arguments, value::Value};

use super::{SaltKeyState, SaltMaster, Source};
use crate::{
    control::{Packed, Publication, Targeting},
    hub::{Hub, Now, publish::is_jid},
    store::{JobRowId, KeyName},
};

/// How long a job from Salt waits for an absent device, unless it asks to be queued.
pub const SALT_JOB_LIFETIME: Duration = Duration::from_secs(60);
/// The functions whose first argument is a job id.
const ABOUT_A_JOB: [&str; 3] = [FIND_JOB, "saltutil.term_job", "saltutil.kill_job"];
pub(super) const FIND_JOB: &str = "saltutil.find_job";

/// What Salt published.
#[derive(Clone, Debug)]
pub struct Command {
    pub jid: String,
    pub target: Targeting,
    pub user: String,
    /// They run one after another, and share one return.
    pub calls: Vec<(String, Arguments)>,
    pub lifetime: Duration,
    /// Handed back with each return.
    pub receipt: Vec<u8>,
}

impl Hub {
    /// The keys that the master has accepted and that `targeting` matches. A device whose grains or
    /// pillar are needed and not known yet matches nothing, or `not G@role:till` would take it in.
    pub fn select_for_salt(
        &self,
        master: SaltMaster,
        targeting: &Targeting,
    ) -> Result<Vec<KeyName>, String> {
        let target = self.parse_target(targeting)?;
        let matches = |name: &KeyName, standing: &SaltKeyState| {
            let device = self.fleet.get(name).filter(|it| standing.accepted && it.is_accepted())?;
            let grains = match target.needs_grains() {
                true => (!device.grains.is_empty()).then(|| device.grains(&name.id))?,
                false => Value::Nil,
            };
            let pillar = match target.needs_pillar() {
                true => Value::decode(&standing.pillar.as_ref()?.packed).ok()?,
                false => Value::Nil,
            };
            target.matches(&name.id, &grains, &pillar).then(|| name.clone())
        };
        let upstream = self.salt.as_ref().and_then(|salt| salt.masters.get(master.0));
        let standings = upstream.into_iter().flat_map(|upstream| &upstream.standings);
        Ok(standings.filter_map(|(name, standing)| matches(name, standing)).collect())
    }

    /// Stores all of the command for `keys`, or none of it.
    pub fn publish_for_salt(
        &mut self,
        master: SaltMaster,
        command: &Command,
        keys: &[KeyName],
        now: Now,
    ) -> Result<(), String> {
        self.now = now;
        let address = self.upstream(master).ok_or("there is no such master")?.address.clone();
        let mut places = Vec::new();
        for step in 0..command.calls.len() {
            let (publication, origin) = command.step(step);
            match self.publish_as(&publication, keys, local_jid(&command.jid), Some(origin)) {
                Ok(place) => places.push(place),
                Err(why) => {
                    for (&place, name) in
                        places.iter().flat_map(|place| keys.iter().map(move |name| (place, name)))
                    {
                        self.end_run(name, place, Status::LAPSED, 1, &[]);
                    }
                    return Err(why);
                }
            }
        }
        let Some(&first) = places.first() else { return Ok(()) };
        let steps = first..first + places.len() as JobRowId;
        self.store.add_salt_job(&address, steps.clone(), &command.receipt);
        self.history_growth += command.receipt.len() as u64;
        keys.iter().for_each(|name| self.store.add_debt(&name.id, steps.clone()));

        let Some(salt) = &mut self.salt else { return Ok(()) };
        let source = Source { master: Some(master), steps };
        let open = places.iter().filter(|place| self.jobs.contains_key(place));
        salt.sources.extend(open.map(|&place| (place, source.clone())));
        // The others come up when their results do.
        let is_question = command.calls.iter().any(|(function, _)| function == FIND_JOB);
        let is_refused = |name: &&KeyName| {
            self.fleet
                .get(name)
                .is_some_and(|device| device.runs.iter().all(|run| run.job != first))
        };
        salt.news.extend(keys.iter().filter(|name| is_question || is_refused(name)).cloned());
        Ok(())
    }

    /// Whether a job that has not been sent must wait: for Salt's word, or for the step before it.
    pub(in crate::hub) fn is_held_for_salt(&self, name: &KeyName, job: JobRowId) -> bool {
        let Some((salt, device)) = self.salt.as_ref().zip(self.fleet.get(name)) else {
            return false;
        };
        let Some(source) = salt.sources.get(&job) else { return false };
        !self.is_cleared(source.master, name)
            || device.runs.iter().any(|run| (source.steps.start..job).contains(&run.job))
    }

    fn is_cleared(&self, master: Option<SaltMaster>, name: &KeyName) -> bool {
        let cleared = || self.salt.as_ref()?.standing(master?, name)?.cleared;
        cleared().is_some() && cleared() == self.fleet.get(name).and_then(|device| device.link)
    }

    pub(in crate::hub) fn salt_blackouts<'a>(
        &'a self,
        name: &'a KeyName,
    ) -> impl Iterator<Item = &'a PillarPolicy> {
        let standings = self.salt.iter().flat_map(|salt| salt.standings(name));
        standings.filter_map(|standing| standing.pillar.as_ref()?.blackout.as_ref())
    }

    /// Has a finished job that Salt did not publish go to one Salt master that accepts the key: the
    /// first that answers, or else the first.
    pub(in crate::hub) fn owe_salt(&mut self, name: &KeyName, job: JobRowId, receipt: &[u8]) {
        let Some(salt) = &mut self.salt else { return };
        let accepting = salt
            .masters
            .iter()
            .filter(|master| master.standings.get(name).is_some_and(|it| it.accepted));
        let Some(master) = accepting.min_by_key(|master| master.trouble.is_some()) else { return };
        self.store.add_salt_job(&master.address, job..job + 1, receipt);
        self.store.add_debt(&name.id, job..job + 1);
        self.history_growth += receipt.len() as u64;
        salt.news.insert(name.clone());
    }

    /// To Salt a device that is not cleared is absent, so its jobs lapse although it is connected.
    pub(in crate::hub) fn lapse_held(&mut self, name: &KeyName) {
        let count = self.salt.as_ref().map_or(0, |salt| salt.masters.len());
        let cleared: Vec<_> = (0..count)
            .map(|index| Some(SaltMaster(index)))
            .filter(|&master| self.is_cleared(master, name))
            .collect();
        self.end_unsent_salt_runs(name, Status::LAPSED, |master, is_overdue| {
            is_overdue && !cleared.contains(&master)
        });
    }

    /// `wanted` is given the job's master, and whether its time is up.
    pub(super) fn end_unsent_salt_runs(
        &mut self,
        name: &KeyName,
        status: Status,
        wanted: impl Fn(Option<SaltMaster>, bool) -> bool,
    ) {
        let Some((salt, device)) = self.salt.as_ref().zip(self.fleet.get(name)) else { return };
        let is_wanted = |job: &JobRowId| {
            let found = salt.sources.get(job).zip(self.jobs.get(job));
            found
                .is_some_and(|(source, open)| wanted(source.master, open.lapses <= self.now.steady))
        };
        let unsent = device.runs.iter().filter(|run| run.sent.is_none()).map(|run| run.job);
        for job in unsent.filter(is_wanted).collect::<Vec<_>>() {
            self.end_run(name, job, status, 1, &[]);
        }
    }

    pub(in crate::hub) fn note_outcome_for_salt(
        &mut self,
        name: &KeyName,
        job: JobRowId,
        status: Status,
    ) {
        let Some(salt) = &mut self.salt else { return };
        let Some(Source { steps, .. }) = salt.sources.get(&job).cloned() else { return };
        salt.news.insert(name.clone());
        // Any answer for an absent device would count it as up. Where the command ran for another
        // bridge, that one answers.
        let is_silent = match status {
            Status::LAPSED => job == steps.start,
            _ => matches!(status, Status::RAN_ELSEWHERE | Status::WITHDRAWN),
        };
        if is_silent {
            self.store.delete_debt(&name.id, &steps);
        }
        let goes_on = matches!(status, Status::RETURNED | Status::CUT | Status::TOO_LARGE);
        if !goes_on && steps.contains(&(job + 1)) {
            self.end_run(name, job + 1, Status::LAPSED, 1, &[]);
        }
    }
}

impl Command {
    /// The origin is the same at every bridge that hears this command.
    fn step(&self, step: usize) -> (Publication, Origin) {
        let (function, mut arguments) = self.calls.get(step).cloned().unwrap_or_default();
        if ABOUT_A_JOB.contains(&&function[..])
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
            lifetime_ms: self.lifetime.as_millis(),
            timeout_ms: None,
        };
        (publication, origin)
    }
}

/// Salt's API lets a caller choose any job id. One that a device could not hold is known to it by
/// its digest.
fn local_jid(jid: &str) -> String {
    if is_jid(jid) {
        return jid.into();
    }
    format!("salt-{:016x}", u64::from_be_bytes(Digest::of(&[jid.as_bytes()]).0))
}
