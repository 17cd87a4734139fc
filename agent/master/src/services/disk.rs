//! Calls to a disk that may have stopped answering, as a lost network mount does.
//!
//! Each call runs on a thread, and [says](touch) which path it is at. One that makes no progress is
//! given up: its request fails with that path, and its thread is left in the kernel. Calls are
//! counted by *area*, such as one environment of `file_roots`, and within that by *folder*, the first
//! part of their path. So a hang holds up only its own folder, and can use up only its own area.

use std::{
    cell::RefCell,
    collections::HashMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    pin::pin,
    rc::{self, Rc},
    sync::{
        Arc, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use skosh_data::text::printable;
use smol::lock::Semaphore;

use super::{Error, pool::Threads, within};

/// How long a call may stay at one step before it counts as hung.
const MAX_STALL: Duration = Duration::from_secs(15);
/// How many calls run at once in one folder, and in one area.
const FOLDER_TURNS: usize = 4;
const AREA_TURNS: usize = 32;
/// The most threads that one area may hold, with those that hang.
const MAX_THREADS: usize = 96;
/// For each call that hangs in a folder, how long after the last of them it is tried again. A mount
/// that comes back ends those calls, but one that was replaced never does.
const RETRY_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "the master's disk does not answer for {}; check its mount",
    printable(&.0.to_string_lossy())
)]
pub(crate) struct Hung(PathBuf);

/// Where a thread's work on a disk has got to.
#[derive(Default)]
pub(super) struct Progress {
    /// The path and the start of the present step. There is none while it does something else.
    step: Mutex<Option<(PathBuf, Instant)>>,
    is_reported: AtomicBool,
}

thread_local! {
    static WATCHED: RefCell<Option<Arc<Progress>>> = const { RefCell::new(None) };
}

/// Says that this thread is about to use `path`. Long work must say so again at each step.
pub(super) fn touch(path: &Path) {
    WATCHED.with_borrow(|watched| watched.iter().for_each(|it| it.advance(Some(path))));
}

/// Says that this thread has left the disk for now.
pub(super) fn leave() {
    WATCHED.with_borrow(|watched| watched.iter().for_each(|it| it.advance(None)));
}

/// A file that [touches](touch) its path at each read.
pub(super) struct Watched<'a>(pub File, pub &'a Path);

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        touch(self.1);
        self.0.read(buffer)
    }
}

impl Progress {
    /// Records here what `work` [touches](touch).
    pub(super) fn watch<T>(self: Arc<Self>, work: impl FnOnce() -> T) -> T {
        WATCHED.set(Some(self));
        let result = work();
        leave();
        WATCHED.set(None);
        result
    }

    fn step(&self) -> MutexGuard<'_, Option<(PathBuf, Instant)>> {
        self.step.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn advance(&self, next: Option<&Path>) {
        let last = std::mem::replace(&mut *self.step(), next.map(|it| (it.into(), Instant::now())));
        if let Some((path, _)) = last.filter(|_| self.is_reported.swap(false, Relaxed)) {
            log::warn!("the disk answers again for {}", printable(&path.to_string_lossy()));
        }
    }

    /// If it hangs, then where, and for how long it has counted as hung. The log is told once.
    fn hang(&self, limit: Duration) -> Option<(Hung, Duration)> {
        let (hung, age) = self.step().as_ref().and_then(|(path, since)| {
            since.elapsed().checked_sub(limit).map(|age| (Hung(path.clone()), age))
        })?;
        if !self.is_reported.swap(true, Relaxed) {
            log::error!("{hung}");
        }
        Some((hung, age))
    }

    pub(super) fn check(&self) -> Result<(), Hung> {
        self.hang(MAX_STALL).map_or(Ok(()), |(hung, _)| Err(hung))
    }
}

pub(super) struct Disk {
    threads: Threads,
    /// The settings name the areas, so their number is bounded.
    areas: RefCell<HashMap<String, Rc<Area>>>,
    stall: Duration,
}

struct Area {
    turns: Semaphore,
    folders: RefCell<HashMap<String, rc::Weak<Semaphore>>>,
    /// Each call that holds a thread, with its folder, whether or not anyone still waits for it.
    calls: RefCell<Vec<(String, Weak<Progress>)>>,
}

