//! `skosh-minion service` on images, and the minion's side of a service manager.

use std::{
    fs,
    os::unix::{fs::PermissionsExt, net::UnixDatagram, process::CommandExt},
    path::Path,
    process::Command,
};

use skosh_tests::{
    fleet::{Master, Minion, program},
    process::{Finished, PATIENCE, Process, wait_for},
};
use tempfile::TempDir;

/// An image that has only this file.
fn image(sign: &str) -> TempDir {
    let image = tempfile::tempdir().unwrap();
    let sign = image.path().join(sign);
    fs::create_dir_all(sign.parent().unwrap()).unwrap();
    fs::write(sign, "").unwrap();
    image
}

fn service(root: &Path, words: &[&str]) -> Finished {
    let mut command = Command::new(program("skosh-minion"));
    Process::run(command.arg("service").args(words).arg("--root").arg(root))
}

#[track_caller]
fn ok(done: Finished) -> String {
    assert!(done.status.success(), "{done:?}");
    done.stdout
}

/// Every file and link below `root`.
fn files(root: &Path) -> Vec<String> {
    let found = Process::run(Command::new("find").args([".", "!", "-type", "d"]).current_dir(root));
    let mut files: Vec<_> = found.stdout.lines().map(|line| line[2..].to_owned()).collect();
    files.sort();
    files
}

#[test]
fn each_kind_of_image_gets_a_service_and_no_key_and_loses_it_again() {
    for (sign, wanted) in [
        ("lib/systemd/systemd", "etc/systemd/system/multi-user.target.wants/skosh-minion.service"),
        ("etc/openwrt_release", "etc/rc.d/S95skosh-minion"),
        ("etc/init.d/rcS", "etc/init.d/S95skosh-minion"),
        ("Library/LaunchDaemons/other.plist", "Library/LaunchDaemons/skosh-minion.plist"),
    ] {
        let image = image(sign);
        let root = image.path();
        ok(service(root, &["install", "--master", "[::1]:4600", "--id", "0777"]));
        let installed = files(root);
        assert!(installed.iter().any(|file| file == wanted), "{installed:?}");
        assert!(!installed.iter().any(|file| file.contains("key")), "{installed:?}");
        let mut call =
            Command::new(root.join(installed.iter().find(|it| it.contains("bin/")).unwrap()));
        call.arg("-c").arg(root.join("etc/skosh")).args(["call", "--out=txt", "grains.get", "id"]);
        assert_eq!(ok(Process::run(&mut call)).trim(), "local: 0777");

        let is_openwrt = sign.contains("openwrt");
        let key = if is_openwrt { "etc/skosh/state/key" } else { "var/lib/skosh/minion/key" };
        fs::write(root.join(key), "").unwrap();
        if is_openwrt {
            let kept = fs::read_to_string(root.join("lib/upgrade/keep.d/skosh-minion")).unwrap();
            for file in files(root).iter().filter(|file| *file != sign) {
                assert!(
                    kept.lines().any(|line| file.starts_with(&line[1..])),
                    "{file} is not kept"
                );
            }
        }
        assert!(ok(service(root, &["install"])).contains("would be clones"));

        ok(service(root, &["uninstall"]));
        let mut left = [sign, "etc/skosh/minion", key];
        left.sort();
        assert_eq!(files(root), left);
        ok(service(root, &["uninstall", "--purge"]));
        assert_eq!(files(root), [sign]);
    }
}

#[test]
fn settings_that_exist_are_kept_to_the_byte() {
    let image = image("lib/systemd/systemd");
    let (root, saved) = (image.path(), "\u{feff}# Mine\r\nmaster: 127.0.0.1\r\n");
    fs::create_dir_all(root.join("etc/skosh")).unwrap();
    fs::write(root.join("etc/skosh/minion"), saved).unwrap();
    let said = ok(service(root, &["install", "--master", "127.0.0.2", "--id", "till"]));
    assert!(said.contains("Kept the `master`"), "{said}");
    assert_eq!(fs::read_to_string(root.join("etc/skosh/minion")).unwrap(), saved);
    assert_eq!(fs::read_to_string(root.join("etc/skosh/minion.d/id.conf")).unwrap(), "id: till\n");
}

