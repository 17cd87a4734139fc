//! One minion and one master of each kind.

use std::{
    fs,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::Signal,
    relay::Relay,
    salt::Salt,
};

use crate::{median, memory, milliseconds, until};

/// Long enough for what follows a start or a job to have crossed the link.
const SETTLE: Duration = Duration::from_secs(3);
const MINUTE: Duration = Duration::from_secs(60);

/// Without the kit's guard, which would add a process of its own to each measure.
fn succeeds(command: &mut Command) -> bool {
    command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap().success()
}

fn whole_command(rounds: usize, mut command: Command) -> f64 {
    assert!(succeeds(&mut command), "{command:?}");
    median(rounds, || milliseconds(|| assert!(succeeds(&mut command))))
}

fn skosh(master: &Master, words: &[&str]) -> Command {
    let mut command = master.command("skosh");
    command.args(words);
    command
}

/// How soon a minion answers after its master was killed and started again, and how long a stop takes.
pub fn restart() {
    let mut master = Master::started("");
    let mut minion = master.minion("x", "");
    let mut ping = skosh(&master, &["x", "test.ping"]);
    let mut times: Vec<_> = (0..21)
        .map(|_| {
            assert!(succeeds(&mut ping));
            milliseconds(|| {
                master.kill();
                let mut command = master.own_command();
                master.spawn(&mut command);
                until(1, || succeeds(&mut ping));
            })
        })
        .collect();
    times.sort_by(f64::total_cmp);
    println!(
        "\nFrom kill -9 of the master to the next answer, 21 rounds: median {:.0} ms, worst {:.0} ms",
        times[10], times[20]
    );
    let [minion, master] = [minion.running(), master.running()].map(|process| {
        milliseconds(|| {
            process.signal(Signal::TERM);
            until(1, || !process.is_running());
        })
    });
    println!("From SIGTERM to the end: minion {minion:.0} ms, master {master:.0} ms");
}

/// The rows that both systems are measured for, and what each is given to do.
struct Figures {
    memory: f64,
    ping: f64,
    states: f64,
    ping_bytes: f64,
    idle_bytes: f64,
}

impl Figures {
    /// `job` makes the operator's command, and `bytes` counts what has crossed the minion's link.
    fn take(
        minion: u32,
        rounds: usize,
        job: &dyn Fn(&[&str]) -> Command,
        bytes: &dyn Fn() -> usize,
    ) -> Self {
        let during = |work: &dyn Fn()| {
            let before = bytes();
            work();
            (bytes() - before) as f64
        };
        sleep(SETTLE);
        let idle_bytes = during(&|| sleep(MINUTE + SETTLE));
        let memory = memory(minion);
        // The least of several, since a heartbeat may fall into any one.
        let pings = (0..3).map(|_| during(&|| assert!(succeeds(&mut job(&["x", "test.ping"])))));
        Self {
            ping_bytes: pings.min_by(f64::total_cmp).unwrap(),
            memory,
            idle_bytes,
            ping: whole_command(rounds, job(&["x", "test.ping"])),
            states: whole_command(rounds, job(&["x", "state.apply", "files"])),
        }
    }
}

pub fn beside_salt() {
    let Some(salt) = Salt::find() else { return };
    let scratch = tempfile::tempdir().unwrap();
    let state = |n| {
        format!("{}/{n}:\n  file.managed:\n    - contents: number {n}\n", scratch.path().display())
    };
    let tree: String = (0..100).map(state).collect();

    let mut master = Master::new("");
    fs::create_dir(master.path("states")).unwrap();
    fs::write(master.path("states/files.sls"), &tree).unwrap();
    master.configure(&format!("file_roots: {{base: [{}]}}", master.path("states").display()));
    master.start();
    let relay = Relay::to(master.port);
    let mut minion = Minion::started("x", &relay.address(), "");
    master.accept("x");
    let ours =
        Figures::take(minion.running().id(), 51, &|words| skosh(&master, words), &|| relay.bytes());
    let mut sign_in_bytes = 0;
    let start = median(11, || {
        minion.stop();
        master.wait_for_row("x", "state", "down");
        let before = relay.bytes();
        let time = milliseconds(|| {
            minion.start();
            assert!(succeeds(&mut skosh(&master, &["x", "test.ping"])));
        });
        sign_in_bytes = relay.bytes() - before;
        time
    });
    drop((minion, master));

    let salt = salt.master(json!({}));
    salt.write("states/files.sls", &tree);
    let relays = [salt.address().port(), salt.publish_port()].map(Relay::to);
    let through_relays = json!({"master_port": relays[0].port(), "publish_port": relays[1].port()});
    let salt_minion = salt.minion("x", through_relays);
    let salt_bytes = || relays.iter().map(Relay::bytes).sum();
    let theirs =
        Figures::take(salt_minion.id(), 7, &|words| salt.command("salt", words), &salt_bytes);
    let bridge = salt.bridge("");
    let _bridged = salt.bridged_minion(&bridge, "y", "");
    let bridged_ping = whole_command(7, salt.command("salt", &["y", "test.ping"]));

    println!("\n| Measure | Salt | Skosh | Ratio |\n|---|---|---|---|");
    for (name, unit, theirs, ours) in [
        ("Idle minion, PSS", "MiB", theirs.memory, ours.memory),
        ("`test.ping`, the whole command", "ms", theirs.ping, ours.ping),
        ("100 `file.managed` states with nothing to change", "ms", theirs.states, ours.states),
        ("TCP payload of one ping", "B", theirs.ping_bytes, ours.ping_bytes),
        ("TCP payload of an idle minute", "B", theirs.idle_bytes, ours.idle_bytes),
        ("`salt ID test.ping`: a Salt minion, and a bridged one", "ms", theirs.ping, bridged_ping),
    ] {
        println!("| {name} | {theirs:.1} {unit} | {ours:.1} {unit} | {:.1} |", theirs / ours);
    }
    println!(
        "\nSkosh alone, from a minion's start to its first answer: {start:.1} ms, {sign_in_bytes} B of TCP payload"
    );
}
