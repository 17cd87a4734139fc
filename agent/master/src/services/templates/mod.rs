//! Runs templates in [worker processes](crate::worker), and answers their calls.
//!
//! A request takes a turn in a [`Lane`], and has its tasks done within it. All that it waits for is
//! a future on the master's thread, so dropping the request ends its worker and its calls.

mod host;
mod lane;
mod room;

use std::{
    cell::RefCell,
    rc::Rc,
    time::{Duration, Instant},
};

use skosh_host::settings::TemplateLimits;

pub(super) use self::{
    host::Host,
    lane::{Lane, PATIENCE, Turn},
    room::MAX_WAITING_BYTES,
};
use super::Error;
use crate::worker::{self, Death, Event, Output, Sharing, Task, Worker};

/// How many workers are kept for the next task.
const MAX_IDLE_WORKERS: usize = 16;
/// A worker that has grown past this many bytes is not kept.
const KEPT_WORKER_BYTES: usize = 64 << 20;
/// A worker takes no new task at this age, and ends. So none stays idle, or gathers leaks.
const WORKER_LIFETIME: Duration = Duration::from_secs(20);
/// How many files of one task may each end a worker. One more fails the whole task.
const MAX_DEATHS: usize = 3;

pub(super) struct Templates {
    pub states: Rc<Lane>,
    /// Pillar has a lane of its own, since a minion's jobs wait for it.
    pub pillar: Rc<Lane>,
    /// Each with the time of its start.
    idle: RefCell<Vec<(Worker, Instant)>>,
    /// Workers are told times as the time since this.
    epoch: Instant,
}

impl Templates {
    pub(super) fn new() -> Self {
        Self {
            states: Lane::new(),
            pillar: Lane::new(),
            idle: RefCell::default(),
            epoch: Instant::now(),
        }
    }

    pub(super) fn dismiss_old_workers(&self) {
        self.idle.borrow_mut().retain(|(_, started)| started.elapsed() < WORKER_LIFETIME);
    }

    /// If a file ends the worker, the task starts again with that file as an error, so that it fails
    /// like any other bad file. A task that has run something on its minion is not repeated.
    pub(super) async fn perform(
        &self,
        turn: &mut Turn,
        task: &Task,
        host: &Host<'_>,
    ) -> Result<Output, Error> {
        let mut deaths = Vec::new();
        loop {
            let death = match self.attempt(turn, task, host, &deaths).await {
                Err(Error::Worker(worker::Error::Died(death))) => death,
                ended => return ended,
            };
            let colon = if death.last_words.is_empty() { "" } else { ": " };
            log::error!(
                "a worker for {} died, since {death}{colon}{}",
                host.minion,
                death.last_words
            );
            if death.file.is_none() || deaths.len() == MAX_DEATHS || host.has_run_a_job() {
                return Err(worker::Error::Died(death).into());
            }
            deaths.push(death);
        }
    }

    async fn attempt(
        &self,
        turn: &mut Turn,
        task: &Task,
        host: &Host<'_>,
        deaths: &[Death],
    ) -> Result<Output, Error> {
        let (mut worker, started) = self.take(host.setup.settings.templates).await?;
        host.begin_attempt();
        let (asked, began) = (turn.asked - self.epoch, self.epoch.elapsed());
        let sharing = host.files.common_tree().map(|tree| Sharing { tree, asked, began });
        let task_bytes = worker.begin(task, sharing, deaths).await?;
        loop {
            match worker.next().await? {
                Event::Call(call) => {
                    let answer = host.answer(turn, call, || worker.memory() + task_bytes).await?;
                    worker.answer(&answer).await?;
                }
                Event::Done(output) => {
                    let mut idle = self.idle.borrow_mut();
                    if idle.len() < MAX_IDLE_WORKERS && worker.memory() <= KEPT_WORKER_BYTES {
                        idle.push((worker, started));
                    }
                    return Ok(output);
                }
            }
        }
    }

    async fn take(&self, limits: TemplateLimits) -> Result<(Worker, Instant), Error> {
        self.dismiss_old_workers();
        while let Some((mut worker, started)) = self.idle.borrow_mut().pop() {
            if worker.is_ready(limits) {
                return Ok((worker, started));
            }
        }
        let worker = Worker::start(limits).await.inspect_err(|error| log::error!("{error}"))?;
        Ok((worker, Instant::now()))
    }
}
