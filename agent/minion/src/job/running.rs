//! The jobs that are running or waiting, in the order in which they came.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    ops::Deref,
    rc::Rc,
    task::{Poll, Waker},
    time::{Duration, Instant},
};

use skosh_api::{
    call::IN_TURN,
    catalogue::CATALOGUE,
    remote::{OUTPUT, WATCHED},
    requests::JOB,
    stream::{Stream, Unopened},
};
use skosh_data::{map, value::Map};
use skosh_os::Signal;

use super::{Failure, Job, Shared, context::Warnings, results::MAX_HELD_RESULTS, watcher::Watcher};

/// The most jobs that may run or wait at once, read-only ones apart: those end by themselves.
pub(crate) const MAX_JOBS: usize = 1024;

#[derive(Default)]
pub(crate) struct Jobs(RefCell<Vec<Rc<Entry>>>);

struct Entry {
    job: Job,
    /// Whether it counts against `process_count_max`.
    counted: bool,
    /// The pid of its command, or else the agent's. It is `None` while the job waits for its turn.
    pid: Cell<Option<u32>>,
    /// A signal that has been sent to the job and not yet acted on.
    signal: Cell<Option<Signal>>,
    /// The last signal that was sent, whether or not it has been acted on.
    last_signal: Cell<Option<Signal>>,
    waker: Cell<Option<Waker>>,
    environment: Rc<RefCell<Map>>,
    deadline: Cell<Option<Instant>>,
    patience: Cell<Option<Duration>>,
}

impl Entry {
    fn is_state_run(&self) -> bool {
        self.counted && self.job.fun.starts_with("state.")
    }

    fn wake(&self) {
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    /// Describes the job in Salt's shape, which gives a waiting job the pid 0.
    fn describe(&self) -> Map {
        let mut about = self.job.call.context.clone();
        about.remove(WATCHED);
        about.remove(IN_TURN);
        about.insert("jid", self.job.jid.as_str());
        about.insert("fun", self.job.fun.as_str());
        about.insert("arg", self.job.call.arguments.to_salt());
        about.insert("ret", "");
        about.insert("pid", self.pid.get().unwrap_or(0));
        if self.pid.get().is_none() {
            about.insert("queued", true);
        }
        about
    }
}

impl Jobs {
    /// Wakes the waiting jobs, so that each checks whether its turn has come.
    pub(crate) fn wake(&self) {
        let entries = self.0.borrow();
        entries.iter().filter(|entry| entry.pid.get().is_none()).for_each(|entry| entry.wake());
    }

    /// Ends the jobs that wait for their turn, so that they are known not to have begun.
    pub(crate) fn end_waiting(&self) {
        for entry in self.0.borrow().iter().filter(|entry| entry.pid.get().is_none()) {
            entry.signal.set(Some(Signal::Terminate));
            entry.wake();
        }
    }

    /// Whether a job of `state` that may change something is running or waiting.
    pub(crate) fn has_state_run(&self) -> bool {
        self.0.borrow().iter().any(|entry| entry.is_state_run())
    }

    pub(crate) fn describe(&self) -> Vec<Map> {
        self.0.borrow().iter().map(|entry| entry.describe()).collect()
    }

    pub(crate) fn signal(&self, jid: &str, signal: Signal) -> Option<u32> {
        let entries = self.0.borrow();
        let entry = entries.iter().find(|entry| entry.job.jid == jid)?;
        if entry.signal.get() != Some(Signal::Kill) {
            entry.signal.set(Some(signal));
        }
        entry.last_signal.set(Some(signal));
        entry.wake();
        Some(entry.pid.get().unwrap_or(0))
    }
}

/// A job's place in the list, which it gives up when dropped.
pub(crate) struct RunningJob {
    shared: Rc<Shared>,
    entry: Rc<Entry>,
    watcher: RefCell<Watcher>,
    pub(crate) warnings: Warnings,
}

impl RunningJob {
    pub(crate) fn new(shared: Rc<Shared>, job: Job, is_read_only: bool) -> Result<Self, Failure> {
        let counted =
            !is_read_only && !CATALOGUE.is_urgent(&job.fun) && !job.call.is_from_template();
        let mut entries = shared.jobs.0.borrow_mut();
        if counted && entries.iter().filter(|entry| entry.counted).count() >= MAX_JOBS {
            let problem = format!("The job was not run: {MAX_JOBS} others are running or waiting");
            return Err(Failure::from(problem));
        }
        let (pid, signal, last_signal, waker, deadline, patience) = Default::default();
        // A template's call is a job of its own, and yet a part of the run that is being rendered.
        let run = entries.iter().find(|entry| entry.is_state_run());
        let run = run.filter(|_| job.call.is_from_template());
        let environment = run.map(|run| run.environment.clone()).unwrap_or_default();
        let entry = Rc::new(Entry {
            job,
            counted,
            pid,
            signal,
            last_signal,
            waker,
            environment,
            deadline,
            patience,
        });
        entries.push(entry.clone());
        drop(entries);
        Ok(Self { shared, entry, watcher: RefCell::default(), warnings: Warnings::default() })
    }

