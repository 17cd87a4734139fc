//! A master's store that is damaged, emptied, deleted or replaced.

use std::{fs, path::PathBuf};

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, capped, wait_for},
};

const PAGE: usize = 4096;

fn file(master: &Master, ending: &str) -> PathBuf {
    master.state_dir().join(format!("store.db{ending}"))
}

fn master_with_a_minion() -> (Master, Minion) {
    let mut master = Master::new("");
    master.start_capped();
    let minion = master.minion("till", "");
    (master, minion)
}

fn zero_later_pages(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes[2 * PAGE..].fill(0);
    bytes
}

#[track_caller]
fn assert_names_damage(text: &str, why: &str) {
    let has_remedies = text.contains("skosh-master restore") && text.contains("new-store");
    assert!(text.contains(why) && has_remedies && !text.contains("space"), "{why} in {text}");
}

/// The master does not start, and leaves the store's files as they are.
#[track_caller]
fn assert_refuses(master: &Master, why: &str) {
    let before = fs::read(file(master, "")).ok();
    let done = Process::run(&mut capped(&master.own_command()));
    assert_eq!(done.status.code(), Some(1), "{done:?}");
    assert_names_damage(&done.stderr, why);
    assert_names_damage(&master.verb(&["log", "-n", "3"]).stdout, why);
    assert!(fs::read(file(master, "")).ok() == before);
}

#[test]
fn a_damaged_empty_or_deleted_store_is_named_and_never_taken_for_a_new_one() {
    let (mut master, _minion) = master_with_a_minion();
    let backup = master.path("backup").display().to_string();
    assert!(master.verb(&["backup", &backup]).status.success());
    master.stop();
    let (sound, backed_up) = (fs::read(file(&master, "")).unwrap(), fs::read(&backup).unwrap());
    for (bytes, why) in [
        (Vec::new(), "it is empty"),
        (vec![0; sound.len()], "it is not a SQLite file"),
        (b"master: salt\n".repeat(512), "it is not a SQLite file"),
        (zero_later_pages(sound.clone()), "it is damaged or cut short"),
        ([&sound[..sound.len() - PAGE], &[0; PAGE]].concat(), "it is damaged or cut short"),
        (sound[..4 * PAGE].to_vec(), "it is damaged or cut short"),
        (sound[..sound.len() - 1].to_vec(), "it is damaged or cut short"),
    ] {
        fs::write(file(&master, ""), bytes).unwrap();
        assert_refuses(&master, why);
        assert!(!master.verb(&["backup", &backup]).status.success(), "{why}");
    }
    assert!(fs::read(&backup).unwrap() == backed_up);
    // The first release kept no mark, so only the copy of the key shows that it has run.
    for ending in ["", "-wal", "-shm", ".mark"] {
        let _ = fs::remove_file(file(&master, ending));
    }
    assert_refuses(&master, "it is gone");

    assert!(master.verb(&["restore", "--force", &backup]).status.success());
    master.start_capped();
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
}

#[test]
fn a_lost_or_foreign_write_ahead_log_is_noticed_and_the_operator_chooses_how_to_go_on() {
    let (mut master, _minion) = master_with_a_minion();
    master.stop();
    master.start_capped();
    master.job(&["till", "test.ping"]);
    master.kill();
    // A master that has only been given the key is a new one.
    let mut other = Master::new("");
    master.share_key_with(&other);
    other.start_capped();
    other.kill();

    let own_log = fs::read(file(&master, "-wal")).unwrap();
    fs::copy(file(&other, "-wal"), file(&master, "-wal")).unwrap();
    assert_refuses(&master, "another master's");
    fs::write(file(&master, "-wal"), vec![0; own_log.len()]).unwrap();
    assert_refuses(&master, "lacks its last commits");
    fs::remove_file(file(&master, "-wal")).unwrap();
    assert_refuses(&master, "`skosh-master accept-store`");

    assert!(master.verb(&["accept-store"]).status.success());
    master.start_capped();
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
    let finger = master.finger();
    master.stop();
    assert!(master.verb(&["new-store"]).stderr.contains("is sound; add --force"));
    fs::write(file(&master, ""), "damaged").unwrap();
    assert!(master.verb(&["new-store"]).status.success());
    assert!(master.verb(&["new-store", "--force"]).status.success());
    assert_eq!(fs::read(file(&master, ".replaced")).unwrap(), b"damaged");
    assert!(file(&master, ".replaced2").exists());
    master.start_capped();
    master.wait_for_row("till", "state", "pending");
    assert_eq!(master.finger(), finger);
}

#[test]
fn a_store_that_is_deleted_or_replaced_under_its_master_is_written_again_whole() {
    let (mut master, _minion) = master_with_a_minion();
    let jid = master.start_job(&["till", "test.echo", "kept"]);
    master.outcome(&jid, "till");
    fs::remove_file(file(&master, "-wal")).unwrap();
    master.wait_for_log("was deleted under the running master");
    fs::write(master.path("other"), "other").unwrap();
    fs::rename(master.path("other"), file(&master, "")).unwrap();
    master.wait_for_log("was replaced under the running master");
    assert_eq!(fs::read(file(&master, ".replaced")).unwrap(), b"other");
    fs::remove_file(file(&master, "")).unwrap();
    wait_for("the store", || file(&master, "").exists());

    let later = master.start_job(&["till", "test.echo", "later"]);
    master.outcome(&later, "till");
    master.kill();
    master.start_capped();
    assert_eq!([&jid, &later].map(|jid| master.outcome(jid, "till")), ["kept", "later"]);

    fs::rename(master.state_dir(), master.path("elsewhere")).unwrap();
    master.wait_for_log("its folder was deleted or replaced");
    assert!(master.key(&["-L"]).stderr.contains("skosh-master is running, but"));
}

#[test]
fn damage_under_a_running_master_is_named_to_every_command_and_nothing_more_is_written() {
    let (mut master, minion) = master_with_a_minion();
    master.stop();
    master.start_capped();
    master.wait_for_minion("till");
    let damaged = zero_later_pages(fs::read(file(&master, "")).unwrap());
    let mut in_place = fs::File::options().write(true).open(file(&master, "")).unwrap();
    std::io::Write::write_all(&mut in_place, &damaged).unwrap();
    master.wait_for_log("writes no more to");

    let refused = master.skosh(&["till", "cmd.run", "true"]);
    assert!(!refused.status.success() && !minion.log().contains("cmd.run"));
    assert_names_damage(&refused.stderr, "it is damaged or cut short");
    assert_names_damage(&master.runner(&["manage.why"]).stderr, "it is damaged or cut short");
    master.stop();
    assert!(fs::read(file(&master, "")).unwrap() == damaged);
    assert_refuses(&master, "it is damaged or cut short");
}
