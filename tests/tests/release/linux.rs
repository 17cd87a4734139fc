use std::{fs, process::Command};

use skosh_tests::{
    fleet::{Master, Minion, program},
    process::{Process, pss, wait_for},
    release::{publish, restamp, update, version},
};

use crate::{Unpacked, answers_and_reconnects, ok, under};

pub const X86_64: &str = "x86_64-unknown-linux-musl";

#[test]
fn the_static_build_answers_and_reconnects() {
    answers_and_reconnects(X86_64, "");
}

#[test]
fn the_static_build_writes_a_code_page_and_then_idles_in_2_mib() {
    let (unpacked, master) = (Unpacked::new("minion", X86_64), Master::started(""));
    let mut minion = Minion::new("m", &master.address(), "");
    let mut command = under("", &unpacked.dir.join("skosh-minion"), minion.dir());
    minion.spawn(&mut command);
    master.accept("m");
    let file = minion.path("greeting");
    let state = "{file.managed: [contents: 5 €, encoding: cp1252]}";
    master.write("srv/salt/a.sls", &format!("{}: {state}", file.display()));
    assert!(master.skosh(&["m", "state.apply", "a"]).status.success());
    assert_eq!(fs::read(file).unwrap(), b"5 \x80\n");
    let pid = minion.running().id();
    let stays_small = |_| {
        std::thread::sleep(std::time::Duration::from_millis(500));
        pss(pid).unwrap() <= 2.0
    };
    wait_for("the minion to idle in 2 MiB", || (0..10).all(stays_small));
}

#[test]
fn the_mipsel_build_answers_and_reconnects_under_qemu() {
    answers_and_reconnects("mipsel-unknown-linux-musl", "qemu-mipsel -cpu 24Kc");
}

#[test]
fn the_mipsel_build_manages_a_file() {
    let unpacked = Unpacked::new("minion", "mipsel-unknown-linux-musl");
    let master = Master::started("");
    let mut minion = Minion::new("m", &master.address(), "");
    let program = unpacked.dir.join("skosh-minion");
    let mut command = under("qemu-mipsel -cpu 24Kc", &program, minion.dir());
    minion.spawn(&mut command);
    master.accept("m");
    let file = minion.path("greeting");
    fs::write(&file, "old").unwrap();
    master
        .write("srv/salt/a.sls", &format!("{}: {{file.managed: [contents: new]}}", file.display()));
    ok(master.skosh(&["m", "state.apply", "a"]));
    assert_eq!(fs::read(file).unwrap(), b"new\n");
}

#[test]
fn a_minion_from_cargo_updates_to_the_released_archive_and_on_from_there() {
    let dist = format!("update_dir: {}\n", crate::given("SKOSH_TEST_DIST").display());
    let mut master = Master::started(&dist);
    let minion = master.minion("m", "");
    let wanted = format!("version={}", env!("CARGO_PKG_VERSION"));
    assert_eq!(update(&master, "m", &[&wanted, "force=True"])["result"], true);
    let released = fs::read(Unpacked::new("minion", X86_64).dir.join("skosh-minion")).unwrap();
    assert!(fs::read(minion.state_dir().join("update/a/skosh-minion")).unwrap() == released);

    master.configure("");
    master.reload();
    master.wait_for_log("reloaded the settings");
    publish(&master, &restamp(&released, '9'));
    assert_eq!(update(&master, "m", &[])["new"], version('9'));
}

#[test]
fn systemd_finds_no_fault_in_either_unit() {
    let image = tempfile::tempdir().unwrap();
    let mut install = Command::new(program("skosh-minion"));
    install.args(["service", "install", "--master", "::1", "--init", "systemd", "--root"]);
    ok(Process::run(install.arg(image.path()).args(["-c", "/etc/100% \"sko$h\""])));
    let units = image.path().join("etc/systemd/system");
    let master = include_str!("../../../agent/master/skosh-master.service");
    let minion = fs::read_to_string(units.join("skosh-minion.service")).unwrap();
    let verify = |text: &str| {
        // The programs must exist, and here they are where the tests built them.
        let (unit, built) = (units.join("checked.service"), program(""));
        fs::write(&unit, text.replace("/usr/local/bin/", built.to_str().unwrap())).unwrap();
        Process::run(
            Command::new("systemd-analyze").args(["verify", "--recursive-errors=no"]).arg(unit),
        )
    };
    for unit in [master, &minion] {
        ok(verify(unit));
        assert!(!verify(&unit.replace("Restart=", "Restrat=")).status.success());
    }
}
