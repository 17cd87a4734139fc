//! Jobs whose thread is stuck in the kernel, as on a dead mount. Such a thread cannot be ended, so
//! it is abandoned: it is [halted](halt), and other jobs go on as if it had ended.

use std::{
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use skosh_host::disk::lock;
use skosh_os::halt;

/// The most threads that may have been abandoned and not have ended yet.
pub(crate) const MAX_ABANDONED: usize = 32;
/// How often a job that waits for a [`JobLock`] tries again.
const LOCK_PAUSE: Duration = Duration::from_millis(10);

pub(crate) static ABANDONED: Abandoned = Abandoned(Mutex::new(Vec::new()));

/// The flags of the abandoned threads. Each goes when its thread ends.
pub(crate) struct Abandoned(Mutex<Vec<Weak<AtomicBool>>>);

impl Abandoned {
    /// Abandons the thread that obeys `flag`, unless there are too many already.
    pub(crate) fn add(&self, flag: &halt::Flag) -> bool {
        let mut all = lock(&self.0);
        all.retain(|flag| flag.strong_count() > 0);
        let has_room = all.len() < MAX_ABANDONED;
        if has_room {
            flag.store(true, Ordering::SeqCst);
            all.push(Arc::downgrade(flag));
        }
        has_room
    }
}

/// A lock that one job holds at a time, and that an abandoned job loses.
pub(crate) struct JobLock(Mutex<Option<halt::Flag>>);

pub(crate) struct JobGuard(&'static JobLock, halt::Flag);

impl JobLock {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn take(&'static self) -> JobGuard {
        let own = halt::flag().unwrap_or_default();
        let is_halted = |flag: &halt::Flag| flag.load(Ordering::SeqCst);
        loop {
            let mut holder = lock(&self.0);
            if holder.as_ref().is_none_or(is_halted) {
                *holder = Some(own.clone());
                return JobGuard(self, own);
            }
            drop(holder);
            thread::sleep(LOCK_PAUSE);
        }
    }
}

impl Drop for JobGuard {
    fn drop(&mut self) {
        lock(&self.0.0).take_if(|holder| Arc::ptr_eq(holder, &self.1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_bound_a_thread_is_not_abandoned_until_another_has_ended() {
        let (abandoned, last) = (Abandoned(Mutex::default()), halt::Flag::default());
        let mut flags: Vec<_> = (0..MAX_ABANDONED).map(|_| halt::Flag::default()).collect();
        assert!(flags.iter().all(|flag| abandoned.add(flag)));
        assert!(!abandoned.add(&last) && !last.load(Ordering::SeqCst));
        flags.pop();
        assert!(abandoned.add(&last));
    }

    #[test]
    fn an_abandoned_job_loses_its_lock_and_cannot_release_its_successors() {
        static LOCK: JobLock = JobLock::new();
        let flag = halt::Flag::default();
        halt::obey(flag.clone());
        let stuck = LOCK.take();
        assert!(Abandoned(Mutex::default()).add(&flag));
        let next = thread::spawn(|| LOCK.take()).join().unwrap();
        drop(stuck);
        assert!(lock(&LOCK.0).is_some());
        drop(next);
        assert!(lock(&LOCK.0).is_none());
    }
}
