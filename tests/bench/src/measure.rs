//! Clocks, gauges, and the table that sets two figures side by side.

use std::{
    fs,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use skosh_tests::process::pss;

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn median(rounds: usize, mut measure: impl FnMut() -> f64) -> f64 {
    let mut figures: Vec<_> = (0..rounds).map(|_| measure()).collect();
    figures.sort_by(f64::total_cmp);
    figures[rounds / 2]
}

/// Polls far more closely than the kit's `wait_for`, whose pauses would be what is measured.
#[track_caller]
pub fn until(pause_ms: u64, mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < skosh_tests::process::PATIENCE, "waited in vain");
        std::thread::sleep(Duration::from_millis(pause_ms));
    }
}

/// Without the kit's guard, which would add a process of its own to each measure.
pub fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success()
}

pub fn time_command(command: &mut Command) -> f64 {
    milliseconds(|| assert!(succeeds(command), "{command:?}"))
}

/// The median, after one run that warms the caches.
pub fn whole_command(rounds: usize, mut command: Command) -> f64 {
    time_command(&mut command);
    median(rounds, || time_command(&mut command))
}

/// The proportional set size of a process and all below it, in MiB.
pub fn memory(pid: u32) -> f64 {
    family(pid).into_iter().filter_map(pss).sum()
}

/// A process, and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let below = children.split_whitespace().flat_map(|child| family(child.parse().unwrap()));
    below.chain([pid]).collect()
}

pub fn allow_many_files() {
    use rustix::process::{Resource, getrlimit, setrlimit};
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    setrlimit(Resource::Nofile, files).unwrap();
}

/// Each row is a measure, its unit, Salt's figure and Skosh's.
pub fn print_beside(rows: &[(&str, &str, f64, f64)]) {
    let rounded = |figure: f64| format!("{figure:.*}", usize::from(figure < 100.0));
    println!("\n| Measure | Salt | Skosh | Ratio |\n|---|---|---|---|");
    for &(name, unit, theirs, ours) in rows {
        let [theirs, ours, ratio] = [theirs, ours, theirs / ours].map(rounded);
        println!("| {name} | {theirs} {unit} | {ours} {unit} | {ratio} |");
    }
}
