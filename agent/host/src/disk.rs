//! Calls on a disk that may never answer, as a lost network mount does not.
//!
//! Such a call cannot be cancelled. So it is made on a thread of its own, and its caller stops
//! waiting after [`MAX_WAIT`]. Until it has ended, later calls for the same place fail at once. A
//! dead place thus costs one wait and one thread, and its writes are never overtaken by later ones.

#![allow(clippy::missing_const_for_thread_local, reason = "it misfires for Windows 7")]

use std::{
    cell::Cell,
    io,
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, Instant},
};

/// How long a caller waits for one call, or for several slow ones in a row.
pub const MAX_WAIT: Duration = Duration::from_secs(5);
/// A call that takes longer than this is slow.
const SLOW: Duration = Duration::from_millis(250);
const STACK_SIZE: usize = 1 << 20;
/// How long a thread waits for another call. A job or a start makes about twenty in a row.
const LINGER: Duration = Duration::from_millis(20);

/// The calls that nobody waits for any more.
static STUCK: Mutex<Vec<Arc<Call>>> = Mutex::new(Vec::new());
static SPARE: Mutex<Spare> = Mutex::new(Spare { is_waiting: false, next: None });
static SPARE_HAS_CALL: Condvar = Condvar::new();

thread_local! {
    /// When this thread's latest run of slow calls began, and when the last of them ended.
    static SLOW_RUN: Cell<Option<(Instant, Instant)>> = const { Cell::new(None) };
    /// Whether this thread may block, and so makes its calls itself.
    static MAY_BLOCK: Cell<bool> = const { Cell::new(false) };
}

/// The file or folder for which a call has not returned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} does not answer", .0.display())]
pub struct Hung(pub PathBuf);

impl From<Hung> for io::Error {
    fn from(hung: Hung) -> Self {
        Self::new(io::ErrorKind::TimedOut, hung)
    }
}

type Work = Box<dyn FnOnce() + Send>;

struct Call {
    place: PathBuf,
    work: Mutex<Option<Work>>,
    has_ended: Mutex<bool>,
    ended: Condvar,
}

impl Call {
    fn perform(&self) {
        let work = lock(&self.work).take();
        work.into_iter().for_each(blocking);
    }

    fn end(&self) {
        *lock(&self.has_ended) = true;
        self.ended.notify_all();
    }
}

/// The one thread that may wait for another call, having ended its last.
struct Spare {
    is_waiting: bool,
    next: Option<Arc<Call>>,
}

/// Gives the call to a thread that has no other.
fn begin(call: Arc<Call>) -> io::Result<()> {
    let mut spare = lock(&SPARE);
    if spare.is_waiting && spare.next.is_none() {
        spare.next = Some(call);
        drop(spare);
        SPARE_HAS_CALL.notify_one();
        return Ok(());
    }
    drop(spare);
    thread::Builder::new().stack_size(STACK_SIZE).spawn(move || serve(call)).map(drop)
}

fn serve(first: Arc<Call>) {
    let mut next = Some(first);
    while let Some(call) = next.take() {
        call.perform();
        // This comes before the end, since the caller's next call may follow at once.
        let is_spare = !std::mem::replace(&mut lock(&SPARE).is_waiting, true);
        call.end();
        if is_spare {
            let wait =
                SPARE_HAS_CALL.wait_timeout_while(lock(&SPARE), LINGER, |it| it.next.is_none());
            let (mut spare, _) = wait.unwrap_or_else(PoisonError::into_inner);
            (next, spare.is_waiting) = (spare.next.take(), false);
        }
    }
}

/// Does `work`, which uses the files at `place`. After an error it may still be done later.
pub fn call<T: Send + 'static>(
    place: &Path,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Hung> {
    let result = Arc::new(Mutex::new(None));
    let theirs = Arc::clone(&result);
    let work = move || {
        let value = work();
        *lock(&theirs) = Some(value);
    };
    run(place, Box::new(work));
    let value = lock(&result).take();
    value.ok_or_else(|| Hung(place.into()))
}

/// Does `work` on this thread, with every [`call`] that it makes, however long they take.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    let before = MAY_BLOCK.replace(true);
    let value = work();
    MAY_BLOCK.set(before);
    value
}

/// Fails if `place` cannot even be looked at.
pub fn probe(place: &Path) -> Result<(), Hung> {
    let path = place.to_owned();
    call(place, move || drop(path.metadata()))
}

/// Fails if an earlier call for `place` has not ended. It never waits.
pub fn check(place: &Path) -> Result<(), Hung> {
    let mut stuck = lock(&STUCK);
    stuck.retain(|call| !*lock(&call.has_ended));
    if stuck.iter().any(|call| call.place == place) { Err(Hung(place.into())) } else { Ok(()) }
}

fn run(place: &Path, work: Work) {
    if MAY_BLOCK.get() {
        return work();
    } else if check(place).is_err() {
        return;
    }
    let (has_ended, ended) = Default::default();
    let call = Arc::new(Call { place: place.into(), work: Some(work).into(), has_ended, ended });
    let began = Instant::now();
    if begin(Arc::clone(&call)).is_err() {
        // A machine that is out of threads most likely has a sound disk.
        return call.perform();
    }
    let slow_run = SLOW_RUN.take().filter(|(_, ended)| began.duration_since(*ended) < SLOW);
    let since = slow_run.map_or(began, |(since, _)| since);
    let patience = MAX_WAIT.saturating_sub(since.elapsed()).max(SLOW);
    let wait = call.ended.wait_timeout_while(lock(&call.has_ended), patience, |ended| !*ended);
    let has_ended = wait.is_ok_and(|(has_ended, _)| *has_ended);
    if !has_ended {
        lock(&STUCK).push(call);
    } else if began.elapsed() > SLOW {
        SLOW_RUN.set(Some((since, Instant::now())));
    }
}

/// Locks a mutex whose data stays sound even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn a_place_that_hangs_refuses_calls_until_it_answers_and_holds_up_no_other() {
        let (dead, (release, held)) = (Path::new("/dead"), mpsc::channel::<()>());
        let hung = call(dead, move || held.recv()).unwrap_err();
        assert_eq!(hung.to_string(), "/dead does not answer");
        let (witness, seen) = mpsc::channel();
        assert!(call(dead, move || witness.send(())).is_err() && seen.recv().is_err());
        assert_eq!(call(Path::new("/sound"), || 7), Ok(7));

        drop(release);
        while check(dead).is_err() {
            thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(call(dead, || 8), Ok(8));
    }

    #[test]
    fn calls_from_many_threads_each_get_their_own_answer() {
        thread::scope(|scope| {
            for caller in 0..4 {
                let ask = move |n| assert_eq!(call(Path::new("/many"), move || n), Ok(n));
                scope.spawn(move || (0..500).map(|round| (caller, round)).for_each(ask));
            }
        });
    }

    #[test]
    fn slow_calls_in_a_row_share_one_wait() {
        let slow = || call(Path::new("/slow"), || thread::sleep(MAX_WAIT * 3 / 5));
        assert!(slow().and_then(|()| slow()).is_err());
    }
}
