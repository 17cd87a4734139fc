//! The unfinished jobs, and each one's progress on each minion.
//!
//! Every change here is written to the store too, but for the sending of a job that only reads. After a failed commit, [`Jobs::load`] replaces
//! what is in memory.

mod prefetch;
mod publish;
mod queue;
mod rollout;
mod scheduled;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use skosh_api::catalogue::CATALOGUE;
use skosh_core::{
    job::Status,
    master::{Memory, Sent},
    time::{Duration, Instant},
    wire::Outcome,
};
use skosh_data::calendar::WallTime;

use self::{prefetch::LastCompile, queue::Queue};
pub use self::{
    publish::{MAX_OPEN_BYTES, MAX_OPEN_JOBS, MAX_OPEN_RUNS},
    queue::Obstacle,
    rollout::{MAX_OVERRUN, MAX_ROLLOUTS, ROLLOUT_PATIENCE, RunState},
};
pub(super) use self::{
    publish::{NewJob, is_jid},
    scheduled::ScheduledReport,
};
use super::{Now, keys::Keys, storage::Storage};
use crate::store::{self, Job, JobRowId, KeyName, Store};

/// How long past its lifetime a job may wait for its turn on a minion that is connected but full.
const HELD_PAST_LIFETIME: Duration = Duration::from_secs(3600);
/// What a result is taken to add to the store besides its body.
const RESULT_OVERHEAD: usize = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct JobStats {
    /// Jobs from operators, templates and Salt. Minions' own scheduled jobs are not counted.
    pub published: u64,
    /// How often a job was sent to a minion for the first time.
    pub sent: u64,
    /// Results written to the store, including those of jobs that lapsed.
    pub results: u64,
}

#[derive(Default)]
pub(super) struct Jobs {
    open: BTreeMap<JobRowId, OpenJob>,
    /// The bytes of their calls.
    open_bytes: usize,
    /// Each key's unfinished jobs, oldest first. An emptied list is kept, to be used again.
    assignments: HashMap<KeyName, Vec<Assignment>>,
    /// When each open job stops waiting for absent minions.
    timers: BTreeSet<(Instant, JobRowId)>,
    /// The jobs that have had results since the last flush.
    answered: BTreeSet<JobRowId>,
    queue: Queue,
    last_compiles: BTreeMap<KeyName, LastCompile>,
    last_jid: WallTime,
    stats: JobStats,
}

/// A job that some minion has yet to finish.
struct OpenJob {
    job: Rc<Job>,
    lapses: Instant,
    /// How many minions have yet to finish it.
    unfinished: usize,
    /// The ids that it was given to, until its lifetime is over.
    minions: Vec<Rc<str>>,
    /// Whether it may go past a minion's window of jobs, to twice its size. The jobs in the window
    /// may be waiting for it, or be what it asks about.
    is_urgent: bool,
    only_reads: bool,
}

/// One job on one minion: a row of the store's `runs`.
#[derive(Clone, Copy)]
pub(super) struct Assignment {
    pub job: JobRowId,
    pub sent: Option<Sent>,
    /// Whether it has been sent, or asked about, on the minion's present connection.
    is_offered: bool,
    /// Whether it was sent on an earlier connection than the present one.
    pub is_carried_over: bool,
}

/// How a job ended on one minion.
#[derive(Clone, Copy)]
pub(super) struct JobResult<'a> {
    pub status: Status,
    pub retcode: i32,
    pub body: &'a [u8],
}

impl JobResult<'_> {
    /// A failure that the master records in the minion's place.
    pub(super) fn failure(status: Status) -> Self {
        Self { status, retcode: 1, body: &[] }
    }
}

/// What to do with a job that has not been offered on a minion's present connection.
pub(super) enum Delivery {
    /// The minion would remember having had it, so it can be sent again without running twice.
    Resend(Sent),
    /// Sending it again is not safe, or is too late, so the minion is only asked for its outcome.
    Ask(Sent),
    Send,
    Wait,
    Fail(Status),
}

/// What limits the jobs that a connected minion can be sent.
#[derive(Clone, Copy)]
pub(super) struct Capacity {
    pub memory: Memory,
    pub max_call: usize,
    pub max_jobs: usize,
    /// How many jobs it has been sent and has not finished.
    pub in_flight: usize,
}

impl Jobs {
    pub(super) fn stats(&self) -> JobStats {
        self.stats
    }