    /// Has the connection to the job's master carry a stream.
    pub(crate) fn open(&self, stream: Unopened) {
        self.shared.requests.streams.open(self.master, stream);
    }

    /// Whether an operator waits for this job's streams.
    pub(crate) fn is_watched(&self) -> bool {
        self.master.is_some() && self.call.context.get(WATCHED).is_some()
    }

    /// Shows whole lines to the operator of a job that is watched.
    pub(crate) fn show(&self, lines: &str) {
        self.watcher.borrow_mut().show(lines, &|| {
            let (stream, unopened) = Stream::new(OUTPUT, map! { JOB => &*self.jid });
            self.open(unopened);
            stream
        });
    }

    /// What this job has laid over the [`environment`](super::environment).
    pub(crate) fn environment(&self) -> &RefCell<Map> {
        &self.entry.environment
    }

    /// When the `timeout` of the state that the job is at runs out.
    pub(crate) fn deadline(&self) -> &Cell<Option<Instant>> {
        &self.entry.deadline
    }

    /// How long a request may wait, for a job that has something to do without a master. Once one
    /// has found no master this is zero, and later ones fail at once.
    pub(crate) fn patience(&self) -> &Cell<Option<Duration>> {
        &self.entry.patience
    }

    pub(crate) fn context(&self) -> &Shared {
        &self.shared
    }

    /// Ends when the job may start, or with an error if it is signalled first.
    pub(crate) async fn turn(&self) -> Result<(), Failure> {
        poll_fn(|task| {
            self.entry.waker.set(Some(task.waker().clone()));
            match self.entry.signal.take() {
                Some(signal) => Poll::Ready(Err(ended(signal, " before it began"))),
                None if self.may_start() => Poll::Ready(Ok(())),
                None => Poll::Pending,
            }
        })
        .await?;
        self.set_pid(std::process::id());
        Ok(())
    }

    /// Counting the earlier jobs that wait, and not just those that run, is what keeps the order. A
    /// job whose master's results have piled up is passed over, so that it holds up no other master.
    fn may_start(&self) -> bool {
        let (entries, results) = (self.shared.jobs.0.borrow(), self.shared.results.borrow());
        let is_held_back =
            |entry: &Entry| results.waiting_for(entry.job.master) >= MAX_HELD_RESULTS;
        let mut is_earlier = true;
        let ahead = entries.iter().filter(|entry| {
            is_earlier &= !Rc::ptr_eq(entry, &self.entry);
            entry.counted && (entry.pid.get().is_some() || is_earlier && !is_held_back(entry))
        });
        let limit = self.shared.settings().process_count_max;
        !self.entry.counted || !is_held_back(&self.entry) && ahead.take(limit).count() < limit
    }

    /// The next signal that is sent to this job.
    pub(crate) async fn signalled(&self) -> Signal {
        poll_fn(|task| {
            self.entry.waker.set(Some(task.waker().clone()));
            self.entry.signal.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    pub(crate) fn last_signal(&self) -> Option<Signal> {
        self.entry.last_signal.get()
    }

    /// The first of the jobs before this one that is `wanted`.
    pub(crate) fn earlier(&self, wanted: &dyn Fn(&Job) -> bool) -> Option<Job> {
        let entries = self.shared.jobs.0.borrow();
        let earlier = entries.iter().take_while(|entry| !Rc::ptr_eq(entry, &self.entry));
        earlier.map(|entry| &entry.job).find(|job| wanted(job)).cloned()
    }

    pub(crate) fn set_pid(&self, pid: u32) {
        self.entry.pid.set(Some(pid));
    }

    pub(crate) fn describe(&self) -> Map {
        self.entry.describe()
    }

    /// Every job but this one, or just those with the given id.
    pub(crate) fn describe_others(&self, jid: Option<&str>) -> Vec<Map> {
        let entries = self.shared.jobs.0.borrow();
        let others = entries.iter().filter(|entry| !Rc::ptr_eq(entry, &self.entry));
        let wanted = others.filter(|entry| jid.is_none_or(|jid| entry.job.jid == jid));
        wanted.map(|entry| entry.describe()).collect()
    }
}

impl Deref for RunningJob {
    type Target = Job;

    fn deref(&self) -> &Job {
        &self.entry.job
    }
}

impl Drop for RunningJob {
    fn drop(&mut self) {
        self.shared.jobs.0.borrow_mut().retain(|entry| !Rc::ptr_eq(entry, &self.entry));
        self.shared.ended_runs.update(|count| count.wrapping_add(self.entry.is_state_run().into()));
        if self.entry.counted {
            self.shared.jobs.wake();
        }
    }
}

/// The failure of a job that a signal ended before it had a result.
pub(crate) fn ended(signal: Signal, when: &str) -> Failure {
    Failure::from(format!("The job was ended by signal {}{when}", signal as i32))
}