#[test]
fn a_refused_install_says_what_to_do_and_changes_nothing() {
    let image = image("lib/systemd/systemd");
    let root = image.path();
    for (words, remedy) in [
        (&["install"][..], "add --master"),
        (&["install", "--master", "a:b:c"], "address"),
        (&["install", "--master", "::1", "--id", "a/b"], "choose another"),
        (&["install", "--master", "::1", "--master-finger", "12:34"], "hex pairs"),
        (&["install", "--master", "::1", "--init", "upstart"], "add --init systemd"),
        (&["install", "--master", "::1", "--program", "/no/such"], "cannot read /no/such"),
        (&["start"], "nothing runs in an image"),
    ] {
        let done = service(root, words);
        assert!(!done.status.success() && done.stderr.contains(remedy), "{done:?}");
        assert_eq!(files(root), ["lib/systemd/systemd"]);
    }

    // Without rights. Root becomes nobody, who needs a copy of the program within reach.
    let copy = root.join("skosh-minion");
    ok(Process::run(Command::new("cp").arg(program("skosh-minion")).arg(&copy)));
    fs::set_permissions(root, fs::Permissions::from_mode(0o555)).unwrap();
    let mut install = Command::new(copy);
    install.args(["service", "install", "--master", "::1", "--root"]).arg(root);
    if rustix::process::geteuid().is_root() {
        install.uid(65_534).gid(65_534);
    }
    let done = Process::run(&mut install);
    fs::set_permissions(root, fs::Permissions::from_mode(0o755)).unwrap();
    assert!(done.stderr.contains("run this as root"), "{done:?}");

    ok(service(root, &["install", "--master", "::1"]));
    let (master, state) = (Master::started(""), root.join("var/lib/skosh/minion"));
    let _minion = master.minion("m", &format!("state_dir: {}\n", state.display()));
    assert!(service(root, &["install"]).stderr.contains("stop it first"));
}

#[test]
fn systemd_hears_of_readiness_and_life_also_after_a_restart() {
    let master = Master::started("");
    let mut minion = Minion::new("m", &master.address(), "");
    let (path, mut command) = (minion.path("notify"), minion.own_command());
    let socket = UnixDatagram::bind(&path).unwrap();
    minion.spawn(command.env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "300000"));
    let hear_twice = |socket: &UnixDatagram| {
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        for _ in 0..2 {
            let mut message = [0; 64];
            let len = socket.recv(&mut message).unwrap();
            assert_eq!(&message[..len], b"READY=1\nWATCHDOG=1\n");
        }
    };
    hear_twice(&socket);
    master.accept("m");
    assert_eq!(master.job(&["m", "cmd.run", "echo \"<$NOTIFY_SOCKET>\""])["m"], "<>");
    assert_eq!(master.job(&["m", "agent.restart"])["m"]["result"], true);
    fs::remove_file(&path).unwrap();
    hear_twice(&UnixDatagram::bind(&path).unwrap());
}

#[cfg(target_os = "linux")]
#[test]
fn the_sysv_script_starts_revives_and_stops_the_minion() {
    let (image, master) = (image("etc/init.d/rcS"), Master::started(""));
    let (root, minion) = (image.path(), Minion::new("m", &master.address(), ""));
    let dir = minion.path("it's a $folder");
    fs::create_dir(&dir).unwrap();
    fs::copy(minion.path("minion"), dir.join("minion")).unwrap();
    ok(service(root, &["install", "--master", "::1", "-c", dir.to_str().unwrap()]));
    // The image's paths, as they are from here. Without setsid, all ends with the test's own group.
    let script = root.join("etc/init.d/skosh-minion");
    let text = fs::read_to_string(&script).unwrap().replace("$(command -v setsid)", "");
    let text = text.replace("/usr/local", &format!("{}/usr/local", root.display()));
    fs::write(&script, text.replace("/var/run", root.to_str().unwrap())).unwrap();
    let run = |action: &str| Process::run(Command::new(&script).arg(action));

    let mut start = Process::spawn(Command::new(&script).arg("start"), &minion.path("output"));
    assert!(start.wait().success());
    master.accept("m");
    assert_eq!(ok(run("status")), "running\n");
    master.start_job(&["m", "cmd.run", "kill -9 $PPID"]);
    wait_for("a second start", || minion.log().contains("the last run ended"));
    master.wait_for_minion("m");
    ok(run("stop"));
    assert_eq!(run("status").status.code(), Some(3));
    master.wait_for_row("m", "cause", "stopped cleanly");
}
