//! Getting each job to its minions at most once, and each outcome into the store once.

use std::rc::Rc;

use skosh_api::{call::Call, policy::PillarPolicy};
use skosh_core::{
    job::Status,
    master::Sent,
    time::{Duration, Instant},
    wire::{self, Outcome},
};
use skosh_data::{
    map,
    value::{Map, Value},
};

use super::{Hub, Peer, Timer, fleet::Run, link::BodyOwner, publish::is_jid};
use crate::{
    control::{Answer, Packed},
    store::{self, Job, JobRowId, KeyName},
};

/// No more jobs or chunks are queued for a minion that has this many bytes still to read.
const QUEUE_AHEAD: usize = 64 << 10;
/// These may go past a minion's window of jobs, to twice its size, so that a minion full of long
/// jobs can still be asked about them and told to end them.
const URGENT: [&str; 5] = [
    "test.ping",
    "saltutil.find_job",
    "saltutil.running",
    "saltutil.term_job",
    "saltutil.kill_job",
];
/// How long past its lifetime a job may wait for its turn on a minion that is connected but full.
const HELD_PAST_LIFETIME: Duration = Duration::from_secs(3600);
/// What a result is taken to add to the store besides its body.
const RESULT_OVERHEAD: u64 = 128;

/// A job that some minion has yet to finish.
pub(super) struct OpenJob {
    pub job: Rc<Job>,
    pub lapses: Instant,
    /// How many minions that is.
    runs: usize,
    /// One of [`URGENT`], or a template's call, for which the jobs in the window may be waiting.
    pub urgent: bool,
}

impl OpenJob {
    fn new(job: Job, lapses: Instant, runs: usize) -> Self {
        let urgent = URGENT.contains(&&job.function[..])
            || Call::decode(&job.call).is_some_and(|call| call.is_from_template());
        Self { job: Rc::new(job), lapses, runs, urgent }
    }
}

impl Hub {
    pub(super) fn open_job(&mut self, place: JobRowId, job: Job, runs: usize, lapses: Instant) {
        self.timers.insert((lapses, Timer::Lapse(place)));
        self.jobs.insert(place, OpenJob::new(job, lapses, runs));
    }

    pub(super) fn close_job(&mut self, place: JobRowId) {
        if let Some(open) = self.jobs.remove(&place) {
            self.timers.remove(&(open.lapses, Timer::Lapse(place)));
        }
        self.salt.iter_mut().for_each(|salt| salt.close_job(place));
    }

    /// Takes the open jobs from the store, in place of those in memory. Those past their time are
    /// not written off before `earliest`.
    pub(super) fn load_jobs(&mut self, earliest: Instant) -> store::Result<()> {
        self.fleet.values_mut().for_each(|device| device.runs.clear());
        self.timers.retain(|(_, timer)| !matches!(timer, Timer::Lapse(_)));
        self.jobs.clear();
        // A place that a failed commit gave up can be given to another job.
        for session in self.links.values_mut().filter_map(|link| link.session.as_mut()) {
            session.transfer.take_if(|(cargo, _)| matches!(cargo, BodyOwner::Job(_)));
        }
        for (place, job) in self.store.open_jobs()? {
            let mut runs = 0;
            for (id, sent) in self.store.open_runs(place)? {
                let owner = self.fleet.owner(&id).map(|(name, _)| name.clone());
                let Some(device) = owner.and_then(|name| self.fleet.get_mut(&name)) else {
                    continue;
                };
                device.runs.push(Run { job: place, sent, offered: false });
                runs += 1;
            }
            // A clock that went back cannot give a job more than its whole lifetime.
            let left = job.lapses.0.saturating_sub(self.now.wall.max(job.created).0);
            let lapses = self.now.steady + Duration::from_millis(left / 1000);
            self.timers.insert((lapses.max(earliest), Timer::Lapse(place)));
            self.jobs.insert(place, OpenJob::new(job, lapses, runs));
        }
        self.salt.iter_mut().try_for_each(|salt| salt.load_sources(&self.store))
    }

