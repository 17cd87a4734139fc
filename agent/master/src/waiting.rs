//! Which file the master's thread is waiting for, so that another thread can say when a disk hangs.

use std::{
    fmt,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// A call that has taken this long counts as hung. A busy disk can take a second or two.
pub(crate) const HANGS_AFTER: Duration = Duration::from_secs(5);

static CURRENT: Mutex<Option<Call>> = Mutex::new(None);

/// A call on a file that has yet to return.
#[derive(Clone, PartialEq)]
pub(crate) struct Call {
    pub path: Arc<Path>,
    pub began: Instant,
}

impl Call {
    pub(crate) fn on(path: impl Into<Arc<Path>>) -> Self {
        Self { path: path.into(), began: Instant::now() }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, seconds) = (self.path.display(), self.began.elapsed().as_secs());
        write!(f, "the master has waited {seconds} s for {path}, whose disk hangs or is very slow")
    }
}

/// Until it is dropped, the master's thread counts as waiting for a file. It holds the outer call.
#[must_use]
pub(crate) struct Waiting(Option<Call>);

impl Waiting {
    pub(crate) fn on(path: impl Into<Arc<Path>>) -> Self {
        Self(current().replace(Call::on(path)))
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // The disk has just answered, so the outer call's time starts again.
        *current() = self.0.take().map(|outer| Call::on(outer.path));
    }
}

/// The call that holds up the master's thread, if it has taken [`HANGS_AFTER`].
pub(crate) fn hang() -> Option<Call> {
    current().clone().filter(|call| call.began.elapsed() >= HANGS_AFTER)
}

fn current() -> MutexGuard<'static, Option<Call>> {
    CURRENT.lock().unwrap_or_else(PoisonError::into_inner)
}
