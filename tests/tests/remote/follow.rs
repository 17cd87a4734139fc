//! `skosh --follow`.

use skosh_tests::{
    fleet::{Master, Minion, json},
    process::{Process, Signal, wait_for},
    transfer::peak_memory,
};

use crate::fleet;

/// A command that ends once the minion's file of this name exists.
fn gate(minion: &Minion, name: &str) -> String {
    format!("until test -e {}; do sleep 0.05; done", minion.path(name).display())
}

fn follow(master: &Master, words: &[&str]) -> Process {
    Process::spawn(master.command("skosh").arg("--follow").args(words), &master.path("followed"))
}

#[test]
fn output_comes_as_it_is_written_and_the_history_has_it_as_ever() {
    let (master, relay, minion) = fleet("");
    let [first, second] = ["first", "second"].map(|name| gate(&minion, name));
    let line =
        format!(r"echo one; {first}; printf '\033[2Jtwo\n' >&2; {second}; printf end; exit 3");
    let mut command = follow(&master, &["--jid=followed", "till", "cmd.run", &line]);
    wait_for("the first line", || command.output() == "till: one\n");
    minion.write("first", "");
    wait_for("the second line", || command.output().ends_with("till: \\x1b[2Jtwo\n"));
    minion.write("second", "");
    assert!(!command.wait().success());
    let rest =
        "till: end\ntill: [return code 3]\nERROR: Minions returned with non-zero exit code\n";
    assert!(command.output().ends_with(rest), "{}", command.output());
    assert_eq!(master.outcome("followed", "till"), "one\n\x1b[2Jtwo\nend");

    // A result that says more than the output is printed, and a program gets only the result.
    let all = master.skosh(&["--follow", "till", "cmd.run_all", "echo both"]).stdout;
    assert!(all.starts_with("till: both\ntill:\n") && all.contains("retcode"), "{all}");
    let data = master.skosh(&["--follow", "--out=json", "till", "cmd.run", "echo data"]);
    assert_eq!((&json(&data)["till"], &data.stderr[..]), (&"data".into(), "till: data\n"));
    let hidden =
        master.skosh(&["--follow", "till", "cmd.run", "echo $((6*7))", "hide_output=True"]);
    assert!(!hidden.stdout.contains("42"), "{hidden:?}");

    let line = format!("echo before; {}; echo after", gate(&minion, "third"));
    let mut command = follow(&master, &["till", "cmd.run", &line]);
    wait_for("the line before the cut", || command.output().ends_with("till: before\n"));
    relay.cut();
    master.wait_for_log("till is gone");
    assert_eq!(master.job(&["till", "test.ping"])["till"], true);
    minion.write("third", "");
    assert!(command.wait().success() && command.output().contains("the link was lost"));
    assert!(command.output().ends_with("till: after\ntill:\n    before\n    after\n"));
}

#[test]
fn each_state_is_shown_as_it_ends() {
    let (master, _relay, minion) = fleet("");
    let sls = format!(
        "first: test.succeed_with_changes\nsecond:\n  cmd.run: [name: 'echo $((6*7))nd; {}; false', no_log: true]",
        gate(&minion, "gate")
    );
    master.write("srv/salt/site.sls", &sls);
    let mut command = follow(&master, &["till", "state.apply", "site"]);
    wait_for("the first state", || {
        command.output().starts_with("till: Changed test.succeed_with_changes first (")
    });
    minion.write("gate", "");
    assert!(!command.wait().success());
    let output = command.output();
    assert!(
        output.contains("\ntill: Failed  cmd.run second (") && output.contains("Summary for till")
    );
    assert!(!output.contains("42nd"), "{output}");
}

#[test]
fn a_watcher_that_does_not_read_slows_no_job_and_is_told_what_it_missed() {
    let (mut master, _relay, mut minion) = fleet("");
    let pids = [master.running().id(), minion.running().id()];
    master.job(&["till", "cmd.run", "yes | head -c 2000000"]);
    let before = pids.map(peak_memory);
    let line = format!("echo begun; {}; yes $(seq 50) | head -c 40000000", gate(&minion, "gate"));
    let mut command = follow(&master, &["--jid=flood", "till", "cmd.run", &line]);
    wait_for("the first line", || command.output().contains("begun"));
    command.freeze();
    minion.write("gate", "");
    assert!(master.outcome("flood", "till").as_str().unwrap().contains("more than max_output"));
    let growth = [0, 1].map(|at| pids.map(peak_memory)[at] - before[at]);
    assert!(growth.iter().all(|&kib| kib < 12 << 10), "the peaks rose by {growth:?} KiB");
    command.signal(Signal::CONT);
    assert!(
        command.wait().success() && command.output().contains("bytes came too fast to be shown")
    );

    // The job goes on when its watcher leaves.
    let line = format!("echo begun again; {}; echo done", gate(&minion, "later"));
    let command = follow(&master, &["--jid=left", "till", "cmd.run", &line]);
    wait_for("the first line", || command.output().ends_with("begun again\n"));
    drop(command);
    minion.write("later", "");
    assert_eq!(master.outcome("left", "till"), "begun again\ndone");
}