    /// Sends a connected minion all that it is owed and has room for.
    pub(super) fn dispatch(&mut self, peer: Peer) -> Option<()> {
        let session = self.session(peer)?;
        let (name, is_transferring) = (session.name.clone(), session.transfer.is_some());
        let device = self.fleet.get(&name).filter(|device| device.link == Some(peer))?;
        // Most calls end here, since every read and write of a connection leads to one.
        (is_transferring || device.runs.iter().any(|run| !run.offered)).then_some(())?;
        self.lapse_held(&name);
        self.enforce_blackout(&name);
        let device = self.fleet.get(&name).filter(|device| device.is_accepted())?;
        let (mut runs, awaits_pillar) = (device.runs.clone(), device.orders.is_pending());
        let session = self.session(peer)?;
        session
            .transfer
            .take_if(|(cargo, _)| matches!(cargo, BodyOwner::Job(job) if !runs.iter().any(|run| run.job == *job && !run.offered)));
        let (memory, max_call, window) = (session.memory, session.max_call, session.max_jobs);
        let mut in_flight = runs.iter().filter(|run| run.sent.is_some()).count();

        // What an earlier connection left open goes first and in order, because the minion takes
        // a number below its highest for one that it has had.
        runs.retain(|run| !run.offered);
        runs.sort_by_key(|run| (run.sent.is_none(), run.sent.map(|sent| sent.number)));
        for run in runs {
            self.link(peer)?.outbox.has_room(QUEUE_AHEAD).then_some(())?;
            let open = self.jobs.get(&run.job)?;
            let overdue = self.now.steady.since(open.lapses);
            let (job, lapsed) = (open.job.clone(), self.now.steady >= open.lapses);
            let window = if open.urgent { 2 * window } else { window };
            let sent = match run.sent {
                Some(sent) if memory.may_resend(sent, lapsed) => {
                    self.send_ahead(peer, BodyOwner::Job(run.job), &job.call)?;
                    self.send_job(peer, &job, sent)?;
                    sent
                }
                Some(sent) => {
                    self.send(peer, |core, out, now| core.send_ask(sent.number, out, now))?;
                    sent
                }
                None if awaits_pillar || self.is_held_for_salt(&name, run.job) => continue,
                None if overdue >= HELD_PAST_LIFETIME => {
                    self.end_run(&name, run.job, Status::LAPSED, 1, &[]);
                    continue;
                }
                None if job.call.len() > max_call => {
                    self.end_run(&name, run.job, Status::TOO_LARGE, 1, &[]);
                    continue;
                }
                None => {
                    if in_flight >= window
                        || self.send_ahead(peer, BodyOwner::Job(run.job), &job.call).is_none()
                    {
                        continue;
                    }
                    let record = &mut self.fleet.get_mut(&name)?.record;
                    record.last_number = record.last_number.next();
                    let sent = Sent { number: record.last_number, boot: memory.boot };
                    self.store.mark_sent(run.job, &name, sent);
                    self.promise(peer);
                    self.prefetch(peer, &name, &job);
                    self.send_job(peer, &job, sent);
                    in_flight += 1;
                    sent
                }
            };
            let held =
                self.fleet.get_mut(&name)?.runs.iter_mut().find(|held| held.job == run.job)?;
            (held.sent, held.offered) = (Some(sent), true);
        }
        Some(())
    }

    /// Sends what it can of a body that must go ahead of its message. `Some` once that may follow.
    pub(super) fn send_ahead(&mut self, peer: Peer, cargo: BodyOwner, body: &[u8]) -> Option<()> {
        if self.link(peer)?.core.fits_inline(body.len()) {
            return Some(());
        }
        let (held, mut offset) = *self.session(peer)?.transfer.get_or_insert((cargo, 0));
        (held == cargo).then_some(())?;
        while offset < body.len() {
            self.link(peer)?.outbox.has_room(QUEUE_AHEAD).then_some(())?;
            self.send(peer, |core, out, now| core.send_chunk(body, &mut offset, out, now))?;
            self.session(peer)?.transfer = Some((cargo, offset));
        }
        self.session(peer)?.transfer = None;

        Some(())
    }

    fn send_job(&mut self, peer: Peer, job: &Job, sent: Sent) -> Option<()> {
        let head = wire::Job {
            number: sent.number,
            origin: job.origin,
            jid: &job.jid,
            function: &job.function,
        };
        self.send(peer, |core, out, now| core.send_job(head, &job.call, out, now))
    }

