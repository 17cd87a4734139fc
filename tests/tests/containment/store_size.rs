//! The room that a master's store takes, and a master that has filled its disk.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use serde_json::json;
use skosh_tests::{
    faults::start_on_private_disk,
    fleet::{Master, Minion},
    process::{Process, Signal, wait_for},
};

const MIB: u64 = 1 << 20;

/// The bytes of the store's file and its log.
fn size_in(folder: &Path) -> u64 {
    let len = |name| folder.join(name).metadata().map_or(0, |file| file.len());
    len("store.db") + len("store.db-wal")
}

/// A command whose output is still long once it is deflated.
fn printing(bytes: usize) -> String {
    format!("head -c {} /dev/urandom | base64 -w 0", bytes / 4 * 3)
}

/// A master whose store is on a disk of `size` that only it can see, and the way to that disk.
fn on_small_disk(size: &str) -> Option<(Master, std::path::PathBuf)> {
    let mut master = Master::new("");
    fs::create_dir_all(master.state_dir()).unwrap();
    symlink(master.path("small/store.db"), master.state_dir().join("store.db")).unwrap();
    let script = format!("mkdir small; mount -t tmpfs -o size={size} none small");
    start_on_private_disk(&mut master, &script).then_some(())?;
    master.wait_until_ready();
    let disk = format!("/proc/{}/cwd/small", master.running().id());
    Some((master, disk.into()))
}

/// Gives jobs with long arguments to an absent minion until one is refused, and returns why.
fn fill(master: &Master) -> String {
    let argument = "x".repeat(100_000);
    let words = ["--async", "--queue", "1s", "away", "test.echo"];
    let job = || master.skosh(&[&words[..], &[&argument[..]; 5]].concat());
    (0..100).map(|_| job()).find(|done| !done.status.success()).expect("the disk fills").stderr
}

/// Starts `skosh` on a job that gives 1 MB from each minion once the file `gate` exists.
fn start_long_job(master: &Master, name: &str) -> Process {
    let gate = master.path("gate");
    let script =
        format!("until [ -e {} ]; do sleep 0.1; done; {}", gate.display(), printing(1_000_000));
    let mut command = master.command("skosh");
    Process::spawn(
        command.args(["--jid", name, "--out=txt", "*", "cmd.run", &script]),
        &master.path(name),
    )
}

#[test]
fn forty_long_results_pass_through_a_small_store_and_a_waiting_command_loses_none() {
    let mut master = Master::new("auto_accept: true\njob_cache_size: 4MiB");
    master.start_capped();
    let ids: Vec<_> = (0..10).map(|number| format!("till-{number}")).collect();
    let minions: Vec<_> = ids.iter().map(|id| Minion::started(id, &master.address(), "")).collect();
    ids.iter().for_each(|id| master.wait_for_minion(id));
    let assert_whole = |command: &mut Process| {
        assert!(command.wait().success());
        assert_eq!(command.output().len() / 1_000_000, ids.len());
    };

    let mut commands = ["a", "b", "c", "d"].map(|name| start_long_job(&master, name));
    fs::write(master.path("gate"), "").unwrap();
    let mut peak = 0;
    wait_for("the commands to end", || {
        peak = size_in(&master.state_dir()).max(peak);
        commands.iter_mut().all(|command| !command.is_running())
    });
    commands.iter_mut().for_each(assert_whole);
    // What is on its way comes on top of the limit, in the log and then in the file.
    assert!(peak < 16 * MIB, "{peak}");
    wait_for("the store to be within its limit", || size_in(&master.state_dir()) <= 4 * MIB);

    fs::remove_file(master.path("gate")).unwrap();
    let mut stopped = start_long_job(&master, "stopped");
    minions[0].wait_for_log("job stopped (cmd.run) begins");
    stopped.signal(Signal::STOP);
    fs::write(master.path("gate"), "").unwrap();
    wait_for("every result", || {
        master.runner(&["jobs.lookup_jid", "stopped", "returned=False"]).stderr.is_empty()
    });
    stopped.signal(Signal::CONT);
    assert_whole(&mut stopped);
    wait_for("the store to be within its limit", || size_in(&master.state_dir()) <= 4 * MIB);
}

#[test]
fn a_master_that_has_filled_its_disk_recovers_when_its_limit_is_lowered() {
    let Some((mut master, disk)) = on_small_disk("12m") else { return };
    let _till = master.minion("till", "");
    drop(master.minion("away", ""));
    master.wait_for_row("away", "state", "down");
    let refusal = fill(&master);
    assert!(
        refusal.contains("its disk is full") && refusal.contains("job_cache_size"),
        "{refusal}"
    );
    // A failure gives the log's room back, so the disk is full only after a few.
    (0..3).for_each(|_| drop(fill(&master)));
    assert!(size_in(&disk) > 8 * MIB);

    let last = master.ask(&["jobs.list_jobs_filter", "1"])[0]["JID"].take();
    master.outcome(last.as_str().unwrap(), "away");
    master.configure("job_cache_size: 2MiB");
    master.reload();
    wait_for("the store to shrink", || size_in(&disk) <= 2 * MIB);
    let long = master.job(&["till", "cmd.run", &printing(1_000_000)]);
    assert_eq!(long["till"].as_str().unwrap().len(), 1_000_000);
}

#[test]
fn listeners_hear_of_no_job_that_a_failed_commit_took_back() {
    let Some((master, disk)) = on_small_disk("4m") else { return };
    let _till = master.minion("till", "");
    let mut command = master.command("skosh-run");
    let listener =
        Process::spawn(command.args(["state.event", "salt/job/*"]), &master.path("events"));
    wait_for("the listener", || {
        master.job(&["till", "test.ping"]);
        listener.output().contains("/ret/till")
    });
    // Another program takes the rest of the disk.
    let filler = disk.join("filler").display().to_string();
    Process::run(Command::new("dd").args(["if=/dev/zero", &format!("of={filler}"), "bs=4k"]));
    let refused = master.skosh(&["--jid", "refused", "till", "test.echo", &"x".repeat(100_000)]);
    assert!(refused.stderr.contains("The job was not sent"), "{refused:?}");

    fs::remove_file(filler).unwrap();
    assert_eq!(master.job(&["--jid", "later", "till", "test.ping"]), json!({"till": true}));
    wait_for("the later job's events", || listener.output().contains("salt/job/later/ret/till"));
    assert!(!listener.output().contains("salt/job/refused"));
}

#[test]
fn a_store_of_the_first_release_starts_and_shrinks_to_its_limit() {
    let mut master = Master::new("job_cache_size: 2MiB\nkeep_jobs_seconds: 0");
    fs::create_dir_all(master.state_dir()).unwrap();
    let released = rusqlite::Connection::open(master.state_dir().join("store.db")).unwrap();
    released.execute_batch(include_str!("../../../agent/master/samples/store-v1.sql")).unwrap();
    let history = "INSERT INTO results (job, minion, status, retcode, body)
                   VALUES (1, 'other', 0, 0, zeroblob(12000000))";
    released.execute_batch(history).unwrap();
    drop(released);
    master.start_capped();
    wait_for("the store to shrink", || size_in(&master.state_dir()) <= 2 * MIB);
    assert_eq!(master.keys()["minions"], json!(["0777"]));
}
