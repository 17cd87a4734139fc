//! Two ways for a task to wait: for its turn under a rate limit, and for a wake-up.

use std::time::{Duration, Instant};

use smol::{Timer, channel, lock::Mutex};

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
