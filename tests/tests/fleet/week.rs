//! The guide to a fleet that is often off, run as it is written.

use std::{fs, process::Command};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, program},
    process::{Process, wait_for},
};

const GUIDE: &str = include_str!("../../../docs/guide/fleet.md");
const TILL: &str = "till-south-3";
const NORTHERN: &str = "till-north-1";

fn blocks(language: &str) -> Vec<&'static str> {
    GUIDE
        .split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn its_settings_hold_a_repair_without_a_master_reaches_the_record_and_its_commands_run() {
    let [of_minion, of_master, reaction] = blocks("yaml")[..] else {
        panic!("the guide has changed")
    };
    let mut master = Master::started(of_master);
    master.write("srv/salt/reactor/full.sls", reaction);
    // A scheduled run or a full disk would get in the way of what is counted below.
    let quiet = of_minion.replace("splay: 900", "enabled: False").replace("90%", "100%");
    let mut till = master.minion(TILL, &quiet);
    let motd = till.path("motd");
    master.write("srv/salt/top.sls", "base: {'*': [motd]}");
    master.write(
        "srv/salt/motd.sls",
        &format!("{}: {{file.managed: [contents: Hello]}}", motd.display()),
    );
    for status in ["changed", "in sync"] {
        master.job(&[TILL, "state.apply"]);
        assert_eq!(master.ask(&["state.drift"])[TILL]["status"], status);
    }
    assert!(!till.log().contains("will not run") && !master.log().contains("will not run"));

    master.kill();
    till.kill();
    fs::write(&motd, "Defaced").unwrap();
    for call in [&["state.apply"][..], &["event.send", &format!("salt/beacon/{TILL}/diskusage/")]] {
        let done = till.verb(&[&["call"], call].concat());
        assert!(done.status.success(), "{done:?}");
    }
    master.start();
    till.start();
    let drift = wait_for("the report of the repair", || {
        Some(master.ask(&["state.drift"])[TILL].take()).filter(|row| row["status"] == "changed")
    });
    assert_eq!(json!([drift["states"], drift["changed"]]), json!([1, [motd]]));
    master.wait_for_log("'tidy' gave job");

    drop((till, master.minion(NORTHERN, "")));
    for id in [TILL, NORTHERN] {
        master.wait_for_row(id, "state", "down");
    }
    let programs = ["skosh", "skosh-run"].map(|name| {
        format!("alias {name}=\"'{}' -c '{}'\"\n", program(name).display(), master.dir().display())
    });
    let done =
        Process::run(Command::new("sh").arg("-ec").arg(programs.concat() + &blocks("sh").concat()));
    assert!(done.status.success(), "{done:?}");
    assert_eq!(master.ask(&["jobs.progress", "update"])["counts"], json!({"absent": 2}));
}
