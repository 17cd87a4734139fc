//! Threads for calls that may block. A call into a dead disk or resolver cannot be cancelled, so
//! each kind of work has a limit of its own: one kind that hangs neither grows nor holds up
//! another.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use async_io::Timer;
use skosh_host::disk;
use smol::future::FutureExt;

/// This is enough for the C library's name services, and for a compressor, whose tables are made on
/// the stack. Only the pages that are touched cost memory.
const STACK_SIZE: usize = 768 * 1024;

/// A bounded number of threads, each of which ends with its work.
pub(crate) struct Workers {
    /// What the threads do, in the plural, for the message at the limit.
    work: &'static str,
    limit: usize,
    busy: AtomicUsize,
}

/// One thread's share of the limit.
struct Permit(&'static AtomicUsize);

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Workers {
    pub(crate) const fn new(work: &'static str, limit: usize) -> Self {
        Self { work, limit, busy: AtomicUsize::new(0) }
    }

    /// Fails at once at the limit, or when the system has no thread to give.
    pub(crate) fn start(&'static self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        let taken = self.busy.fetch_add(1, Ordering::Relaxed);
        let permit = Permit(&self.busy);
        if taken >= self.limit {
            let Self { limit, work, .. } = self;
            return Err(io::Error::other(format!("{limit} {work} have not ended yet")));
        }
        spawn(Box::new(move || {
            work();
            drop(permit);
        }))
    }

    /// Does `work` on a thread and waits for its result.
    pub(crate) async fn run<T: Send + 'static>(
        &'static self,
        work: Box<dyn FnOnce() -> T + Send>,
    ) -> io::Result<T> {
        // A channel for each type of result would take 3 kB of the program.
        let result = Arc::new(Mutex::new(None));
        let theirs = result.clone();
        let work = move || {
            let value = work();
            *disk::lock(&theirs) = Some(value);
        };
        self.complete(Box::new(work)).await?;
        disk::lock(&result).take().ok_or_else(|| io::Error::other("a thread has panicked"))
    }

    async fn complete(&'static self, work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
        let (life, alive) = smol::channel::bounded::<()>(1);
        self.start(Box::new(move || {
            work();
            drop(life);
        }))?;
        let _closed = alive.recv().await;
        Ok(())
    }
}

/// Starts a thread for a caller that bounds their number itself.
pub(crate) fn spawn(work: Box<dyn FnOnce() + Send>) -> io::Result<()> {
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work).map(drop)
}

/// The result of `work`, unless `limit` passes first.
pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    let expiry = async {
        Timer::after(limit).await;
        None
    };
    async { Some(work.await) }.or(expiry).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_past_the_limit_is_refused_until_a_thread_ends() {
        static WORKERS: Workers = Workers::new("naps", 2);
        let (release, held) = smol::channel::bounded::<()>(1);
        for held in [held.clone(), held] {
            WORKERS.start(Box::new(move || assert!(held.recv_blocking().is_err()))).unwrap();
        }
        let refusal = WORKERS.start(Box::new(|| {})).unwrap_err();
        assert_eq!(refusal.to_string(), "2 naps have not ended yet");

        drop(release);
        crate::testing::eventually(|| WORKERS.busy.load(Ordering::Relaxed) == 0);
        assert_eq!(smol::block_on(WORKERS.run(Box::new(|| 7))).unwrap(), 7);
    }
}
