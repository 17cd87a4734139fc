//! Backing up and restoring a master, and clearing a minion for a disk image.

use std::fs;

use serde_json::json;
use skosh_tests::fleet::{Master, Minion};

#[test]
fn a_backup_taken_while_it_runs_restores_into_an_empty_folder_and_no_job_runs_twice() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.stop();
    master.wait_for_row("till", "state", "down");
    let count = format!("echo ran >> {0}; cat {0}", minion.path("count").display());
    let queued = master.start_job(&["--queue", "1h", "till", "cmd.run", &count]);
    let backup = master.path("backup");
    let backup = backup.to_str().unwrap();
    assert!(master.verb(&["backup", backup]).status.success());
    assert!(
        master
            .verb(&["restore", backup, "--force"])
            .stderr
            .contains("another skosh-master is running")
    );

    // The job runs, and then both ends forget that it did.
    minion.start();
    master.outcome(&queued, "till");
    minion.stop();
    master.stop();
    fs::remove_file(minion.state_dir().join("ledger")).unwrap();
    fs::remove_dir_all(master.state_dir()).unwrap();

    let restored = master.verb(&["restore", backup]);
    assert!(restored.status.success(), "{restored:?}");
    master.start();
    minion.start();
    assert_eq!(master.job(&["till", "cmd.run", &count]), json!({"till": "ran\nran"}));
    assert!(master.outcome(&queued, "till").as_str().unwrap().starts_with("Job outcome unknown"));
}

#[test]
fn the_checked_in_sample_restores_only_whole_and_over_a_store_only_by_force() {
    let sample = include_bytes!("../../../agent/master/samples/backup-v1.bin");
    let mut master = Master::started("");
    master.stop();
    let before = fs::read(master.state_dir().join("master.key")).unwrap();
    let restore = |bytes: &[u8], flags: &[&str]| {
        fs::write(master.path("backup"), bytes).unwrap();
        master.verb(&[&["restore", master.path("backup").to_str().unwrap()], flags].concat())
    };
    for (refused, why) in [
        (restore(sample, &[]), "add --force"),
        (restore(&sample[..sample.len() - 1], &["--force"]), "cut short or damaged"),
        (restore(&sample[..50], &["--force"]), "cut short or damaged"),
        (restore(b"master: salt", &["--force"]), "it is not a backup"),
        (
            master.verb(&["backup", master.path("master").to_str().unwrap()]),
            "exists and is not a backup",
        ),
    ] {
        assert!(!refused.status.success() && refused.stderr.contains(why), "{refused:?}");
    }
    assert_eq!(fs::read(master.state_dir().join("master.key")).unwrap(), before);

    assert!(restore(sample, &["--force"]).status.success());
    assert_eq!(fs::read(master.state_dir().join("master.key.replaced")).unwrap(), before);
    master.start();
    assert_eq!(master.keys()["minions"], json!(["0777"]));
}

#[test]
fn a_minion_whose_identity_is_reset_comes_back_as_a_stranger() {
    let master = Master::started("");
    let mut minion = Minion::new("", &master.address(), "");
    fs::write(minion.path("minion_id"), "golden").unwrap();
    minion.start();
    master.accept("golden");
    assert!(minion.verb(&["reset-identity"]).stderr.contains("stop it first"));
    minion.stop();

    assert!(minion.verb(&["reset-identity"]).status.success());
    assert_eq!(minion.state_dir().read_dir().unwrap().count(), 0);
    assert!(!minion.path("minion_id").exists());
    minion.configure("id: golden");
    assert!(minion.verb(&["reset-identity"]).stdout.contains("still set `id: golden`"));
    minion.start();
    master.wait_for_row("golden", "state", "denied");
    assert!(!minion.log().contains("damaged"));
}
