//! A minion on a machine that is broken: its random generator, resolver, programs or disk.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;
use skosh_tests::{
    faults::{Faults, start_on_private_disk},
    fleet::{Master, Minion},
    process::{Process, wait_for},
};

#[test]
fn a_broken_random_generator_is_retried_slowly_logged_once_and_outlived() {
    let (master, faults) = (Master::started("auto_accept: true"), Faults::build());
    let mut minion = Minion::new("till", &master.address(), "log_size: 16KiB");
    faults.break_entropy(true);
    faults.start(&mut minion);
    minion.wait_for_status("cause: no entropy");
    let log = wait_for("the failure to repeat", || {
        Some(minion.log()).filter(|log| log.contains(" times"))
    });
    assert!(log.contains("no entropy (") && log.lines().count() < 8, "{log}");
    assert_eq!(fs::metadata(minion.log_file()).unwrap().len(), 16 << 10);
    let doctor = Process::run(faults.command(&minion).arg("doctor")).stdout;
    assert!(doctor.contains("The first fault is in the entropy: no entropy"), "{doctor}");

    faults.break_entropy(false);
    assert_eq!(master.wait_for_row("till", "state", "up")["note"], "Was away: no entropy.");
    // A connection that is up needs no more entropy, nor does a command.
    faults.break_entropy(true);
    assert_eq!(master.job(&["till", "cmd.run", "echo alive"]), json!({"till": "alive"}));
}

#[test]
fn it_connects_and_answers_with_no_programs_or_with_ones_that_fail_or_hang() {
    let master = Master::started("auto_accept: true");
    for (id, script) in
        [("none", None), ("failing", Some("exit 1")), ("hanging", Some("exec /bin/sleep 600"))]
    {
        let mut minion = Minion::new(id, &master.address(), "");
        let (bin, trace) = (minion.path("bin"), minion.path("ran"));
        fs::create_dir(&bin).unwrap();
        for name in script.iter().flat_map(|_| {
            "git sh uname hostname lsb_release dpkg rpm ip ifconfig getent id ps systemctl"
                .split(' ')
        }) {
            fs::write(
                bin.join(name),
                format!("#!/bin/sh\n: > {}\n{}\n", trace.display(), script.unwrap()),
            )
            .unwrap();
            fs::set_permissions(bin.join(name), fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut command = minion.own_command();
        minion
            .spawn(command.env_clear().env("PATH", script.map_or("".as_ref(), |_| bin.as_path())));
        master.wait_for_minion(id);
        assert_eq!(master.job(&[id, "grains.get", "kernel"])[id], "Linux");
        assert_eq!(master.job(&[id, "cmd.run", "echo built in"])[id], "built in");
        assert!(!trace.exists(), "the minion ran a program of its own accord");
    }
}

#[test]
fn a_name_is_followed_through_absence_a_move_and_either_family() {
    let (mut master, faults) = (Master::started("auto_accept: true"), Faults::build());
    let mut minion = Minion::new("till", &format!("master.invalid:{}", master.port), "");
    faults.start(&mut minion);
    minion.wait_for_status("cause: name not found");
    let doctor = Process::run(faults.command(&minion).arg("doctor")).stdout;
    assert!(doctor.contains("The first fault is in the name: master.invalid"), "{doctor}");

    for (interface, addresses) in
        [("127.0.0.1", "::1 127.0.0.1"), ("::1", "127.0.0.1 ::1"), ("127.0.0.2", "127.0.0.2")]
    {
        master.stop();
        master.configure(&format!("auto_accept: true\ninterface: '{interface}'"));
        faults.resolve_to(addresses);
        master.start();
        master.wait_for_minion("till");
        let doctor = Process::run(faults.command(&minion).arg("doctor"));
        assert!(
            doctor.status.success() && doctor.stdout.ends_with("No fault found.\n"),
            "{doctor:?}"
        );
    }
}

#[test]
fn a_hung_resolver_delays_no_other_master_is_named_in_the_grains_and_does_not_block_a_stop() {
    let (master, faults) = (Master::started("auto_accept: true"), Faults::build());
    faults.resolve_to("hang");
    let mut minion = Minion::new("till", &format!("[master.invalid, '{}']", master.address()), "");
    faults.start(&mut minion);
    master.wait_for_minion("till");
    wait_for("the grain to be named", || {
        master.job(&["till", "grains.get", "skosh_errors"])["till"].get("fqdn").is_some()
    });
    minion.stop();
    master.wait_for_row("till", "cause", "stopped cleanly");
}

#[test]
fn on_a_full_disk_it_starts_answers_runs_the_command_that_frees_it_and_recovers() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "");
    if !start_on_private_disk(
        &mut minion,
        "mkdir var; mount -t tmpfs -o size=8m tmpfs var; cat /dev/zero > var/filler || true",
    ) {
        return;
    }
    master.wait_for_row("till", "cause", "disk degraded");
    assert!(master.job(&["till", "log.tail"]).to_string().contains("No space left on device"));
    let freed =
        master.skosh(&["till", "cmd.run", &format!("rm {}", minion.path("var/filler").display())]);
    assert!(freed.status.success(), "{freed:?}");
    wait_for("the minion to be well", || master.ask(&["manage.why"])[0]["cause"].is_null());
    assert_eq!(
        master.job(&["till", "cmd.run", &format!("ls {}", minion.state_dir().display())])["till"],
        "key\nkey.copy\nlast-good\nledger\nstatus"
    );
}

