//! Threads for work that blocks.

use std::{
    cell::RefCell,
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
};

use smol::{channel, lock::Semaphore};

use super::{Error, queue::Queue};
use crate::hub::MAX_REQUESTS;

/// How many threads are kept for the next work, since a start costs more than most work does.
const KEPT_THREADS: usize = 8;

type Task = Box<dyn FnOnce() + Send>;

/// Starts as many threads as it is given work for, so its user must bound that.
#[derive(Default)]
pub(super) struct Threads {
    idle: RefCell<Vec<Sender<Task>>>,
}

impl Threads {
    /// If this future is dropped, the thread finishes the work and then ends.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (finish, finished) = channel::bounded(1);
        let idle = self.idle.borrow_mut().pop();
        let thread = idle.map_or_else(start_thread, Ok)?;
        drop(thread.send(Box::new(move || drop(finish.try_send(work())))));
        let result = finished.recv().await.map_err(|_| Error::ThreadDied)?;
        let mut idle = self.idle.borrow_mut();
        if idle.len() < KEPT_THREADS {
            idle.push(thread);
        }
        result
    }
}

/// The thread ends when its sender is dropped.
fn start_thread() -> Result<Sender<Task>, Error> {
    let (sender, tasks) = mpsc::channel::<Task>();
    thread::Builder::new()
        .spawn(move || tasks.into_iter().for_each(|work| work()))
        .map_err(Error::Thread)?;
    Ok(sender)
}

/// A fixed number of threads, with a bound on the work that waits for them.
pub(super) struct Pool {
    threads: Threads,
    turns: Arc<Semaphore>,
    queue: Queue,
}

impl Pool {
    pub(super) fn new(threads: usize) -> Self {
        let turns = Semaphore::new(threads).into();
        Self { threads: Threads::default(), turns, queue: Queue::new(MAX_REQUESTS) }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        owner: &str,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _ticket = self.queue.join(owner, 0)?;
        let turn = self.turns.acquire_arc().await;
        // The thread holds the turn, since it works on if the request is dropped.
        let work = move || {
            let _turn = turn;
            work()
        };
        self.threads.run(work).await
    }
}

#[cfg(test)]
mod tests {
    use smol::{block_on, future::poll_once};

    use super::*;

    #[test]
    fn work_past_the_threads_waits_its_turn_even_behind_work_that_was_given_up() {
        let pool = Pool::new(1);
        let (release, released) = channel::bounded(1);
        let is_released = release.clone();
        let mut first = Box::pin(pool.run("a", move || Ok(released.recv_blocking().is_err())));
        let mut second = Box::pin(pool.run("b", move || Ok(is_released.is_closed())));
        assert!(block_on(poll_once(&mut first)).is_none());
        drop(first);
        assert!(pool.turns.try_acquire().is_none());
        assert!(block_on(poll_once(&mut second)).is_none());
        release.send_blocking(()).unwrap();
        assert!(block_on(second).unwrap());
    }
}
