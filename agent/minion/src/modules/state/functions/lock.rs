//! Keeps two state runs from overlapping, whichever processes they belong to.

use std::{
    fs::{File, OpenOptions, TryLockError},
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use skosh_api::call::IN_TURN;
use skosh_data::{output::is_truthy, value::Value};
use skosh_host::{disk, durable};

use super::{interrupted, is_run, running};
use crate::{
    job::{Failure, Invocation, JobContext, workers},
    modules::state::trial,
    system::Error,
};

/// How often a queued run checks whether the run before it has ended.
const QUEUE_PAUSE: Duration = Duration::from_millis(200);
/// How many of those pauses any run waits for the command of an interrupted one. That command may
/// be the very one that restarted the minion.
const PAUSES_FOR_A_COMMAND: u32 = 15;

/// The lock file, which is held for the length of a run.
struct RunLock {
    file: Option<Arc<File>>,
    state_dir: PathBuf,
}

impl Drop for RunLock {
    /// Closing the file does not release the lock while a command that is just starting holds a
    /// copy of the descriptor.
    fn drop(&mut self) {
        let Some(file) = self.file.take() else { return };
        let copy = file.clone();
        drop(disk::call(&self.state_dir, move || copy.unlock()));
        // On a dead mount, closing hangs too.
        drop(workers::spawn(Box::new(move || drop(file))));
    }
}

/// What is in the way of a run.
enum Obstacle {
    Run(String),
    Command(String),
}

/// Takes the lock until the job's function returns. The inner error describes what is in the way.
pub(super) fn take(job: &JobContext) -> Result<Result<(), Error>, Failure> {
    let is_in_turn = |it: &Invocation<'_>, _| it.job.call.context.get(IN_TURN).is_some().into();
    let queues = match job.arguments.get("queue") {
        Value::Nil => {
            job.settings.runs.queue || is_truthy(&job.on_agent_thread(is_in_turn, Value::Nil)?)
        }
        queue => is_truthy(queue),
    };
    let mut pauses = 0;
    loop {
        // Earlier jobs of this process go first, even on a disk where no lock can be made.
        let locked = match job.on_agent_thread(earlier_run, Value::Nil)? {
            Value::Str(conflict) => Err(Obstacle::Run(conflict)),
            _ => lock_in_time(job),
        };
        match locked {
            Ok(lock) => return job.hold(Box::new(lock)).map(Ok),
            Err(Obstacle::Command(_)) if pauses < PAUSES_FOR_A_COMMAND => pauses += 1,
            Err(_) if queues => {}
            Err(Obstacle::Run(why) | Obstacle::Command(why)) => return Ok(Err(why.into())),
        }
        job.sleep(QUEUE_PAUSE)?;
    }
}

fn earlier_run(invocation: &Invocation<'_>, _: Value) -> Value {
    let earlier = invocation.job.earlier(&|job| {
        let is_concurrent = job.call.arguments.named.get("concurrent") == Some(&true.into());
        is_run(&job.fun) && !is_concurrent
    });
    earlier.map(|job| running(&job.fun, &job.jid)).into()
}

fn lock_in_time(job: &JobContext) -> Result<RunLock, Obstacle> {
    let state_dir = job.settings.state_dir.clone();
    let (folder, description) = (state_dir.clone(), running(&job.fun, &job.jid));
    let file = disk::call(&state_dir, move || lock(&folder, &description)).unwrap_or(Ok(None))?;
    Ok(RunLock { file: file.map(Arc::new), state_dir })
}

/// Locks a file that `skosh-minion call` and the daemon share. The holder writes its own
/// description into it.
fn lock(state_dir: &Path, description: &str) -> Result<Option<File>, Obstacle> {
    if let Some(command) = interrupted::find(state_dir) {
        return Err(Obstacle::Command(command));
    }
    if let Some(jid) = trial::pending(state_dir) {
        return Err(Obstacle::Run(format!(
            "The state run with jid {jid} is on trial, until the running minion keeps or undoes it"
        )));
    }
    drop(durable::make_private_dir(state_dir));
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true);
    let Ok(mut file) = options.open(state_dir.join("states.lock")) else { return Ok(None) };
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        let mut holder = String::new();
        drop(file.take(1024).read_to_string(&mut holder));
        return Err(Obstacle::Run(match holder.is_empty() {
            true => "Another state run is in progress".into(),
            false => holder,
        }));
    }
    drop(file.set_len(0).and_then(|()| file.write_all(description.as_bytes())));
    Ok(Some(file))
}
