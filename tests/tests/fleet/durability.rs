//! Jobs across restarts and absences, and a minion whose own files are damaged or copied.

use std::fs;

use serde_json::json;
use skosh_tests::{
    fleet::{Master, Minion},
    process::wait_for,
};

/// A command that notes each run in the minion's file `runs`, and then does `rest`.
fn counted(minion: &Minion, rest: &str) -> String {
    format!("cd {}; echo ran >> runs; {rest}", minion.dir().display())
}

fn runs(minion: &Minion) -> usize {
    fs::read_to_string(minion.path("runs")).unwrap_or_default().lines().count()
}

#[test]
fn a_result_outlives_a_kill_of_both_ends_and_a_full_outbox_says_what_it_cut() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "outbox_size: 64KiB");
    let gated = |rest| counted(&minion, &format!("until [ -e gate ]; do sleep 0.1; done; {rest}"));
    let [small, large] = ["echo kept", "seq 100000; exit 3"]
        .map(|rest| master.start_job(&["till", "cmd.run", &gated(rest)]));
    wait_for("both jobs to begin", || runs(&minion) == 2);
    master.kill();
    fs::write(minion.path("gate"), "").unwrap();
    minion.wait_for_log(&format!("{small} (cmd.run) ends"));
    minion.wait_for_log(&format!("{large} (cmd.run) ends"));
    minion.kill();

    minion.start();
    master.start();
    assert_eq!(master.outcome(&small, "till"), "kept");
    assert_eq!(
        master.outcome(&large, "till"),
        "Job ran, but its result was cut: it was over the limit for one result, \
         or left the minion's outbox before it could be delivered. Its return code was 3."
    );
    assert_eq!(runs(&minion), 2);
}

#[test]
fn a_job_that_a_kill_interrupts_says_so_and_never_runs_again() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    // It ends with the test's folder, since a command outlives its minion.
    let jid = master.start_job(&[
        "--queue",
        "1h",
        "till",
        "cmd.run",
        &counted(&minion, "while [ -e \"$PWD/runs\" ]; do sleep 0.1; done"),
    ]);
    wait_for("the job to begin", || runs(&minion) == 1);
    minion.kill();
    minion.start();
    assert!(master.outcome(&jid, "till").as_str().unwrap().starts_with("Job interrupted"));
    assert_eq!((runs(&minion), master.ask(&["jobs.active"])), (1, json!({})));
}

#[test]
fn a_queued_job_runs_once_on_the_minions_return_and_a_lapsed_one_never() {
    let mut master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.stop();
    master.wait_for_row("till", "state", "down");
    let command = counted(&minion, "echo late");
    let told =
        master.job(&["-t", "1", "--queue", "2h", "--jid", "queued", "till", "cmd.run", &command]);
    assert!(
        told["till"].as_str().unwrap().contains(
            "The job is queued for it. Once it has run, `skosh-run jobs.lookup_jid queued`"
        ),
        "{told}"
    );
    let lapsed = master.start_job(&["--queue", "1s", "till", "cmd.run", &command]);
    assert!(master.outcome(&lapsed, "till").as_str().unwrap().starts_with("Job lapsed"));

    master.kill();
    master.start();
    assert!(
        master
            .runner(&["jobs.lookup_jid", "queued"])
            .stderr
            .contains("Queued, not sent yet: ['till']")
    );
    minion.start();
    assert_eq!((master.outcome("queued", "till"), runs(&minion)), (json!("late"), 1));
}

#[test]
fn a_background_child_a_timeout_and_a_flood_each_return_what_they_should() {
    let master = Master::started("");
    let minion = master.minion("till", "max_output: 64KiB");
    let run = |words: &[&str]| {
        master.job(&[&["till", "cmd.run"], words].concat())["till"].as_str().unwrap().to_owned()
    };
    let child = counted(
        &minion,
        "(while [ -e \"$PWD/runs\" ] && [ ! -e gate ]; do sleep 0.1; done; echo still here; echo ran >> runs) & echo left",
    );
    assert_eq!(run(&[&child]), "left");
    fs::write(minion.path("gate"), "").unwrap();
    wait_for("the child to go on", || runs(&minion) == 2);

    assert!(run(&["sleep 600 | cat", "timeout=1"]).contains("Timed out"));
    let flood = run(&["yes 'Continue?' | head -c 50000000; echo done"]);
    assert!(
        flood.len() < 66 << 10
            && flood.starts_with("Continue?")
            && flood.ends_with("done")
            && flood.contains("49934469"),
        "{}",
        flood.len()
    );
}

