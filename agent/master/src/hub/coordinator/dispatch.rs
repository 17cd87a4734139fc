//! The life of a job: it is stored, sent to each minion at most once, and ended once for each.

use std::rc::Rc;

use skosh_api::{
    call::Call,
    policy::{BLACKOUT, GRAIN_BLACKOUT, PillarPolicy},
};
use skosh_core::{
    job::{Origin, Status},
    master::Sent,
    wire::{self, Outcome},
};
use skosh_data::{
    args::Arguments,
    output::python_str,
    value::{Map, Value},
};

use super::Hub;
use crate::{
    control::Publication,
    hub::{
        Error, Peer,
        jobs::{Capacity, Delivery, JobResult, NewJob, is_jid},
        links::{BodyOwner, Session},
    },
    store::{Job, JobRowId, KeyName},
};

/// How many minions one flush sends new jobs to. The first of a large fleet are then at work while
/// the others' frames are made, and no other connection waits for all of those.
const MINIONS_BY_FLUSH: usize = 512;

impl Hub {
    /// Stores a job for accepted keys. The next flushes send it to those that are connected.
    pub(super) fn publish(
        &mut self,
        publication: &Publication,
        identity: (String, Option<Origin>),
        keys: &[KeyName],
    ) -> Result<JobRowId, Error> {
        let jid = identity.0.clone();
        let NewJob { id, mut details, arguments } =
            self.jobs.open(publication, identity, keys, &mut self.storage, self.now)?;
        self.subscribers.emit_stored(format_args!("salt/job/{jid}/new"), self.now.wall, || {
            details.insert("jid", &jid[..]);
            details.insert("fun", &publication.function[..]);
            details.insert("arg", arguments);
            details.insert("minions", keys.iter().map(|name| &*name.id).collect::<Value>());
            details.into()
        });
        for name in keys {
            self.undispatched.extend(self.links.link_of(name));
            if !self.jobs.assign(name, id, &mut self.storage) {
                self.fail_job(name, id, Status::BUSY);
            }
        }
        Ok(id)
    }

    /// Has this flush look at the next few links that have new jobs.
    pub(super) fn touch_undispatched(&mut self) {
        let next = std::iter::from_fn(|| self.undispatched.pop_first());
        next.take(MINIONS_BY_FLUSH).for_each(|link| self.links.touch(link));
    }

    /// Sends a connected minion all the jobs that wait for it and that it has room for.
    pub(super) fn dispatch(&mut self, peer: Peer) -> Option<()> {
        let name = &self.links.session(peer)?.name;
        // Most calls end here, since every read and write of a connection leads to one.
        (self.links.is_transferring(peer) || self.jobs.has_unoffered(name)).then_some(())?;
        let &Session { ref name, memory, max_call, max_jobs, .. } = self.links.agent(peer)?;
        let (name, now) = (&name.clone(), self.now.steady);
        self.lapse_uncleared(name);
        self.enforce_blackout(name);
        self.keys.is_accepted(name).then_some(())?;
        self.jobs.ask_for_place(name);

        let (unoffered, in_flight) = self.jobs.unoffered(name);
        let mut capacity = Capacity { memory, max_call, max_jobs, in_flight };
        let is_under_review = self.policies.is_under_review(name);
        self.links.cancel_job_transfer(peer, |job| unoffered.iter().any(|it| it.job == job));
        for assignment in unoffered {
            self.links.has_room(peer).then_some(())?;
            let (id, owner) = (assignment.job, BodyOwner::Job(assignment.job));
            let is_held = is_under_review || self.salt.holds(name, id, &self.links, &self.jobs);
            let (job, delivery) = self.jobs.delivery(name, assignment, capacity, is_held, now)?;
            let sent = match delivery {
                Delivery::Wait => continue,
                Delivery::Fail(status) => {
                    self.fail_job(name, id, status);
                    continue;
                }
                Delivery::Ask(sent) => {
                    self.links.send(peer, |core, out| core.send_ask(sent.number, out, now))?;
                    sent
                }
                Delivery::Resend(sent) => {
                    self.links.send_ahead(peer, owner, &job.call, now)?;
                    self.send_job(peer, &job, sent)?;
                    sent
                }
                Delivery::Send => {
                    if self.links.send_ahead(peer, owner, &job.call, now).is_none() {
                        continue;
                    }
                    let only_reads = self.jobs.only_reads(id);
                    let number = self.keys.next_job_number(name, only_reads, &mut self.storage)?;
                    let sent = Sent { number, boot: memory.boot };
                    // After a crash such a job counts as unsent, and it is harmless to send again.
                    if !only_reads {
                        self.storage.mark_sent(id, name, sent);
                    }
                    self.storage.promise(peer);
                    self.prefetch(peer, name, id, &job);
                    self.send_job(peer, &job, sent);
                    capacity.in_flight += 1;
                    self.end_signalled(name, id, &job);
                    sent
                }
            };
            self.jobs.mark_offered(name, id, sent)?;
        }
        Some(())
    }

