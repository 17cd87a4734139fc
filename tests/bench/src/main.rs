//! Skosh and a real Salt, measured one after the other in one run. `cargo xtask bench` runs it.
//!
//! It prints and asserts no speed: the figures belong to the machine, and only the ratios travel.

mod crowd;
mod fleet;
mod single;

use std::{
    fs,
    time::{Duration, Instant},
};

fn main() {
    let words: Vec<_> = std::env::args().skip(1).collect();
    if let [role, port, count] = &words[..]
        && role == fleet::ECHO
    {
        return fleet::echo(port.parse().unwrap(), count.parse().unwrap());
    }
    let parts: [(&str, fn()); 3] =
        [("restart", single::restart), ("salt", single::beside_salt), ("fleet", fleet::measure)];
    let named = |name: &str| words.iter().any(|word| word == name);
    let all = !parts.iter().any(|(name, _)| named(name));
    parts.iter().filter(|(name, _)| all || named(name)).for_each(|(_, part)| part());
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn median(rounds: usize, mut measure: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<_> = (0..rounds).map(|_| measure()).collect();
    figures.sort_by(f64::total_cmp);
    figures[rounds / 2]
}

/// Polls far more closely than the kit's `wait_for`, whose pauses would be what is measured.
fn until(pause_ms: u64, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < skosh_tests::process::PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(pause_ms));
    }
}

/// The proportional set size of a process and all below it, in MiB.
fn memory(pid: u32) -> f64 {
    let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let own = rollup.lines().find_map(|line| {
        line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse::<f64>().ok()
    });
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    own.unwrap_or(0.0) / 1024.0
        + children.split_whitespace().map(|child| memory(child.parse().unwrap())).sum::<f64>()
}
