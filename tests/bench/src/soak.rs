//! 1,000 minions under jobs, restarts and cut links, to see that nothing grows.

use std::{
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use skosh_tests::{
    fleet::{Daemon, Minion},
    relay::Relay,
};

use crate::{
    crowd::Crowd,
    measure::{allow_many_files, memory, succeeds, time_command, until},
    pair::{self, Operator, PING, STATES},
};

const MINIONS: usize = 1000;
const MINUTES: usize = 20;
/// The master is killed at the start of these minutes. It then runs on, so that a leak can show.
const MASTER_KILLS: [usize; 2] = [2, 4];
/// By this minute every cache is full again.
const SETTLED: usize = 9;
/// Small, so that each bound is reached early.
const MASTER_BOUNDS: &str = "auto_accept: true\njob_cache_size: 8MiB\nlog_size: 256KiB";
const AGENT_BOUNDS: &str = "log_size: 16KiB\noutbox_size: 64KiB";
/// How far a later peak may lie above an earlier one.
const TOLERANCE: f64 = 1.1;
const GAUGES: [&str; 3] = ["PSS, MiB", "descriptors", "disk, MiB"];

pub fn run() {
    allow_many_files();
    let scratch = tempfile::tempdir().unwrap();
    let mut master = pair::skosh_master(scratch.path());
    master.stop();
    master.configure(MASTER_BOUNDS);
    master.start();
    let crowd = Crowd::join(master.port, MINIONS, Some(Duration::from_secs(120)));
    // The crowd has the core alone. This one has the whole agent, and is never restarted.
    let relay = Relay::to(master.port);
    let mut agent = Minion::started("agent", &relay.address(), AGENT_BOUNDS);
    master.wait_for_minion("agent");

    let names = ["Master", "Agent"].map(|who| GAUGES.map(|gauge| format!("{who}: {gauge}")));
    let names = names.as_flattened();
    println!("\n| Minute | {} |\n|{}", names.join(" | "), "---|".repeat(names.len() + 1));
    let (mut rows, mut rounds, mut whole) = (Vec::new(), 0, 0);
    for minute in 1..=MINUTES {
        if MASTER_KILLS.contains(&minute) {
            master.kill();
            master.start();
        }
        relay.cut();
        let end = Instant::now() + Duration::from_secs(60);
        while Instant::now() < end {
            // A minion that restarts in the middle of its job fails the command.
            whole += usize::from(succeeds(&mut master.order("*", &["test.echo", "kept"])));
            succeeds(&mut master.order("*", PING));
            time_command(&mut master.order("agent", STATES));
            time_command(&mut master.order("agent", &["cmd.run", "seq 2000"]));
            rounds += 1;
            sleep(Duration::from_secs(1));
        }
        let row = [gauges(&mut master), gauges(&mut agent)].concat();
        let cells: Vec<_> = row.iter().map(|figure| format!("{figure:.1}")).collect();
        println!("| {minute} | {} |", cells.join(" | "));
        rows.push(row);
    }
    until(10, || crowd.connected() == MINIONS);
    println!(
        "\n{rounds} rounds of jobs, in {whole} of which every minion returned; {} cuts and restarts",
        crowd.upsets()
    );

    let (earlier, later) = rows[SETTLED - 1..].split_at((MINUTES - SETTLED).div_ceil(2));
    for (column, name) in names.iter().enumerate() {
        let peak = |rows: &[Vec<f64>]| rows.iter().map(|row| row[column]).fold(0.0, f64::max);
        assert!(peak(later) <= peak(earlier) * TOLERANCE, "this grew: {name}");
    }
}

fn gauges(daemon: &mut Daemon) -> [f64; 3] {
    let pid = daemon.running().id();
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
    [memory(pid), descriptors as f64, bytes_below(&daemon.path("var")) as f64 / f64::from(1 << 20)]
}

fn bytes_below(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |about| about.len()),
    }
}
