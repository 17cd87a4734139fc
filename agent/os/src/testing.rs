//! Waiting, for the tests of this crate and of the minion.

use std::time::{Duration, Instant};

/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Waits for something that another thread or process is about to do.
pub fn eventually(holds: impl Fn() -> bool) {
    smol::block_on(until(holds));
}

/// Does as [`eventually`], and lets other futures run meanwhile.
pub async fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came true");
        async_io::Timer::after(Duration::from_millis(5)).await;
    }
}
