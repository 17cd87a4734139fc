//! Threads for work that blocks, with a bound on how many run and how much waits.

use std::{
    cell::RefCell,
    collections::HashMap,
    sync::mpsc::{self, Sender},
    thread,
};

use smol::{channel, lock::Semaphore};

use super::Error;
use crate::hub::MAX_REQUESTS;

/// How much work may run or wait in one pool: enough for a whole fleet to ask at once.
const MAX_QUEUED: usize = 16_384;

type Task = Box<dyn FnOnce() + Send>;

pub(super) struct Pool {
    threads: Semaphore,
    /// Threads that wait for work. They are kept, since a start costs more than most work does.
    idle: RefCell<Vec<Sender<Task>>>,
    queue: RefCell<Queue>,
}

#[derive(Default)]
struct Queue {
    total: usize,
    /// The hub bounds each connection's requests too, but their work outlasts the connection.
    by_owner: HashMap<String, usize>,
}

/// One owner's entry in the queue, which lasts until this is dropped.
struct Ticket<'a>(&'a Pool, &'a str);

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.borrow_mut();
        queue.total -= 1;
        match queue.by_owner.get_mut(self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(queue.by_owner.remove(self.1)),
        }
    }
}

impl Pool {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            threads: Semaphore::new(threads),
            idle: RefCell::default(),
            queue: RefCell::default(),
        }
    }

    /// Waits for a turn, and does `work` on a thread whose stack is enough for templates.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        owner: &str,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let _ticket = self.join(owner)?;
        let _turn = self.threads.acquire().await;
        let (finish, finished) = channel::bounded(1);
        let idle = self.idle.borrow_mut().pop();
        let thread = idle.map_or_else(start_thread, Ok)?;
        drop(thread.send(Box::new(move || drop(finish.try_send(work())))));
        let result = finished.recv().await.map_err(|_| Error::WorkerDied)?;
        self.idle.borrow_mut().push(thread);
        result
    }

    fn join<'a>(&'a self, owner: &'a str) -> Result<Ticket<'a>, Error> {
        let mut queue = self.queue.borrow_mut();
        if queue.total >= MAX_QUEUED {
            return Err(Error::Busy(MAX_QUEUED));
        }
        let count = queue.by_owner.entry(owner.into()).or_default();
        if *count >= MAX_REQUESTS {
            return Err(Error::MinionBusy(MAX_REQUESTS));
        }
        *count += 1;
        queue.total += 1;
        Ok(Ticket(self, owner))
    }
}

/// The thread ends when its sender is dropped.
fn start_thread() -> Result<Sender<Task>, Error> {
    let (sender, tasks) = mpsc::channel::<Task>();
    thread::Builder::new()
        .stack_size(skosh_sls::STACK_SIZE)
        .spawn(move || tasks.into_iter().for_each(|work| work()))
        .map_err(Error::Thread)?;
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use smol::{block_on, future::poll_once};

    use super::*;

    #[test]
    fn the_queue_is_bounded_for_each_minion_and_in_all() {
        let pool = Pool::new(1);
        let ids: Vec<_> = (MAX_REQUESTS..MAX_QUEUED).map(|n| n.to_string()).collect();
        let mut tickets: Vec<_> = (0..MAX_REQUESTS).map(|_| pool.join("one").unwrap()).collect();
        assert!(pool.join("one").err().unwrap().to_string().contains("this minion's"));
        tickets.extend(ids.iter().map(|id| pool.join(id).unwrap()));
        assert!(block_on(pool.run("two", || Ok(()))).unwrap_err().to_string().contains("16384"));
        drop(tickets);
        assert_eq!(block_on(pool.run("one", || Ok(7))).unwrap(), 7);
        assert!(pool.queue.borrow().by_owner.is_empty());
    }

    #[test]
    fn work_past_the_threads_waits_its_turn() {
        let pool = Pool::new(1);
        let (release, released) = channel::bounded(1);
        let is_released = release.clone();
        let mut first = Box::pin(pool.run("a", move || Ok(released.recv_blocking().is_err())));
        let mut second = Box::pin(pool.run("b", move || Ok(is_released.is_closed())));
        assert!(block_on(poll_once(&mut first)).is_none());
        assert!(pool.threads.try_acquire().is_none());
        assert!(block_on(poll_once(&mut second)).is_none());
        release.send_blocking(()).unwrap();
        assert_eq!((block_on(first).unwrap(), block_on(second).unwrap()), (false, true));
    }
}
