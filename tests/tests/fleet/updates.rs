//! `agent.update` and `agent.restart`.

use std::{fs, process::Command, sync::LazyLock};

use skosh_api::release::{build_info_of, sha256};
use skosh_tests::{
    fleet::{Master, Minion, program},
    process::wait_for,
    release::*,
};

const OWN: &str = env!("CARGO_PKG_VERSION");

fn own_program() -> Vec<u8> {
    static STRIPPED: LazyLock<Vec<u8>> = LazyLock::new(|| stripped(&program("skosh-minion")));
    STRIPPED.clone()
}

fn slots(minion: &Minion) -> usize {
    ["update/a", "update/b"].iter().filter(|slot| minion.state_dir().join(slot).exists()).count()
}

#[test]
fn a_good_update_is_kept_and_going_back_needs_a_flag() {
    let master = Master::started("");
    let mut minion = master.minion("m", "");
    let (own, later) = (own_program(), version('9'));
    publish(&master, &restamp(&own, '9'));
    let result = update(&master, "m", &[]);
    assert_eq!(result["comment"], format!("Updated from {OWN} to {later}."), "{result}");
    assert_eq!(update(&master, "m", &[])["comment"], format!("Already at {later}."));

    // The launcher passes on a reload and a stop, and at the next start gives way to the update.
    minion.reload();
    minion.wait_for_log("reloaded the settings");
    minion.stop();
    minion.start();
    master.wait_for_minion("m");
    assert_eq!(master.job(&["m", "test.version"])["m"], later);
    let parent = master.job(&["m", "cmd.run", "echo $PPID $SKOSH_SLOT"]);
    assert_eq!(parent["m"], minion.running().id().to_string());
    assert!(minion.verb(&["call", "test.version"]).stdout.contains(&later));

    // A failure returns to the update, not to the installed program.
    publish(&master, &impostor("#!/bin/sh\nexit 3", &own));
    let result = update(&master, "m", &["force=True"]);
    assert_undone(&master, "m", &result, "exit status: 3");
    assert_eq!(result["new"], later);

    publish(&master, &restamp(&own, '0'));
    assert!(update(&master, "m", &[]).as_str().unwrap().contains("add downgrade=True"));
    assert_eq!(update(&master, "m", &["downgrade=True"])["new"], version('0'));
    assert_eq!(slots(&minion), 1);

    // A slot that has rotted is passed over.
    minion.stop();
    fs::write(minion.state_dir().join("update/b/skosh-minion"), "#!/bin/sh\nexit 1").unwrap();
    minion.start();
    minion.wait_for_log("the installed program runs in place of the update");
    master.wait_for_minion("m");
    assert_eq!(master.job(&["m", "test.version"])["m"], OWN);
}

#[test]
fn an_update_that_cannot_start_crashes_hangs_or_cannot_connect_is_undone() {
    let master = Master::started("");
    let minion = master.minion("m", "");
    let own = own_program();
    for (program, why, timeout) in [
        (impostor("#!/no/such/loader", &own), "it could not start", 600),
        (impostor("#!/bin/sh\nkill -9 $$", &own), "SIGKILL", 600),
        (impostor("#!/bin/sh\nexec sleep 600", &own), "no master accepted it within 1 s", 1),
        (unable_to_connect(&restamp(&own, '9')), "no master accepted it within 2 s", 2),
    ] {
        minion.configure(&format!("trial_timeout: {timeout}\n"));
        publish(&master, &program);
        assert_undone(&master, "m", &update(&master, "m", &[]), why);
        assert_eq!(slots(&minion), 0);
    }
}

#[test]
fn a_power_cut_on_trial_brings_the_old_version_back_and_the_operator_hears_of_it() {
    let master = Master::started("");
    let mut minion = master.minion("m", "");
    let began = minion.path("began");
    let script = format!("#!/bin/sh\ntouch {}\nexec sleep 600", began.display());
    publish(&master, &impostor(&script, &own_program()));
    std::thread::scope(|scope| {
        let operator = scope.spawn(|| master.job(&["-t", "15", "m", "agent.update"]));
        wait_for("the trial", || began.exists());
        master.wait_for_row("m", "cause", "restarting");
        minion.kill();
        minion.start();
        assert_undone(&master, "m", &operator.join().unwrap()["m"], "cut short");
    });
}