#[test]
fn on_a_read_only_disk_it_is_still_itself_and_runs_jobs() {
    let master = Master::started("");
    let mut minion = master.minion("till", "");
    minion.stop();
    if !start_on_private_disk(&mut minion, "mount --bind var var; mount -o remount,bind,ro var") {
        return;
    }
    assert_eq!(master.wait_for_row("till", "cause", "disk degraded")["state"], "up");
    let status = format!(
        "{} -c {} status",
        minion.own_command().get_program().display(),
        minion.dir().display()
    );
    assert!(
        master.job(&["till", "cmd.run", &status])["till"]
            .as_str()
            .unwrap()
            .contains("cannot update its status: disk degraded")
    );
    assert_eq!(master.job(&["till", "cmd.run", "echo alive"]), json!({"till": "alive"}));
}

#[test]
fn a_slow_program_in_grains_d_delays_a_state_run_but_no_ping() {
    let master = Master::started("auto_accept: true");
    master.write("srv/salt/top.sls", "base: {'G@role:till': [till]}");
    master.write("srv/salt/till.sls", "lane {{ grains.lane }}: test.nop");
    let mut minion = Minion::started("till", &master.address(), "grains: {lane: 7}");
    // A master sends no job before it has had a minion's first grains.
    master.wait_for_minion("till");
    master.job(&["till", "test.ping"]);
    minion.stop();
    master.wait_for_row("till", "state", "down");
    let gate = minion.path("gate");
    let wait = format!("until [ -e {} ]; do sleep 0.05; done", gate.display());
    let grains = r#"echo '{"role": "till", "lane": 1}'"#;
    for (name, script) in [("role", format!("{wait}\n{grains}")), ("broken", "exit 3".into())] {
        let path = format!("grains.d/{name}");
        minion.write(&path, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(minion.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    }
    minion.start();
    master.wait_for_minion("till");
    assert_eq!(master.job(&["till", "test.ping"]), json!({"till": true}));

    let jid = master.start_job(&["till", "state.apply"]);
    fs::write(gate, "").unwrap();
    let outcome = master.outcome(&jid, "till").to_string();
    assert!(outcome.contains("test_|-lane 7_|-"), "{outcome}");
    let errors = master.job(&["-G", "role:till", "grains.get", "skosh_errors"]);
    assert_eq!(errors, json!({"till": {"grains.d": "broken failed with code 3: ''"}}));
}
