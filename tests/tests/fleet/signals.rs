//! Reloading, stopping, closed terminals, and a second start.

use std::{fs, process::Stdio};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, wait_for},
    terminal::Terminal,
};

#[test]
fn sighup_reloads_a_minion_keeps_good_settings_over_bad_and_spares_running_jobs() {
    let master = Master::started("");
    let mut minion = master.minion("till", "grains: {shop: one}");
    let gate = minion.path("gate");
    let jid = master.start_job(&[
        "till",
        "cmd.run",
        &format!("until [ -e {} ]; do sleep 0.1; done; echo spared", gate.display()),
    ]);
    minion.wait_for_log("(cmd.run) begins");

    minion.configure("grains: {shop: two}\nlog_size: huge");
    minion.reload();
    minion.wait_for_log("kept the old settings");
    assert_eq!(master.job(&["till", "grains.get", "shop"]), json!({"till": "one"}));

    minion.configure("grains: {shop: two}\ndisable_modules: [sys]");
    minion.reload();
    wait_for("the new grains to reach the master", || {
        master.skosh(&["-G", "shop:two", "test.ping"]).status.success()
    });
    assert_eq!(master.job(&["till", "sys.doc"])["till"], "'sys.doc' is not available.");
    assert_eq!(
        master.log().matches("till is connected").count(),
        1,
        "nothing asked for a new connection"
    );

    minion.configure("master_alive_interval: 20");
    minion.reload();
    master.wait_for_row("till", "note", "Was away: settings reloaded.");
    fs::write(gate, "").unwrap();
    assert_eq!(master.outcome(&jid, "till"), "spared");
}

#[test]
fn sighup_reloads_a_master_and_keeps_its_minions() {
    let mut master = Master::started("");
    let (_first, _second) =
        (master.minion("first", ""), Minion::started("second", &master.address(), ""));
    master.wait_for_row("second", "state", "pending");
    master.configure("auto_accept: [unclosed");
    master.reload();
    master.wait_for_log("kept the old settings");
    let done = master.skosh(&["first", "test.ping", "-t", "60"]);
    assert!(done.status.success() && done.stderr.contains("test.conf, line"), "{done:?}");

    master.configure("auto_accept: True\nnodegroups: {both: [first, second]}\nret_port: 1");
    master.reload();
    master.wait_for_minion("second");
    assert_eq!(master.job(&["-N", "both", "test.ping"]), json!({"first": true, "second": true}));
    assert!(master.log().contains("change only at a restart") && !master.log().contains("is gone"));
}

#[test]
fn a_closed_terminal_or_pipe_and_a_master_that_is_rarely_there_are_harmless() {
    let mut master = Master::new("auto_accept: true");
    let [mut on_terminal, mut on_pipe] =
        ["terminal", "pipe"].map(|id| Minion::new(id, &master.address(), ""));
    let terminal = Terminal::open();
    on_terminal.process = Some(terminal.spawn(&mut on_terminal.own_command()));
    let (reader, writer) = std::io::pipe().unwrap();
    on_pipe.process = Some(Process::start(
        on_pipe.own_command().stdout(Stdio::null()).stderr(writer),
        "".as_ref(),
    ));
    wait_for("a line on the terminal", || terminal.screen().contains("refused"));
    on_pipe.wait_for_log("refused");
    drop((terminal, reader));

    for minion in [&mut on_terminal, &mut on_pipe] {
        minion.reload();
        minion.wait_for_log("reloaded the settings");
    }
    master.start();
    ["terminal", "pipe"].into_iter().for_each(|id| master.wait_for_minion(id));
    assert_eq!(
        master.job(&["*", "cmd.run", "echo alive"]),
        json!({"pipe": "alive", "terminal": "alive"})
    );
    on_terminal.stop();
    on_pipe.stop();
}

#[test]
fn a_second_start_is_refused_and_a_start_after_a_hard_kill_works_and_says_so() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    for (second, name) in [(minion.verb(&[]), "minion"), (master.verb(&[]), "master")] {
        assert!(
            !second.status.success()
                && second.stderr.contains(&format!("another skosh-{name} is running")),
            "{second:?}"
        );
    }
    minion.kill();
    master.kill();
    let status = minion.wait_for_status("not running");
    assert!(status.stdout.contains("cause: crashed") && !status.status.success(), "{status:?}");

    master.start();
    minion.start();
    assert_eq!(master.wait_for_row("till", "state", "up")["note"], "Was away: crashed.");
    minion.stop();
    minion.wait_for_status("cause: stopped cleanly");
}

#[test]
fn both_daemons_stop_though_a_job_runs_and_an_operator_waits() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    let mut waiting = Process::spawn(
        master.command("skosh").args(["till", "test.sleep", "600"]),
        &master.path("waiting"),
    );
    minion.wait_for_log("(test.sleep) begins");
    master.stop();
    minion.wait_for_log("master stopped");
    minion.stop();
    assert!(
        !waiting.wait().success() && waiting.output().contains("skosh-run jobs.lookup_jid 20"),
        "{}",
        waiting.output()
    );
}