#[test]
fn a_cut_altered_or_wrong_archive_or_a_full_disk_changes_nothing() {
    let master = Master::started("");
    let mut minion = Minion::new("m", &master.address(), "log_size: 16KiB\noutbox_size: 64KiB\n");
    let (own, mut limited) = (minion.own_command(), Command::new("sh"));
    limited.args(["-c", "trap '' XFSZ; ulimit -f 512; exec \"$@\"", "sh"]);
    minion.spawn(limited.arg(own.get_program()).args(own.get_args()));
    master.accept("m");
    let refused = |why: &str| {
        let result = update(&master, "m", &[]);
        let text = result.as_str().unwrap_or_default();
        assert!(text.contains("Nothing was changed") && text.contains(why), "{result}");
        assert_eq!(slots(&minion), 0);
    };
    refused("put a release's archives and its SHA256SUMS in `update_dir`");

    let own = own_program();
    let (program, (_, target)) = (impostor("#!/bin/sh", &own), build_info_of(&own).unwrap());
    let path = publish(&master, &program);
    let mut archive = fs::read(&path).unwrap();
    fs::write(&path, &archive[..archive.len() / 2]).unwrap();
    refused("cut or altered");
    archive[600] ^= 1;
    fs::write(&path, archive).unwrap();
    refused("cut or altered");

    let foreign = format!("\0skosh-build\0{}\0mipsel-unknown-linux-musl\0", version('9'));
    publish(&master, foreign.as_bytes());
    refused("lists no archive for");
    publish_as(&master, foreign.as_bytes(), &version('9'), target);
    refused("for mipsel-unknown-linux-musl");

    publish(&master, &[program, vec![0; 1 << 20]].concat());
    refused("cannot store the update");
    assert_eq!(minion.log().matches("starts as").count(), 1);
}

#[test]
fn a_download_goes_on_from_where_it_stopped_unless_that_part_is_spoilt() {
    let master = Master::started("");
    let minion = master.minion("m", "");
    let program = [impostor("#!/bin/sh\nexit 7", &own_program()), vec![1; 600_000]].concat();
    publish(&master, &program);
    let slot = minion.state_dir().join("update/a");
    for part in [&program[..300_001], &[0; 300_002]] {
        fs::create_dir_all(&slot).unwrap();
        fs::write(slot.join(sha256(&mut &program[..]).unwrap() + ".part"), part).unwrap();
        assert_undone(&master, "m", &update(&master, "m", &[]), "exit status: 7");
        minion.wait_for_log(&format!("goes on from byte {}", part.len()));
    }
}

#[test]
fn a_restart_waits_for_other_jobs_and_returns_a_result() {
    let master = Master::started("");
    let minion = master.minion("m", "");
    let go = minion.path("go");
    let wait = format!("until [ -e {} ]; do sleep 0.1; done; echo done", go.display());
    let other = master.start_job(&["m", "cmd.run", &wait]);
    let restart = master.start_job(&["m", "agent.restart"]);
    minion.wait_for_log("(agent.restart) begins");
    assert!(update(&master, "m", &[]).as_str().unwrap().contains("under way"));
    fs::write(go, "").unwrap();
    assert_eq!(master.outcome(&restart, "m")["comment"], "Restarted.");
    assert_eq!(master.outcome(&other, "m"), "done");
    assert_eq!(minion.log().matches("starts as").count(), 2, "{}", minion.log());

    minion.configure("log_size: soon\n");
    let refusal = master.job(&["m", "agent.restart"])["m"].to_string();
    assert!(refusal.contains("Nothing was changed") && refusal.contains("log_size"), "{refusal}");
    minion.configure("");

    let local = minion.verb(&["call", "agent.restart"]);
    assert!(!local.status.success(), "{local:?}");
    assert!((local.stdout + &local.stderr).contains("send the job from the master"));
}
