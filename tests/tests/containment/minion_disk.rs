//! A minion whose own files are on a mount that dies, or whose settings are broken.

use std::fs;

use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    mount::Mount,
    process::{Process, Signal, capped, wait_for},
};

/// A minion that is started, but not waited for, with `folder` on a mount of its own.
pub(crate) fn start_with_mount(master: &Master, folder: &str) -> (Minion, Mount) {
    let mut minion = Minion::new("till", &master.address(), "");
    let mount = Mount::over(&minion.path(folder));
    start_inside(&mut minion, &mount);
    (minion, mount)
}

fn start_inside(minion: &mut Minion, mount: &Mount) {
    let mut command = mount.inside(&capped(&minion.own_command()));
    minion.spawn(&mut command);
}

/// The kernel lets no process end while the mount's server is in the middle of one of its calls.
fn die_between_calls(minion: &mut Minion, mount: &mut Mount) {
    minion.running().freeze();
    mount.die();
    minion.running().signal(Signal::CONT);
}

/// Waits until the master gives this cause for the minion, and names `path` with it.
#[track_caller]
fn wait_for_fault(master: &Master, cause: &str, path: &str) {
    wait_for(&format!("`{cause}` with {path}"), || {
        let row = master.wait_for_row("till", "cause", cause);
        row["state"] == "up" && row["note"].as_str().is_some_and(|note| note.contains(path))
    });
}

#[track_caller]
fn wait_until_well(master: &Master) {
    wait_for("the minion to be well", || master.ask(&["manage.why"])[0]["cause"].is_null());
    assert_eq!(master.job(&["till", "grains.get", "skosh_errors:disk"])["till"], "");
}

fn count(master: &Master, minion: &Minion) -> Value {
    let line = format!("echo >> {0}; wc -l < {0}", minion.path("count").display());
    master.job(&["till", "cmd.run", &line])["till"].take()
}

#[test]
fn a_minion_whose_state_dir_dies_works_from_memory_and_goes_back_to_it() {
    let master = Master::started("auto_accept: true");
    let (mut minion, mut mount) = start_with_mount(&master, "var/lib");
    master.wait_for_minion("till");
    let hung = format!("{} does not answer", minion.state_dir().display());
    mount.die();
    assert_eq!([(); 2].map(|()| count(&master, &minion)), ["1", "2"]);
    assert!(master.skosh(&["till", "state.single", "test.nop", "name=x"]).status.success());
    wait_for_fault(&master, "disk degraded", &hung);
    minion.wait_for_log(&hung);
    assert!(master.job(&["till", "cp.cache_file", "salt://a"]).to_string().contains(&hung));
    let refusal = master.job(&["till", "agent.restart"]).to_string();
    assert!(refusal.contains("Nothing was changed") && refusal.contains(&hung), "{refusal}");
    let status = Process::run(&mut mount.inside(minion.own_command().arg("status")));
    assert!(!status.status.success() && status.stderr.contains(&hung), "{status:?}");

    mount.recover();
    wait_until_well(&master);
    // Only a claim on the disk lets the next run say that this job was interrupted.
    let jid = master.start_job(&["till", "test.sleep", "600"]);
    minion.wait_for_log(&format!("job {jid} (test.sleep) begins"));
    minion.kill();
    start_inside(&mut minion, &mount);
    let outcome = master.outcome(&jid, "till").to_string();
    assert!(outcome.contains("nterrupted"), "{outcome}");
    assert_eq!(count(&master, &minion), "3");
}

#[test]
fn a_minion_on_a_dead_state_dir_stops_and_its_next_run_says_what_it_waits_for() {
    let master = Master::started("auto_accept: true");
    let (mut minion, mut mount) = start_with_mount(&master, "var/lib");
    master.wait_for_minion("till");
    die_between_calls(&mut minion, &mut mount);
    minion.stop();
    start_inside(&mut minion, &mount);
    minion.wait_for_log("does not answer; the minion waits for it");
    mount.recover();
    master.wait_for_minion("till");
    assert_eq!(count(&master, &minion), "1");
}

#[test]
fn a_minion_whose_log_is_on_a_dead_mount_starts_restarts_and_catches_up() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "");
    let mut mount = Mount::over(&minion.path("var/log"));
    mount.die();
    start_inside(&mut minion, &mount);
    master.wait_for_minion("till");
    assert_eq!(master.job(&["till", "agent.restart"])["till"]["comment"], "Restarted.");
    let tail = master.job(&["till", "log.tail"]).to_string();
    assert!(tail.contains("Restarted."), "{tail}");
    wait_for_fault(&master, "disk degraded", minion.log_file().to_str().unwrap());

    mount.recover();
    minion.wait_for_log("can be written again");
    assert!(minion.log().contains("Restarted."));
    wait_until_well(&master);
}

