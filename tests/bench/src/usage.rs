//! The processor time and peak memory of processes, with all that they start.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use crate::measure::family;

#[derive(Clone, Copy)]
pub struct Usage {
    pub cpu_ms: f64,
    pub peak_mib: f64,
}

impl Usage {
    /// The time is that spent during `work`. The peak is the sum of each process's own.
    pub fn of(pids: &[u32], work: impl FnOnce()) -> Self {
        let sum = |gauge: fn(u32) -> Option<f64>| -> f64 {
            pids.iter().flat_map(|&pid| family(pid)).filter_map(gauge).sum()
        };
        let (before, is_done) = (sum(cpu_ms), AtomicBool::new(false));
        let peak_mib = thread::scope(|scope| {
            // A child's peak goes with it, so it is looked at while the work lasts.
            let watcher = scope.spawn(|| {
                let mut peak = 0.0;
                while !is_done.load(Ordering::Relaxed) {
                    thread::sleep(Duration::from_millis(20));
                    peak = sum(peak_mib).max(peak);
                }
                peak
            });
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
            is_done.store(true, Ordering::Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            watcher.join().unwrap()
        });
        Self { cpu_ms: sum(cpu_ms) - before, peak_mib }
    }
}

/// The time of the commands that `work` runs to their end.
pub fn commands_cpu_ms(work: impl FnOnce()) -> f64 {
    let children = || times_ms(std::process::id()).unwrap()[2..].iter().sum::<f64>();
    let before = children();
    work();
    children() - before
}

fn cpu_ms(pid: u32) -> Option<f64> {
    times_ms(pid).map(|times| times.iter().sum())
}

/// Its own user and system time, and then those of the children that it has waited for.
fn times_ms(pid: u32) -> Option<Vec<f64>> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(4);
    ticks.map(|ticks| ticks.parse::<f64>().ok().map(|ticks| ticks * 10.0)).collect()
}

fn peak_mib(pid: u32) -> Option<f64> {
    skosh_tests::process::mebibytes(pid, "status", "VmHWM:")
}
