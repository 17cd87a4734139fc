//! Jobs that hang, and what a job leaves behind when its minion stops.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::Command,
    time::{Duration, SystemTime},
};

use serde_json::Value;
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, capped, wait_for},
};

use crate::minion_disk::start_with_mount;

pub(crate) fn pair() -> (Master, Minion) {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "");
    minion.spawn_capped();
    master.wait_for_minion("till");
    (master, minion)
}

/// Runs one state, and gives the job's return.
pub(crate) fn single(master: &Master, words: &[&str]) -> Value {
    master.job(&[&["till", "state.single"], words].concat())["till"].take()
}

pub(crate) fn result(returned: &Value) -> &Value {
    let results = returned.as_object().unwrap_or_else(|| panic!("{returned}"));
    results.values().next().unwrap()
}

fn name(path: &Path) -> String {
    format!("name={}", path.display())
}

/// A line for the shell that ends when the file is made, or when the test's folder is gone.
fn until_exists(path: &Path) -> String {
    let (file, folder) = (path.display(), path.parent().unwrap().display());
    format!("until [ -e {file} ] || [ ! -e {folder} ]; do sleep 0.1; done")
}

/// How many threads of the minion wait in the kernel for a FUSE mount.
fn stuck_threads(minion: &mut Minion) -> usize {
    let tasks = fs::read_dir(format!("/proc/{}/task", minion.running().id())).unwrap();
    let waits = tasks.flatten().filter_map(|it| fs::read_to_string(it.path().join("wchan")).ok());
    waits.filter(|place| place.contains("request_wait") || place.contains("fuse")).count()
}

fn scratch_in(folder: &Path) -> usize {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name());
    names.filter(|name| name.to_string_lossy().starts_with(".skosh-")).count()
}

#[test]
fn a_run_that_is_stuck_on_a_dead_mount_is_abandoned_and_does_nothing_when_it_wakes() {
    let master = Master::started("auto_accept: true");
    let (mut minion, mut mount) = start_with_mount(&master, "share");
    master.wait_for_minion("till");
    let (file, later) = (minion.path("share/file"), minion.path("later"));
    let sls = format!("{}: file.managed\n{}: file.managed", file.display(), later.display());
    master.write("srv/salt/stuck.sls", &sls);
    mount.die();
    let jid = master.start_job(&["till", "state.apply", "stuck"]);
    wait_for("the run to be stuck", || stuck_threads(&mut minion) == 1);
    master.job(&["till", "saltutil.kill_job", &jid]);
    assert!(master.outcome(&jid, "till").to_string().contains("abandoned"));

    let timed = single(&master, &["file.managed", &name(&file), "timeout=1"]).to_string();
    assert!(timed.contains("timeout ran out") && timed.contains("abandoned"), "{timed}");
    assert_eq!(result(&single(&master, &["test.nop", "name=next"]))["result"], true);

    mount.recover();
    wait_for("the threads to wake", || stuck_threads(&mut minion) == 0);
    assert_eq!(result(&single(&master, &["test.nop", "name=last"]))["result"], true);
    assert!(!file.exists() && !later.exists() && scratch_in(&minion.path("share")) == 0);
}

#[test]
fn a_run_that_waits_at_a_fifo_gives_up_its_lock_and_its_slot() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "process_count_max: 1");
    minion.spawn_capped();
    master.wait_for_minion("till");
    let (fifo, begun) = (minion.path("fifo"), minion.path("begun"));
    assert!(Process::run(Command::new("mkfifo").arg(&fifo)).status.success());
    let refused = single(&master, &["file.append", &name(&fifo), "text=x"]).to_string();
    assert!(refused.contains("not a regular file"), "{refused}");

    let (fifo_name, begun_name) = (fifo.display(), begun.display());
    let write = format!("write: {{module.run: [file.write: [{fifo_name}, late]]}}");
    master.write("srv/salt/pipe.sls", &format!("{begun_name}: file.managed\n{write}"));
    let jid = master.start_job(&["till", "state.apply", "pipe"]);
    let waits_for_reader = |minion: &mut Minion| {
        let pattern =
            format!("grep -lE 'partner|fifo|pipe' /proc/{}/task/*/wchan", minion.running().id());
        Process::run(Command::new("sh").args(["-c", &pattern])).status.success()
    };
    wait_for("the run to open the pipe", || begun.exists() && waits_for_reader(&mut minion));
    master.job(&["till", "saltutil.kill_job", &jid]);
    master.outcome(&jid, "till");
    assert_eq!(result(&single(&master, &["test.nop", "name=next"]))["result"], true);
    assert_eq!(fs::read_to_string(fifo).unwrap(), "");
}