impl Default for Disk {
    fn default() -> Self {
        Self { threads: Threads::default(), areas: RefCell::default(), stall: MAX_STALL }
    }
}

impl Disk {
    /// Does `work` on a thread. `path` is where it works, relative to `area`.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        area: &str,
        path: &str,
        work: impl FnOnce() -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let area = self.areas.borrow_mut().entry(area.into()).or_insert_with(Area::new).clone();
        let folder = path.split('/').next().unwrap_or_default();
        let folder_turns = area.turns_of(folder);
        let _turns = (folder_turns.acquire().await, area.turns.acquire().await);
        let progress = area.admit(folder, self.stall)?;
        let watched = progress.clone();
        let mut call = pin!(self.threads.run(move || watched.watch(work)));
        loop {
            if let Some(result) = within(self.stall / 16, &mut call).await {
                return result;
            } else if let Some((hung, _)) = progress.hang(self.stall) {
                return Err(hung.into());
            }
        }
    }
}

impl Area {
    fn new() -> Rc<Self> {
        let (folders, calls) = Default::default();
        Rc::new(Self { turns: Semaphore::new(AREA_TURNS), folders, calls })
    }

    fn turns_of(&self, folder: &str) -> Rc<Semaphore> {
        let mut folders = self.folders.borrow_mut();
        folders.get(folder).and_then(rc::Weak::upgrade).unwrap_or_else(|| {
            folders.retain(|_, turns| turns.strong_count() > 0);
            let turns = Rc::new(Semaphore::new(FOLDER_TURNS));
            folders.insert(folder.into(), Rc::downgrade(&turns));
            turns
        })
    }

    /// Counts a new call, unless it would only hang beside earlier ones.
    fn admit(&self, folder: &str, stall: Duration) -> Result<Arc<Progress>, Error> {
        let mut calls = self.calls.borrow_mut();
        calls.retain(|(_, progress)| progress.strong_count() > 0);
        let is_full = calls.len() >= MAX_THREADS;
        let in_the_way = calls.iter().filter(|(its, _)| is_full || its == folder);
        let hangs: Vec<_> = in_the_way.filter_map(|(_, it)| it.upgrade()?.hang(stall)).collect();
        match hangs.iter().min_by_key(|(_, age)| *age) {
            Some((hung, age)) if is_full || *age < RETRY_AFTER * hangs.len() as u32 => {
                Err(hung.clone().into())
            }
            None if is_full => Err(Error::Busy(MAX_THREADS)),
            _ => {
                let progress = Arc::default();
                calls.push((folder.into(), Arc::downgrade(&progress)));
                Ok(progress)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use smol::{block_on, channel};

    use super::*;

    #[test]
    fn calls_that_hang_fail_by_path_and_take_only_their_own_folder_and_area() {
        let disk = Disk { stall: Duration::from_millis(1), ..Disk::default() };
        let (mount, dead) = channel::bounded::<()>(1);
        let hang = |path: String| {
            let (dead, whole) = (dead.clone(), Path::new("/mount").join(&path));
            let call = disk.run("roots", &path, move || {
                touch(&whole);
                Ok(dead.recv_blocking().is_err())
            });
            block_on(call).unwrap_err().to_string()
        };
        let works = |area, path| block_on(disk.run(area, path, || Ok(()))).is_ok();

        assert!(hang("0/a".into()).contains("/mount/0/a;"));
        assert!(hang("0/b".into()).contains("/mount/0/a;"));
        assert!(works("roots", "healthy/a"));
        (1..=MAX_THREADS).for_each(|folder| drop(hang(folder.to_string())));
        assert_eq!(dead.receiver_count(), 1 + MAX_THREADS);
        assert!(!works("roots", "healthy/a") && works("other", "0/a"));

        drop(mount);
        while !works("roots", "0/a") {
            std::thread::yield_now();
        }
    }

    #[test]
    fn a_folder_is_tried_again_although_its_old_call_never_ends() {
        let (area, stall) = (Area::new(), Duration::from_secs(1));
        let stuck = area.admit("a", stall).unwrap();
        for (age, is_tried) in [(stall, false), (stall + RETRY_AFTER, true)] {
            *stuck.step() = Some(("/a".into(), Instant::now() - age));
            assert_eq!(area.admit("a", stall).is_ok(), is_tried);
        }
    }
}