    /// Replaces the open jobs with the store's. None of them lapses before `earliest`.
    pub(super) fn load(
        &mut self,
        store: &Store,
        keys: &Keys,
        earliest: Instant,
        now: Now,
    ) -> store::Result<()> {
        self.assignments.clear();
        self.timers.clear();
        self.open.clear();
        self.open_bytes = 0;
        for (id, job) in store.open_jobs()? {
            let mut minions = Vec::new();
            for (minion, sent) in store.open_runs(id)? {
                let Some((name, _)) = keys.owner(&minion) else { continue };
                let assignment =
                    Assignment { job: id, sent, is_offered: false, is_carried_over: false };
                self.assignments.entry(name.clone()).or_default().push(assignment);
                minions.push(name.id.clone());
            }
            // A clock that went back cannot give a job more than its whole lifetime.
            let left = job.lapses.0.saturating_sub(now.wall.max(job.created).0);
            let lapses = now.steady + Duration::from_millis(left / 1000);
            self.timers.insert((lapses.max(earliest), id));
            self.insert(id, job, lapses, minions);
        }
        self.load_queue(store, now)
    }

    fn insert(&mut self, id: JobRowId, job: Job, lapses: Instant, minions: Vec<Rc<str>>) {
        let is_urgent = job.is_from_template || CATALOGUE.is_urgent(&job.function);
        let only_reads = CATALOGUE.function_or_default(&job.function).read_only;
        self.open_bytes += job.call.len();
        let (job, unfinished) = (Rc::new(job), minions.len());
        self.open.insert(id, OpenJob { job, lapses, unfinished, minions, is_urgent, only_reads });
    }

    /// `None` once every minion has finished the job.
    pub(super) fn get(&self, id: JobRowId) -> Option<&Rc<Job>> {
        self.open.get(&id).map(|open| &open.job)
    }

    pub(super) fn has_lapsed(&self, id: JobRowId, now: Instant) -> bool {
        self.open.get(&id).is_some_and(|open| open.lapses <= now)
    }

    pub(super) fn only_reads(&self, id: JobRowId) -> bool {
        self.open.get(&id).is_some_and(|open| open.only_reads)
    }

    /// The store does not say this of a job that only reads.
    pub(super) fn was_sent(&self, name: &KeyName, job: JobRowId) -> bool {
        self.of(name).iter().any(|it| it.job == job && it.sent.is_some())
    }