#[test]
fn a_minion_starts_on_its_last_good_settings_until_a_job_mends_its_files() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "grains: {shop: north}");
    minion.spawn_capped();
    master.wait_for_minion("till");
    let (path, good) = (minion.path("minion"), minion.path("good"));
    fs::copy(&path, &good).unwrap();
    // Each of these loses `root_dir`, and so `state_dir` too.
    for (broken, words) in
        [("master: [", "line"), ("\0\0\0\0", "NUL bytes"), ("", "no master is set")]
    {
        minion.stop();
        fs::write(&path, broken).unwrap();
        minion.spawn_capped();
        wait_for_fault(&master, "old settings", words);
        assert_eq!(master.job(&["till", "grains.get", "shop"]), json!({"till": "north"}));
    }
    let named = path.to_str().unwrap();
    minion.wait_for_log("starts on the last good settings");
    assert!(minion.wait_for_status("cause: old settings").stdout.contains(named));
    let doctor = minion.verb(&["doctor"]);
    assert!(!doctor.status.success() && doctor.stdout.contains("old settings"), "{doctor:?}");
    assert!(doctor.stdout.contains("it accepts this minion's key"), "{doctor:?}");

    minion.write("minion.d/test.conf", "grains: {shop: south}");
    master.job(&["till", "file.rename", good.to_str().unwrap(), named]);
    wait_until_well(&master);
    wait_for("the new grains", || master.job(&["till", "grains.get", "shop"])["till"] == "south");
    assert!(minion.verb(&["doctor"]).status.success());
}

#[test]
fn a_state_dir_that_cannot_be_made_and_a_damaged_grains_file_are_told_to_the_master() {
    let (master, mut minion) = crate::minion_jobs::pair();
    let fault = "which cannot be used";
    minion.configure(&format!("state_dir: {}", minion.path("minion/below").display()));
    assert!(master.job(&["till", "agent.restart"]).to_string().contains(fault));
    minion.stop();
    minion.write("grains", "role: [");
    minion.spawn_capped();
    wait_for_fault(&master, "old settings", fault);
    let error = master.job(&["till", "grains.get", "skosh_errors:grains"]).to_string();
    assert!(error.contains(minion.path("grains").to_str().unwrap()), "{error}");
}

#[test]
fn the_last_good_settings_follow_a_kept_change_and_go_with_the_identity() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("old", &master.address(), "");
    minion.spawn_capped();
    master.wait_for_minion("old");
    master.job(&["old", "agent.configure", "id=till"]);
    master.wait_for_minion("till");
    minion.stop();
    minion.configure("log_size: soon");
    minion.spawn_capped();
    wait_for_fault(&master, "old settings", "log_size");
    minion.stop();

    minion.configure("");
    assert!(minion.verb(&["reset-identity"]).status.success());
    minion.configure("log_size: soon");
    let start = minion.verb(&[]);
    assert!(!start.status.success() && start.stderr.contains("log_size"), "{start:?}");
}

#[test]
fn settings_that_hang_stop_neither_a_reload_nor_a_start() {
    let master = Master::started("auto_accept: true");
    let (mut minion, mut mount) = start_with_mount(&master, "minion.d");
    master.wait_for_minion("till");
    die_between_calls(&mut minion, &mut mount);
    minion.reload();
    wait_for_fault(&master, "old settings", "does not answer");
    minion.stop();
    start_inside(&mut minion, &mount);
    minion.wait_for_log("starts on the last good settings");
    wait_for_fault(&master, "old settings", "does not answer");
    assert_eq!(count(&master, &minion), "1");
    mount.recover();
    wait_until_well(&master);
}

#[test]
fn a_crash_loop_does_not_push_its_first_cause_out_of_either_daemons_log() {
    let (mut master, small) = (Master::started(""), "log_size: 16KiB");
    let taken = format!("{small}\nret_port: {}", master.port);
    let (looping, mut minion) = (Master::new(small), master.minion("till", small));
    minion.stop();
    // The first cause of each is a setting that it warns of, and the loop is a start that fails.
    looping.configure(&format!("{taken}\nfirst_cause: 1"));
    minion.configure(&format!("{small}\nfirst_cause: 1"));
    let key = minion.state_dir().join("key");
    fs::remove_file(&key).and_then(|()| fs::create_dir(&key)).unwrap();
    fs::remove_file(minion.state_dir().join("key.copy")).unwrap();
    for (daemon, settings) in [(&*looping, &taken[..]), (&*minion, small)] {
        for _ in 0..220 {
            let run = Process::run(&mut capped(&daemon.own_command()));
            assert!(!run.status.success() && run.stderr.contains("ERROR"), "{run:?}");
            daemon.configure(&format!("{settings}\n{}: 1", "long_".repeat(20)));
        }
        let log = daemon.log();
        assert!(log.contains("first_cause") && log.contains("starts again and again"), "{log}");
        assert!(log.lines().count() < 40, "{log}");
    }
    master.stop();
}
