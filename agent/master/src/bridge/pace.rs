//! Ways for a task to wait: for its turn under a rate limit, for others to go first, and for a
//! wake-up.

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use smol::{
    Timer, channel,
    lock::{Mutex, Semaphore, SemaphoreGuard},
};

/// How many requests that nobody waits for are made at once. Salt has three workers or more.
const MAX_BACKGROUND: usize = 2;
/// How long such a request gives way to others, and how often it looks whether they are done.
const GIVES_WAY_FOR: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(100);

/// Lets its callers through one at a time. One that gives up waiting costs the others nothing.
#[derive(Default)]
pub(super) struct Pace(Mutex<Option<Instant>>);

impl Pace {
    /// Returns no sooner than `gap` after the turn before.
    pub(super) async fn turn(&self, gap: impl FnOnce() -> Duration) {
        let mut last = self.0.lock().await;
        if let Some(last) = *last {
            Timer::at(last + gap()).await;
        }
        *last = Some(Instant::now());
    }
}

/// Keeps slow requests that nobody waits for out of the way of the others. Salt deals requests to
/// its workers in turn, so a quick one would wait behind a slow one even while a worker is free.
pub(super) struct Priority {
    /// Each request that someone waits for holds a clone.
    foreground: Rc<()>,
    background: Semaphore,
}

impl Priority {
    pub(super) fn new() -> Self {
        Self { foreground: Rc::new(()), background: Semaphore::new(MAX_BACKGROUND) }
    }

    /// Background requests give way for as long as the result is kept.
    pub(super) fn foreground(&self) -> Rc<()> {
        self.foreground.clone()
    }

    /// Waits for the turn of a background request, which lasts as long as the result is kept.
    pub(super) async fn background(&self) -> SemaphoreGuard<'_> {
        let (turn, began) = (self.background.acquire().await, Instant::now());
        while Rc::strong_count(&self.foreground) > 1 && began.elapsed() < GIVES_WAY_FOR {
            Timer::after(LOOK_EVERY).await;
        }
        turn
    }
}

/// Wakes one task. A ring that finds nobody waiting is kept for the next wait.
pub(super) struct Bell(channel::Sender<()>, channel::Receiver<()>);

impl Bell {
    pub(super) fn new() -> Self {
        let (sender, receiver) = channel::bounded(1);
        Self(sender, receiver)
    }

    pub(super) fn ring(&self) {
        // This fails only if the bell has been rung already.
        let _ = self.0.try_send(());
    }

    /// Ends at a ring, or after `limit`.
    pub(super) async fn wait(&self, limit: Option<Duration>) {
        let timer = limit.map_or_else(Timer::never, Timer::after);
        smol::future::or(async { self.1.recv().await.unwrap_or(()) }, async { _ = timer.await })
            .await;
    }
}

#[cfg(test)]
mod tests {
    use smol::LocalExecutor;

    use super::*;

    #[test]
    fn background_requests_are_bounded_and_wait_for_the_others() {
        let priority = Priority::new();
        let turn = || smol::block_on(smol::future::poll_once(priority.background()));
        let waited_for = priority.foreground();
        assert!(turn().is_none());
        drop(waited_for);
        let turns: Vec<_> = (0..=MAX_BACKGROUND).map_while(|_| turn()).collect();
        assert_eq!(turns.len(), MAX_BACKGROUND);
    }

    #[test]
    fn a_crowd_gets_through_no_faster_than_the_gap() {
        const GAP: Duration = Duration::from_millis(2);
        let (pace, began) = (Pace::default(), Instant::now());
        let executor = LocalExecutor::new();
        let crowd: Vec<_> = (0..=50).map(|_| executor.spawn(pace.turn(|| GAP))).collect();
        smol::block_on(executor.run(async {
            for task in crowd {
                task.await;
            }
        }));
        assert!(began.elapsed() >= 50 * GAP);
    }
}
