//! A new key for the master.

use std::fs;

use serde_json::json;
use skosh_tests::fleet::{self, Master, Minion};

/// Returns the new key's fingerprint.
#[track_caller]
fn rotate(master: &Master) -> String {
    let keys = fleet::json(&master.key(&["--rotate-master-key", "--out=json"]));
    keys["local"]["master_next.pub"].as_str().unwrap().into()
}

#[track_caller]
fn retire(master: &Master, flags: &[&str]) {
    let done = master.key(&[&["--retire-master-key"], flags].concat());
    assert!(done.status.success(), "{done:?}");
}

#[track_caller]
fn answers(master: &Master, id: &str) {
    master.wait_for_minion(id);
    assert_eq!(master.job(&[id, "test.ping"]), json!({ id: true }));
}

#[test]
fn a_minion_that_was_off_returns_unaided_and_other_keys_are_still_refused() {
    let mut master = Master::started("");
    let (old, mut impostor) = (master.finger(), Master::new(""));
    master.share_key_with(&impostor);
    let awake = master.minion("awake", "");
    let mut pinned = master.minion("pinned", &format!("master_finger: '{old}'"));
    pinned.stop();
    assert!(master.key(&["--retire-master-key"]).stderr.contains("only one key"));

    let new = rotate(&master);
    assert_eq!(rotate(&master), new, "asking again makes no third key");
    master.wait_for_stale(&["pinned"]);
    let refusal = master.key(&["--retire-master-key"]);
    assert!(!refusal.status.success() && refusal.stderr.contains("--force"), "{refusal:?}");
    // Both keys work, for newcomers too.
    let _newcomer = master.minion("newcomer", &format!("master_finger: '{new}'"));
    master.stop();
    master.start();
    master.wait_for_stale(&["pinned"]);

    pinned.start();
    master.wait_for_stale(&[]);
    pinned.kill();
    retire(&master, &[]);
    assert_eq!(master.finger(), new);
    awake.wait_for_log("no longer trusts the master's old key");
    pinned.start();
    answers(&master, "pinned");
    pinned.wait_for_log("no longer trusts the master's old key");
    assert!(pinned.verb(&["doctor"]).status.success());

    // Its settings still name the first key, two rotations on.
    rotate(&master);
    master.wait_for_stale(&[]);
    retire(&master, &[]);
    pinned.stop();
    pinned.start();
    answers(&master, "pinned");

    impostor.start();
    for other in [impostor, Master::started("")] {
        pinned.stop();
        pinned.configure(&format!("master_finger: '{old}'\nmaster: {}", other.address()));
        pinned.start();
        pinned.wait_for_status(&format!("master key changed (it offers {})", other.finger()));
        assert_eq!(other.keys()["minions_pre"], json!([]));
    }
}

#[test]
fn masters_that_share_a_key_file_change_over_one_after_the_other() {
    let (first, mut second) =
        (Master::started("auto_accept: true"), Master::new("auto_accept: true"));
    first.share_key_with(&second);
    second.start();
    let mut minion =
        Minion::started("till", &format!("[{}, {}]", first.address(), second.address()), "");
    answers(&first, "till");
    let new = rotate(&first);
    first.wait_for_stale(&[]);
    minion.stop();
    second.wait_for_log("is gone");
    minion.start();
    answers(&second, "till");

    first.share_key_with(&second);
    second.reload();
    second.wait_for_log(&format!("its next is {new}"));
    retire(&first, &[]);
    minion.wait_for_log("no longer trusts");
    second.stop();
    second.start();
    answers(&second, "till");
    retire(&second, &[]);
    assert_eq!([first.finger(), second.finger()], [&*new; 2]);
}

#[test]
fn a_backup_carries_both_keys_and_force_shuts_out_only_the_stale() {
    let mut master = Master::started("");
    let old = master.finger();
    let (_learned, mut away) = (master.minion("learned", ""), master.minion("away", ""));
    let crowd = ["01", "02", "03"].map(|byte| [byte; 32].join(":")).join("', '");
    let full = master.minion("full", &format!("master_finger: ['{old}', '{crowd}']"));
    away.stop();
    let new = rotate(&master);
    full.wait_for_log("a minion holds 4 pins");
    master.wait_for_stale(&["away", "full"]);

    let backup = master.path("backup").to_str().unwrap().to_owned();
    assert!(master.verb(&["backup", &backup]).status.success());
    master.stop();
    fs::remove_dir_all(master.state_dir()).unwrap();
    assert!(master.verb(&["restore", &backup]).status.success());
    master.start();
    let local = fleet::json(&master.key(&["-F", "--out=json"]))["local"].take();
    assert_eq!(local, json!({ "master.pub": old, "master_next.pub": new }));
    answers(&master, "learned");
    answers(&master, "full");

    retire(&master, &["--force"]);
    // The new key takes the old one's place in a minion that is connected.
    master.wait_for_stale(&["away"]);
    away.start();
    away.wait_for_status("master key changed");
}