    fn send_job(&mut self, peer: Peer, job: &Job, sent: Sent) -> Option<()> {
        let Job { origin, ref jid, ref function, ref call, .. } = *job;
        let head = wire::Job { number: sent.number, origin, jid, function };
        self.links.send(peer, |core, out| core.send_job(head, call, out, self.now.steady))
    }

    /// A job that signals others also ends those of them that still wait here, which the minion
    /// knows nothing of and would otherwise run next.
    fn end_signalled(&mut self, name: &KeyName, id: JobRowId, signal: &Job) -> Option<()> {
        let wanted = match signal.function.strip_prefix("saltutil.")? {
            "kill_all_jobs" | "term_all_jobs" => None,
            "kill_job" | "term_job" | "signal_job" => {
                let Arguments { positional, named } = Call::decode(&signal.call)?.arguments;
                Some(python_str(positional.first().or(named.get("jid"))?))
            }
            _ => return None,
        };
        let is_meant = |job: &Rc<Job>| wanted.as_ref().is_none_or(|jid| *jid == job.jid);
        let earlier = self.jobs.unsent(name).filter(|&other| other < id);
        let ended: Vec<_> = earlier.filter(|&it| self.jobs.get(it).is_some_and(is_meant)).collect();
        let why = format!("The job was ended by {} before it began", signal.function);
        let result =
            JobResult { status: Status::RETURNED, retcode: 1, body: &Value::from(why).encode() };
        ended.into_iter().for_each(|job| self.end_job(name, job, result));
        Some(())
    }

    /// Ends the unsent jobs that a blackout stops. It looks again after each, because the end of
    /// one step of a command from Salt releases the next.
    fn enforce_blackout(&mut self, name: &KeyName) {
        let key = self.keys.get(name).filter(|key| key.may_have_blackout());
        let by_grain = key.and_then(|key| PillarPolicy::blackout_in(&key.grains(&name.id)));
        while let Some((job, why)) = self.first_blocked(name, by_grain.as_ref()) {
            let body = &Value::from(why).encode();
            self.end_job(name, job, JobResult { status: Status::RETURNED, retcode: 1, body });
        }
    }

    /// The first such job, and its return.
    fn first_blocked(
        &self,
        name: &KeyName,
        by_grain: Option<&PillarPolicy>,
    ) -> Option<(JobRowId, &'static str)> {
        let blackouts = || {
            let by_pillar = self.salt.blackouts(name).chain(self.policies.blackout(name));
            by_pillar.map(|it| (it, BLACKOUT)).chain(by_grain.map(|it| (it, GRAIN_BLACKOUT)))
        };
        (blackouts().next().is_some() && !self.policies.is_under_review(name)).then_some(())?;
        // A blackout may be over by the time that a queued job's turn comes.
        let is_out_of_turn = self.jobs.out_of_turn(name);
        self.jobs.unsent(name).filter(|&id| !is_out_of_turn(id)).find_map(|id| {
            // A template's call is part of a state run that the whitelist has let through.
            let job = self.jobs.get(id).filter(|job| !job.is_from_template)?;
            let (_, why) = blackouts().find(|(blackout, _)| blackout.blocks(&job.function))?;
            (!self.salt.holds(name, id, &self.links, &self.jobs)).then_some((id, why))
        })
    }