    pub(super) fn handle_outcome(
        &mut self,
        peer: Peer,
        outcome: Outcome<'_>,
        body: &[u8],
    ) -> Option<()> {
        let (name, memory) = (self.agent(peer)?, self.session(peer)?.memory);
        let Outcome { number, status, retcode, kept_as } = outcome;
        let runs = &self.fleet.get(&name)?.runs;
        let mut awaited = runs
            .iter()
            .filter_map(|run| Some((run.job, run.sent?)))
            .filter(|(_, sent)| sent.number == number);
        // The id too: a store and a ledger that both lost their past can share a number by chance.
        match awaited.find(|(job, _)| {
            kept_as.is_none_or(|jid| self.jobs.get(job).is_some_and(|open| open.job.jid == jid))
        }) {
            Some((job, sent)) => {
                let status =
                    if status == Status::UNKNOWN { memory.without_record(sent) } else { status };
                self.end_run(&name, job, status, retcode, body);
            }
            None => {
                let late = kept_as.filter(|jid| is_jid(jid)).and_then(|jid| {
                    self.store.place_for_late_outcome(jid, &name.id, self.now.wall)
                });
                late.into_iter()
                    .for_each(|job| self.store_outcome(&name, job, status, retcode, body));
            }
        }
        self.promise(peer);
        kept_as.and_then(|_| self.send(peer, |core, out, now| core.send_stored(number, out, now)))
    }

    pub(super) fn end_run(
        &mut self,
        name: &KeyName,
        place: JobRowId,
        status: Status,
        retcode: i32,
        body: &[u8],
    ) {
        // A step of a command from Salt may have ended with the one before it.
        let Some(device) = self.fleet.get_mut(name) else { return };
        let Some(at) = device.runs.iter().position(|run| run.job == place) else { return };
        device.runs.remove(at);
        // A failed commit brings the run back. If the link stayed, each frame from it would end the
        // run again, fail again, and start any long job's chunks over.
        self.batch.promised.extend(device.link);
        self.store_outcome(name, place, status, retcode, body);
        self.note_outcome_for_salt(name, place, status);
        let Some(open) = self.jobs.get_mut(&place) else { return };
        open.runs -= 1;
        let job = open.job.clone();
        if open.runs == 0 {
            self.close_job(place);
        }
        // As in Salt, an absent minion has no return event.
        if status != Status::LAPSED {
            self.announce_return(&job, &name.id, (status, retcode, body), &Map::new());
        }
        // Firmware has no such function, and must still be able to leave a blackout.
        if job.function == PillarPolicy::WAY_OUT && retcode != 0 {
            self.ask_for_review(name);
        }
    }

    pub(super) fn announce_return(
        &mut self,
        job: &Job,
        id: &str,
        (status, retcode, body): (Status, i32, &[u8]),
        more: &Map,
    ) {
        self.emit(format_args!("salt/job/{}/ret/{id}", job.jid), || {
            let answer = Answer::Ended { status, retcode, body: Packed(body.to_vec()) };
            let arguments = Call::decode(&job.call).unwrap_or_default().arguments.to_salt();
            let mut data = map! {
                "id" => id, "jid" => &job.jid[..], "fun" => &job.function[..],
                "fun_args" => arguments, "return" => answer.value(),
                "retcode" => answer.retcode(), "success" => answer.retcode() == 0,
            };
            if let Value::Map(data) = &mut data {
                data.0.extend_from_slice(&more.0);
            }
            data
        });
    }

    pub(super) fn store_outcome(
        &mut self,
        name: &KeyName,
        place: JobRowId,
        status: Status,
        retcode: i32,
        body: &[u8],
    ) {
        self.store.end_run(place, &name.id, status, retcode, body);
        if self.jobs.get(&place).is_none_or(|open| open.lapses < self.now.steady) {
            self.store.keep_from(place, self.now.wall);
        }
        self.history_growth += body.len() as u64 + RESULT_OVERHEAD;
        self.batch.answered.insert(place);
        self.batch.must_commit = true;
    }

    /// A job's time is up: it is written off for every absent minion that was never sent it.
    pub(super) fn lapse(&mut self, place: JobRowId) {
        let absent = self.fleet.iter().filter(|(_, device)| {
            device.link.is_none() && device.runs.iter().any(|run| run.job == place)
        });
        for name in absent.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.lapse_overdue(&name);
        }
    }

    /// Once a minion is absent, the jobs that were waiting their turn past their time lapse.
    pub(super) fn lapse_overdue(&mut self, name: &KeyName) {
        for run in self.fleet.get(name).map(|device| device.runs.clone()).unwrap_or_default() {
            if run.sent.is_none()
                && self.jobs.get(&run.job).is_some_and(|open| open.lapses <= self.now.steady)
            {
                self.end_run(name, run.job, Status::LAPSED, 1, &[]);
            }
        }
    }
}