#[test]
fn a_package_state_ends_at_its_timeout_though_apt_hangs() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "");
    let hang = format!("echo $$ > {}; exec sleep 600", minion.path("pid").display());
    for (tool, body) in [("apt-get", &hang[..]), ("apt-cache", ""), ("dpkg-query", "")] {
        minion.write(&format!("bin/{tool}"), &format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(minion.path("bin").join(tool), fs::Permissions::from_mode(0o755))
            .unwrap();
    }
    let path = format!("{}:/usr/bin:/bin", minion.path("bin").display());
    let mut command = capped(minion.own_command().env("PATH", path));
    minion.spawn(&mut command);
    master.wait_for_minion("till");
    master
        .write("srv/salt/app.sls", "absent-package: {pkg.installed: [timeout: 2]}\nnext: test.nop");
    let run = master.skosh(&["till", "state.apply", "app"]).stdout;
    assert!(run.contains("timeout ran out") && run.contains("Succeeded: 1"), "{run}");
    let pid = fs::read_to_string(minion.path("pid")).unwrap();
    assert!(!Path::new("/proc").join(pid.trim()).exists());
}

#[test]
fn a_service_that_writes_to_its_pipe_outlives_a_restart_and_a_stop() {
    let (master, mut minion) = pair();
    let (beats, end) = (minion.path("beats"), minion.path("end"));
    let each = format!("head -c 100000 /dev/zero && echo >> {} || exit", beats.display());
    let service = until_exists(&end).replace("do ", &format!("do {each}; "));
    master.job(&["till", "cmd.run", &format!("({service}) > /dev/stdout &")]);
    let lives_on = || {
        let count = || fs::metadata(&beats).map_or(0, |it| it.len());
        let before = count();
        wait_for("the service to write again", || count() > before + 2);
    };
    assert_eq!(master.job(&["till", "agent.restart"])["till"]["comment"], "Restarted.");
    lives_on();
    minion.stop();
    lives_on();
    fs::write(end, "").unwrap();
}

#[test]
fn the_command_of_a_run_that_a_stop_interrupted_does_not_overlap_the_next_run() {
    let (master, mut minion) = pair();
    let [begun, go, order] = ["begun", "go", "order"].map(|name| minion.path(name));
    let say = |word| format!("echo {word} >> {}", order.display());
    let first = format!("name=touch {}; {}; {}", begun.display(), until_exists(&go), say("first"));
    let jid = master.start_job(&["till", "state.single", "cmd.run", &first]);
    wait_for("the command to begin", || begun.exists());
    minion.stop();
    minion.spawn_capped();
    master.wait_for_minion("till");

    let second = format!("name={}", say("second"));
    let refusal = single(&master, &["cmd.run", &second]).to_string();
    assert!(refusal.contains(&jid) && refusal.contains("still running as PID"), "{refusal}");
    let queued = master.start_job(&["till", "state.single", "cmd.run", &second, "queue=True"]);
    minion.wait_for_log(&format!("job {queued} (state.single) begins"));
    fs::write(go, "").unwrap();
    master.outcome(&queued, "till");
    assert_eq!(fs::read_to_string(order).unwrap(), "first\nsecond\n");
}

#[test]
fn crashes_during_jobs_do_not_pile_up_scratch_files() {
    let master = Master::started("auto_accept: true");
    let mut minion = Minion::new("till", &master.address(), "");
    let [temporary, out] = ["tmp", "out"].map(|name| minion.path(name));
    let stranger = ".skosh-00000000111111110123456789abcdef";
    minion.write(&format!("tmp/{stranger}"), "another minion's");
    let mut command = capped(minion.own_command().env("TMPDIR", &temporary));
    let (begun, tar) = (minion.path("begun"), master.path("srv/salt/big.tar"));
    let script =
        format!("#!/bin/sh\ntouch {}\n{}", begun.display(), until_exists(&minion.path("no")));
    master.write("srv/salt/wait.sh", &script);
    fs::File::create(master.path("zeros")).unwrap().set_len(8 << 20).unwrap();
    let mut pack = Command::new("tar");
    assert!(
        Process::run(pack.arg("-cf").arg(tar).arg("zeros").current_dir(master.dir()))
            .status
            .success()
    );
    fs::create_dir(&out).unwrap();
    let extract = [
        "archive.extracted",
        &name(&out),
        "source=salt://big.tar",
        "enforce_toplevel=False",
        "overwrite=True",
    ];

    for _ in 0..3 {
        minion.spawn(&mut command);
        master.wait_for_minion("till");
        master.start_job(&["till", "cmd.script", "salt://wait.sh"]);
        wait_for("the script to begin", || fs::remove_file(&begun).is_ok());
        let jid = master.start_job(&[&["till", "state.single"], &extract[..]].concat());
        let has_ended = || master.ask(&["jobs.lookup_jid", &jid]).get("till").is_some();
        wait_for("the archive to be under way", || scratch_in(&out) > 0 || has_ended());
        minion.kill();
        assert!(scratch_in(&temporary) <= 3 && scratch_in(&out) <= 2);
        master.wait_for_row("till", "state", "down");
    }
    let long_ago = SystemTime::now() - Duration::from_secs(3700);
    for left in fs::read_dir(&temporary).unwrap() {
        fs::File::open(left.unwrap().path()).unwrap().set_modified(long_ago).unwrap();
    }
    minion.spawn(&mut command);
    master.wait_for_minion("till");
    assert_eq!(result(&single(&master, &extract))["result"], true);
    wait_for("the sweep", || scratch_in(&temporary) == 1);
    assert!(temporary.join(stranger).exists() && scratch_in(&out) == 0);
}