#[test]
fn with_any_one_file_zeroed_cut_garbled_or_deleted_it_comes_back_as_itself_and_says_so() {
    let master = Master::started("");
    let mut minion = master.minion("till", "outbox_size: 64KiB\nlog_size: 64KiB");
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [Harm; 4] = [
        |bytes| Some(vec![0; bytes.len()]),
        |bytes| Some(bytes[..20].to_vec()),
        |bytes| Some(vec![b'x'; bytes.len()]),
        |_| None,
    ];
    for name in ["key", "key.copy", "ledger", "status"] {
        for (index, harm) in harms.iter().enumerate() {
            minion.stop();
            master.wait_for_row("till", "state", "down");
            let path = minion.state_dir().join(name);
            harm(fs::read(&path).unwrap())
                .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
                .unwrap();
            minion.start();
            assert_eq!(
                master.job(&["till", "cmd.run", "echo myself"]),
                json!({"till": "myself"}),
                "{name}, harm {index}"
            );
            master.wait_for_row("till", "cause", "files repaired");
            minion.wait_for_status(&format!("cause: files repaired ({} ", path.display()));
        }
    }
    for harm in [harms[0], harms[1], harms[3]] {
        minion.stop();
        let path = minion.log_file();
        harm(fs::read(&path).unwrap())
            .map_or_else(|| fs::remove_file(&path), |bytes| fs::write(&path, bytes))
            .unwrap();
        minion.start();
        assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));
        minion.wait_for_log("the log was missing or damaged");
    }
    assert_eq!(master.keys()["minions_denied"], json!([]));
}

#[test]
fn a_copied_image_is_a_visible_conflict_and_runs_no_job() {
    let master = Master::started("");
    let original = master.minion("till", "");
    let mut copy = Minion::new("till", &master.address(), "");
    fs::create_dir_all(copy.state_dir()).unwrap();
    for name in ["key", "key.copy", "ledger", "status"] {
        fs::copy(original.state_dir().join(name), copy.state_dir().join(name)).unwrap();
    }
    copy.start();
    copy.wait_for_status("cause: duplicate");
    master.wait_for_row("till", "cause", "duplicate");
    assert!(copy.verb(&["doctor"]).stdout.contains("The first fault is in the process: duplicate"));
    master.job(&["till", "cmd.run", &counted(&original, "true")]);
    assert!(runs(&original) == 1 && !copy.log().contains("cmd.run"));
}

#[test]
fn the_id_that_a_minion_chose_is_kept_and_an_imported_one_connects() {
    let master = Master::started("auto_accept: true");
    let salt = tempfile::tempdir().unwrap();
    fs::write(
        salt.path().join("minion"),
        b"# Kasse K\xf6ln\r\nmaster: salt.invalid\r\nmaster_port: 4506\r\n",
    )
    .unwrap();
    fs::write(salt.path().join("minion_id"), "\u{feff}0777\r\n").unwrap();
    let mut minion = Minion::new("unused", "", "");
    minion.configure(&format!("root_dir: {}", minion.dir().display()));
    fs::remove_file(minion.path("minion")).unwrap();
    let imported =
        minion.verb(&["import", salt.path().to_str().unwrap(), "--master", &master.address()]);
    assert!(imported.status.success() && imported.stdout.contains("master_port"), "{imported:?}");
    minion.start();
    master.wait_for_minion("0777");

    let nameless = Minion::started("", &master.address(), "");
    let id = wait_for("a second key", || {
        master.keys()["minions"].as_array()?.iter().find(|id| *id != "0777").cloned()
    });
    assert!(
        fs::read_to_string(nameless.state_dir().join("key"))
            .unwrap()
            .contains(&format!("\nid {}\n", id.as_str().unwrap()))
    );
}
