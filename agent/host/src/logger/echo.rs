//! Copies the log to standard error. A separate thread does the writing, so a pipe that nobody
//! drains or a paused terminal blocks that thread and not the daemon.

use std::{
    io::Write,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    thread,
    time::Duration,
};

/// The most bytes that wait to be written. Further lines are counted and left out.
pub(super) const MAX_BACKLOG: usize = 64 << 10;
/// The longest that a flush waits for the thread.
const FLUSH_WAIT: Duration = Duration::from_millis(250);
const STACK: usize = 64 << 10;

#[derive(Default)]
struct Backlog {
    text: String,
    skipped: u64,
    writing: bool,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    backlog: Mutex<Backlog>,
    changed: Condvar,
}

pub(super) struct Echo(Arc<Shared>);

impl Echo {
    pub(super) fn new(mut out: Box<dyn Write + Send>) -> Self {
        let shared = Arc::<Shared>::default();
        let theirs = Arc::clone(&shared);
        // If the thread cannot start, the backlog fills and only this copy of the log is lost.
        let _ = thread::Builder::new().name("log".into()).stack_size(STACK).spawn(move || {
            while let Some(text) = theirs.take() {
                // A failure to write to standard error cannot be reported anywhere.
                let _ = out.write_all(text.as_bytes());
            }
        });
        Self(shared)
    }

    pub(super) fn send(&self, line: String) {
        let mut backlog = self.0.lock();
        if backlog.skipped > 0 || backlog.text.len() + line.len() >= MAX_BACKLOG {
            backlog.skipped += 1;
        } else {
            backlog.text.extend([&line, "\n"]);
        }
        self.0.changed.notify_all();
    }

    /// Returns a function that waits until all has been written. It can be called with no lock held.
    pub(super) fn waiter(&self) -> impl Fn() + use<> {
        let shared = Arc::clone(&self.0);
        let busy = |backlog: &mut Backlog| backlog.writing || !backlog.text.is_empty();
        move || drop(shared.changed.wait_timeout_while(shared.lock(), FLUSH_WAIT, busy))
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.0.lock().closed = true;
        self.0.changed.notify_all();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Backlog> {
        self.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for text to write.
    fn take(&self) -> Option<String> {
        let mut backlog = self.lock();
        backlog.writing = false;
        self.changed.notify_all();
        let idle = |backlog: &mut Backlog| backlog.text.is_empty() && !backlog.closed;
        let mut backlog = self.changed.wait_while(backlog, idle).ok()?;
        let mut text = std::mem::take(&mut backlog.text);
        if let skipped @ 1.. = std::mem::take(&mut backlog.skipped) {
            text +=
                &format!("lines left out here because standard error was not read: {skipped}\n");
        }
        backlog.writing = true;
        Some(text).filter(|text| !text.is_empty())
    }
}