    /// The minion's unfinished jobs, oldest first.
    pub(super) fn of(&self, name: &KeyName) -> &[Assignment] {
        self.assignments.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn unsent(&self, name: &KeyName) -> impl Iterator<Item = JobRowId> {
        self.of(name).iter().filter(|it| it.sent.is_none()).map(|it| it.job)
    }

    /// Has all of the minion's jobs offered again, since it has a new connection.
    pub(super) fn reset_offers(&mut self, name: &KeyName) {
        for it in self.assignments.get_mut(name).into_iter().flatten() {
            (it.is_offered, it.is_carried_over) = (false, it.sent.is_some());
        }
    }

    pub(super) fn has_unoffered(&self, name: &KeyName) -> bool {
        self.of(name).iter().any(|it| !it.is_offered)
    }

    /// The jobs to offer on the present connection, and how many of the minion's are in flight.
    pub(super) fn unoffered(&self, name: &KeyName) -> (Vec<Assignment>, usize) {
        let (all, is_out_of_turn) = (self.of(name), self.out_of_turn(name));
        let is_due =
            |it: &&Assignment| !it.is_offered && (it.sent.is_some() || !is_out_of_turn(it.job));
        let mut unoffered: Vec<_> = all.iter().filter(is_due).copied().collect();
        // What an earlier connection left open goes first and in order, because the minion takes
        // a number below its highest for one that it has had.
        unoffered.sort_by_key(|it| (it.sent.is_none(), it.sent.map(|sent| sent.number)));
        (unoffered, all.iter().filter(|it| it.sent.is_some()).count())
    }

    /// `is_held` says that pillar or Salt must be heard from before a new job goes out.
    pub(super) fn delivery(
        &self,
        name: &KeyName,
        assignment: Assignment,
        capacity: Capacity,
        is_held: bool,
        now: Instant,
    ) -> Option<(Rc<Job>, Delivery)> {
        let OpenJob { job, lapses, is_urgent, .. } = self.open.get(&assignment.job)?;
        let window = if *is_urgent { 2 * capacity.max_jobs } else { capacity.max_jobs };
        // A place in a rollout's batch is good however long the wait for it was.
        let may_lapse = !self.queue.has_place(name, assignment.job);
        let delivery = match assignment.sent {
            Some(sent) if capacity.memory.may_resend(sent, may_lapse && now >= *lapses) => {
                Delivery::Resend(sent)
            }
            Some(sent) => Delivery::Ask(sent),
            None if is_held => Delivery::Wait,
            None if may_lapse && now.since(*lapses) >= HELD_PAST_LIFETIME => {
                Delivery::Fail(Status::LAPSED)
            }
            None if job.call.len() > capacity.max_call => Delivery::Fail(Status::TOO_LARGE),
            None if capacity.in_flight >= window => Delivery::Wait,
            None => Delivery::Send,
        };
        Some((job.clone(), delivery))
    }

    pub(super) fn mark_offered(&mut self, name: &KeyName, job: JobRowId, sent: Sent) -> Option<()> {
        let assignment = self.assignments.get_mut(name)?.iter_mut().find(|it| it.job == job)?;
        self.stats.sent += u64::from(assignment.sent.is_none());
        (assignment.sent, assignment.is_offered) = (Some(sent), true);
        Some(())
    }

    /// The job that an outcome from the minion belongs to, if one awaits it.
    pub(super) fn awaiting(
        &self,
        name: &KeyName,
        outcome: Outcome<'_>,
    ) -> Option<(JobRowId, Sent)> {
        let mut sent = self.of(name).iter().filter_map(|it| Some((it.job, it.sent?)));
        // The job id must match too: a store and a ledger that both lost their past can share a
        // number by chance.
        sent.find(|&(job, sent)| {
            sent.number == outcome.number
                && outcome.kept_as.is_none_or(|jid| self.get(job).is_some_and(|it| it.jid == jid))
        })
    }

    /// Takes a job off a minion's list. Returns whether it was there.
    pub(super) fn unassign(&mut self, name: &KeyName, job: JobRowId) -> bool {
        let Some(list) = self.assignments.get_mut(name) else { return false };
        list.iter().position(|it| it.job == job).map(|at| list.remove(at)).is_some()
    }

    /// Counts one minion as finished, and closes the job if that was the last.
    pub(super) fn count_finished(&mut self, id: JobRowId) -> Option<Rc<Job>> {
        let open = self.open.get_mut(&id)?;
        open.unfinished -= 1;
        if open.unfinished > 0 {
            return Some(open.job.clone());
        }
        self.timers.remove(&(open.lapses, id));
        self.open_bytes -= open.job.call.len();
        self.open.remove(&id).map(|open| open.job)
    }

    pub(super) fn store_result(
        &mut self,
        minion: &str,
        id: JobRowId,
        JobResult { status, retcode, body }: JobResult<'_>,
        storage: &mut Storage,
        now: Now,
    ) {
        storage.end_run(id, minion, status, retcode, body);
        if self.open.get(&id).is_none_or(|open| open.lapses < now.steady) {
            storage.keep_from(id, now.wall);
        }
        storage.note_growth(body.len() + RESULT_OVERHEAD);
        storage.commit_at_flush();
        self.answered.insert(id);
        self.stats.results += 1;
    }

    pub(super) fn has_new_results(&self, id: JobRowId) -> bool {
        self.answered.contains(&id)
    }

    pub(super) fn take_answered(&mut self) -> BTreeSet<JobRowId> {
        std::mem::take(&mut self.answered)
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(due, _)| due)
    }

    /// Takes the earliest timer, and returns the ids that its job was given to.
    pub(super) fn pop_timer(&mut self) -> Vec<Rc<str>> {
        let open = self.timers.pop_first().and_then(|(_, id)| self.open.get_mut(&id));
        open.map(|open| std::mem::take(&mut open.minions)).unwrap_or_default()
    }

    /// The jobs that were sent, and whose lifetime ended more than `age` ago.
    pub(super) fn overdue_by(
        &self,
        age: Duration,
        now: Instant,
    ) -> impl Iterator<Item = (&KeyName, JobRowId)> {
        let is_overdue = move |it: &&Assignment| {
            it.sent.is_some()
                && self.open.get(&it.job).is_some_and(|open| now.since(open.lapses) > age)
        };
        self.assignments.iter().flat_map(move |(name, list)| {
            let overdue = list.iter().filter(is_overdue).map(move |it| (name, it.job));
            overdue.filter(|&(name, job)| !self.queue.has_place(name, job))
        })
    }

    pub(super) fn forget_key(&mut self, name: &KeyName) {
        self.assignments.remove(name);
        self.last_compiles.remove(name);
    }
}
