//! Keys: what each state of one gets, and which master a minion trusts.

use std::fs;

use serde_json::json;
use skosh_tests::fleet::{Master, Minion, json};

#[test]
fn a_pending_or_rejected_key_gets_no_job() {
    let master = Master::started("");
    let _accepted = master.minion("good", "");
    let [pending, rejected] = ["pending", "rejected"].map(|id| {
        let minion = Minion::started(id, &master.address(), "");
        master.wait_for_row(id, "state", "pending");
        minion
    });
    assert!(
        master
            .key(&["-y", "-r", "rejected"])
            .stdout
            .ends_with("Key for minion rejected rejected.\n")
    );
    assert!(rejected.wait_for_status("cause: key rejected").stdout.contains("next attempt: 20"));

    let answers = master.job(&["-L", "good,pending,rejected", "cmd.run", "echo ran"]);
    assert_eq!(answers["good"], "ran");
    for (id, minion) in [("pending", &pending), ("rejected", &rejected)] {
        assert!(answers[id].as_str().unwrap().contains(&format!(": key {id}.")), "{answers}");
        assert!(!minion.log().contains("cmd.run"));
    }
    let unasked = master.key(&["-a", "pending"]);
    assert!(!unasked.status.success() && unasked.stderr.contains("add -y"), "{unasked:?}");
    assert!(master.key(&["-y", "-a", "rejected"]).stderr.contains("add --include-rejected"));
    assert_eq!(
        master.keys(),
        json!({"minions": ["good"], "minions_denied": [], "minions_pre": ["pending"], "minions_rejected": ["rejected"]})
    );
}

#[test]
fn a_second_key_for_an_id_is_denied_until_the_operator_lets_it_in() {
    let master = Master::started("auto_accept: true");
    let mut old = Minion::started("till", &master.address(), "grains: {box: old}");
    master.wait_for_minion("till");
    old.stop();
    let new = Minion::started("till", &master.address(), "grains: {box: new}");
    new.wait_for_status("cause: key denied");
    assert!(
        master.job(&["-t", "1", "till", "test.ping"])["till"]
            .as_str()
            .unwrap()
            .contains("key denied")
    );

    assert!(master.key(&["-y", "--include-denied", "-a", "till"]).status.success());
    assert_eq!(master.job(&["till", "grains.get", "box"]), json!({"till": "new"}));
    let shown = json(&master.key(&["-f", "till", "--out=json"]));
    assert_eq!(
        shown,
        json!({"minions": {"till": json(&new.verb(&["status", "--out=json"]))["fingerprint"]}})
    );
}

#[test]
fn deleting_a_key_ends_that_connection_alone() {
    let master = Master::started("");
    let (kept, deleted) = (master.minion("kept", ""), master.minion("deleted", ""));
    assert_eq!(master.job(&["deleted", "cmd.run", "echo one"])["deleted"], "one");
    assert!(master.key(&["-y", "-d", "deleted"]).status.success());
    deleted.wait_for_log("key deleted");
    master.accept("deleted");
    assert_eq!(master.job(&["*", "cmd.run", "echo two"]), json!({"deleted": "two", "kept": "two"}));
    assert!(
        !kept.verb(&["status"]).stdout.contains("last cause: key deleted")
            && !kept.log().contains("closed")
    );
    assert_eq!(master.log().matches("kept is connected").count(), 1);
}

#[test]
fn a_changed_master_key_is_refused_and_named_at_both_ends_until_it_is_pinned() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    master.stop();
    for name in ["master.key", "master.key.copy"] {
        fs::remove_file(master.state_dir().join(name)).unwrap();
    }
    master.start();
    let finger = json(&master.key(&["-F", "--out=json"]))["local"]["master.pub"]
        .as_str()
        .unwrap()
        .to_owned();

    let status = minion.wait_for_status(&format!("cause: master key changed (it offers {finger})"));
    assert!(status.stdout.contains("set the minion's `master_finger`") && !status.status.success());
    master.wait_for_row("till", "cause", "master key changed");
    let doctor = minion.verb(&["doctor"]);
    assert!(
        doctor.stdout.contains("The first fault is in the pin: ") && !doctor.status.success(),
        "{doctor:?}"
    );

    minion.configure(&format!("master_finger: '{finger}'"));
    minion.reload();
    master.wait_for_minion("till");
    // The pin outlives the setting.
    minion.stop();
    minion.configure("");
    minion.start();
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
}

#[test]
fn the_masters_key_is_kept_twice_and_never_replaced_in_silence() {
    let mut master = Master::started("");
    let fingers = master.key(&["-F"]).stdout;
    master.stop();
    fs::write(master.state_dir().join("master.key"), "").unwrap();
    master.start();
    assert_eq!(master.key(&["-F"]).stdout, fingers);
    master.wait_for_log("master.key was missing or damaged");

    master.stop();
    for name in ["master.key", "master.key.copy"] {
        fs::write(master.state_dir().join(name), [0; 100]).unwrap();
    }
    let refused = master.verb(&[]);
    assert!(
        !refused.status.success() && refused.stderr.contains("the master's key is damaged"),
        "{refused:?}"
    );
}

#[test]
fn an_expected_key_is_accepted_when_it_comes_and_no_other_gets_its_id() {
    let mut master = Master::started("");
    let mut minions = ["early", "late"].map(|id| Minion::started(id, &master.address(), ""));
    for id in ["early", "late"] {
        master.wait_for_row(id, "state", "pending");
    }
    let listed = master.key(&["-f", "*"]).stdout.replace("Unaccepted Keys:", "\u{feff}# batch 7");
    let spare = format!("spare:  {}\n", ["ab"; 32].join(":"));
    let file = master.path("fingerprints.txt");
    fs::write(&file, format!("{listed}{spare}").replace('\n', "\r\n")).unwrap();
    minions[1].stop();
    assert!(master.key(&["-y", "-d", "late"]).status.success());

    let waiting = master.key(&["--expect", file.to_str().unwrap()]).stdout;
    assert!(waiting.contains("late:") && !waiting.contains("early:"), "{waiting}");
    master.wait_for_minion("early");
    master.stop();
    master.start();
    let _impostor = Minion::started("late", &master.address(), "");
    master.wait_for_row("late", "state", "denied");
    minions[1].start();
    master.wait_for_minion("late");
    assert_eq!(master.key(&["-l", "expected"]).stdout, format!("Expected Keys:\n{spare}"));
    assert_eq!(master.key(&["--unexpect", "sp*"]).stdout, "Expected Keys:\n");

    fs::write(&file, format!("{spare}{}", spare.replace("spare", "early"))).unwrap();
    let refused = master.key(&["--expect", file.to_str().unwrap()]);
    assert!(refused.stderr.contains("early is rejected, or has another key"), "{refused:?}");
    assert_eq!(master.key(&["-l", "expected"]).stdout, "Expected Keys:\n");

    // Deleting a key ends its expectation too.
    assert!(master.key(&["-y", "-d", "early"]).status.success());
    master.wait_for_row("early", "state", "pending");
}
