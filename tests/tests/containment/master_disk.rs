//! A master whose state folder or settings are on a mount that stops answering.

use std::fs;

use serde_json::json;
use skosh_tests::{
    fleet::Master,
    mount::Mount,
    process::{Finished, Process, Signal, capped, wait_for},
};

fn run_on(mount: &Mount, master: &Master, program: &str, words: &[&str]) -> Finished {
    Process::run(&mut mount.inside(master.command(program).args(words)))
}

#[test]
fn while_the_stores_disk_hangs_the_master_says_so_sends_nothing_and_then_goes_on() {
    let mut master = Master::started("");
    let minion = master.minion("till", "");
    master.stop();
    let mut mount = Mount::over(&master.state_dir());
    let mut command = mount.inside(&capped(&master.own_command()));
    master.spawn(&mut command);
    wait_for("the master", || {
        run_on(&mount, &master, "skosh", &["till", "test.ping"]).status.success()
    });
    let gate = minion.path("gate");
    let script = format!("until [ -e {} ]; do sleep 0.1; done; echo through", gate.display());
    let mut command = mount.inside(master.command("skosh").args(["till", "cmd.run", &script]));
    let mut waiting = Process::spawn(&mut command, &master.path("waiting"));
    minion.wait_for_log("(cmd.run) begins");

    mount.die();
    fs::write(gate, "").unwrap();
    let hang = format!(" s for {}/store.db, whose disk hangs", master.state_dir().display());
    let refused = run_on(&mount, &master, "skosh", &["till", "test.echo", "never"]);
    assert!(
        refused.stderr.contains(&hang) && refused.stderr.contains("Nothing was done"),
        "{refused:?}"
    );
    wait_for("the waiting command's warning", || waiting.output().contains(&hang));
    master.wait_for_log(&hang);
    assert!(waiting.is_running() && !waiting.output().contains("through"));

    mount.recover();
    assert!(waiting.wait().success() && waiting.output().contains("through"));
    master.wait_for_log("store.db answers again");
    assert!(run_on(&mount, &master, "skosh", &["till", "test.ping"]).status.success());
    assert!(!minion.log().contains("test.echo"));

    mount.die();
    wait_for("the next hang", || {
        run_on(&mount, &master, "skosh-key", &["-L"]).stderr.contains(&hang)
    });
    master.running().signal(Signal::TERM);
    master.wait_for_log("It was told to stop, and does so without waiting");
    // The kernel lets no process go while it has a file open on such a mount.
    mount.recover();
    assert!(master.running().wait().success());
    master.kill();
    master.start();
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
}

#[test]
fn a_master_that_starts_on_a_dead_mount_names_it_and_can_be_stopped() {
    let mut master = Master::new("");
    let mut mount = Mount::over(&master.state_dir());
    mount.die();
    let mut command = mount.inside(&capped(&master.own_command()));
    master.spawn(&mut command);
    let hang = format!(" s for {}, whose disk hangs", master.state_dir().display());
    assert!(run_on(&mount, &master, "skosh-key", &["-L"]).stderr.contains(&hang));
    wait_for("the master's word", || master.running().output().contains(&hang));
    master.stop();
}

#[test]
fn a_reload_that_hangs_on_the_settings_stops_nothing_and_ends_when_they_answer() {
    let mut master = Master::new("");
    fs::create_dir_all(master.path("remote")).unwrap();
    master.configure(&format!("include: {}/*.conf", master.path("remote").display()));
    let mut mount = Mount::over(&master.path("remote"));
    let mut command = mount.inside(&capped(&master.own_command()));
    master.spawn(&mut command);
    master.wait_until_ready();
    let _minion = master.minion("till", "");

    mount.die();
    master.write("remote/groups.conf", "nodegroups: {shop: till}");
    master.reload();
    master.wait_for_log(&format!(" s for {}, whose disk hangs", master.dir().display()));
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
    mount.recover();
    master.wait_for_log("reloaded the settings");
    assert_eq!(master.job(&["-N", "shop", "test.ping"]), json!({"till": true}));
}