    pub(super) fn handle_outcome(
        &mut self,
        peer: Peer,
        outcome: Outcome<'_>,
        body: &[u8],
    ) -> Option<()> {
        let Session { name, memory, .. } = self.links.agent(peer)?;
        let (name, memory, now) = (name.clone(), *memory, self.now);
        let Outcome { number, status, retcode, kept_as } = outcome;
        if let Some((job, sent)) = self.jobs.awaiting(&name, outcome) {
            let status =
                if status == Status::UNKNOWN { memory.without_record(sent) } else { status };
            let result = JobResult { status, retcode, body };
            self.record_outcome(&name, job, result);
            self.end_job(&name, job, result);
        } else if let Some(jid) = kept_as.filter(|jid| is_jid(jid))
            && let Some(job) = self.storage.job_for_late_outcome(jid, &name.id, now.wall)
        {
            let result = JobResult { status, retcode, body };
            self.jobs.store_result(&name.id, job, result, &mut self.storage, now);
        }
        self.storage.promise(peer);
        kept_as?;
        self.links.send(peer, |core, out| core.send_stored(number, out, now.steady))
    }

    pub(super) fn fail_job(&mut self, name: &KeyName, job: JobRowId, status: Status) {
        self.end_job(name, job, JobResult::failure(status));
    }

    /// Ends a job on one minion.
    fn end_job(&mut self, name: &KeyName, id: JobRowId, result: JobResult<'_>) {
        // A step of a command from Salt may have ended already, with the step before it.
        if !self.jobs.unassign(name, id) {
            return;
        }
        // A failed commit brings the job back, so it must end the link too. Otherwise each frame
        // from the minion would end the job again, fail again, and restart any long job's chunks.
        self.links.link_of(name).into_iter().for_each(|link| self.storage.promise(link));
        self.jobs.store_result(&name.id, id, result, &mut self.storage, self.now);
        if let Some(next) = self.salt.note_result(name, id, result.status, &mut self.storage) {
            self.fail_job(name, next, Status::LAPSED);
        }
        self.end_turn(name, id, result.status, result.retcode);
        let Some(job) = self.jobs.count_finished(id) else { return };
        if self.jobs.get(id).is_none() {
            self.salt.close_job(id);
        }
        self.subscribers.inbox.note_end_of_job(&name.id, &job.jid, self.now.wall);
        // As in Salt, an absent minion has no return event.
        if result.status != Status::LAPSED {
            self.subscribers.emit_return(&job, &name.id, result, &Map::new(), self.now.wall);
        }
        // Firmware cannot refresh its pillar, and must still be able to leave a blackout.
        if job.function == PillarPolicy::EXEMPT_FUNCTION && result.retcode != 0 {
            self.review_pillar(name);
        }
    }

    /// A job's lifetime is over, so it ends for every absent minion that was never sent it.
    pub(super) fn lapse_next_job(&mut self) {
        for id in self.jobs.pop_timer() {
            let Some(name) = self.accepted_key(&id) else { continue };
            if self.links.link_of(&name).is_none() {
                self.lapse_overdue(&name);
            }
        }
    }

    /// Ends an absent minion's unsent jobs whose lifetime is over.
    pub(super) fn lapse_overdue(&mut self, name: &KeyName) {
        self.fail_unsent(name, Status::LAPSED, |hub, job| {
            hub.jobs.has_lapsed(job, hub.now.steady) && !hub.keeps_its_turn(name, job)
        });
    }

    pub(super) fn fail_unsent(
        &mut self,
        name: &KeyName,
        status: Status,
        wanted: impl Fn(&Self, JobRowId) -> bool,
    ) {
        for job in self.jobs.unsent(name).filter(|&job| wanted(self, job)).collect::<Vec<_>>() {
            self.fail_job(name, job, status);
        }
    }
}
