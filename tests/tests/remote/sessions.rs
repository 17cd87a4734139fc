//! `skosh-remote`.

use std::{
    fs::File,
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
    time::Duration,
};

use skosh_tests::{
    fleet::Master,
    process::{Finished, Process, Signal, wait_for},
    remote::{Forward, Shell, check_forward, check_shell, is_running, last_session},
    transfer::{noise, peak_memory},
};

use crate::fleet;

fn remote(master: &Master, words: &[&str]) -> Finished {
    Process::run(master.command("skosh-remote").args(words))
}

#[track_caller]
fn assert_refused(master: &Master, words: &[&str], why: &str) {
    let done = remote(master, words);
    assert!(done.status.code() == Some(255) && done.stderr.contains(why), "{done:?}");
}

#[test]
fn a_shell_has_a_real_terminal() {
    let (master, relay, _minion) = fleet("");
    check_shell(&master, &relay, "till");
}

#[test]
fn a_port_is_forwarded() {
    let (master, relay, _minion) = fleet("");
    check_forward(&master, &relay, "till");
}

#[test]
fn a_shell_leaves_no_process_whoever_goes_away() {
    let (mut master, _relay, mut minion) = fleet("");
    for leaver in
        ["a killed operator", "an operator", "the escape", "a kill", "the master", "the minion"]
    {
        let mut shell = Shell::open(&master, "till");
        let started = ["", "setsid"].map(|wrapper| shell.start_stubborn(wrapper, master.dir()));
        match leaver {
            "a killed operator" => shell.command.signal(Signal::KILL),
            "an operator" => shell.command.signal(Signal::TERM),
            "the escape" => shell.terminal.press("\r~."),
            "a kill" => drop(master.job(&["till", "saltutil.kill_all_jobs"])),
            "the master" => master.kill(),
            _ => minion.stop(),
        }
        wait_for(&format!("no process after {leaver}"), || !started.into_iter().any(is_running));
        assert!(!shell.command.wait().success());
        assert_eq!(shell.terminal.is_cooked(), leaver != "a killed operator", "{leaver}");
        if leaver == "the master" {
            master.start();
            master.wait_for_minion("till");
        }
    }
}

#[test]
fn a_script_can_be_piped_to_a_shell() {
    let (master, _relay, _minion) = fleet("");
    master.write("script", "test -t 0 || echo piped\nhead -c 3000000 /dev/zero\nexit 4\n");
    let mut command = master.command("skosh-remote");
    command.args(["shell", "till"]).stdin(File::open(master.path("script")).unwrap());
    command.stdout(File::create(master.path("out")).unwrap());
    assert_eq!(Process::start_with_input(&mut command, "".as_ref()).wait().code(), Some(4));
    // A profile may print something first.
    assert!(
        std::fs::read(master.path("out"))
            .unwrap()
            .ends_with(&[&b"piped\n"[..], &[0; 3_000_000]].concat())
    );
    assert!(remote(&master, &["shell", "till"]).status.success(), "the input's end ends the shell");
}

#[test]
fn sessions_are_bounded_and_obey_the_settings_and_a_blackout() {
    let (master, _relay, mut minion) = fleet("process_count_max: 1");
    let (shell, forward) = (["shell", "till"], ["forward", "till", "0:127.0.0.1:1"]);
    for id in ["til*", "till,till", "till,other", ""] {
        assert_refused(&master, &["shell", id], &format!("no accepted minion has the id '{id}'"));
    }
    assert!(
        master.job(&["till", "remote.shell"])["till"]
            .to_string()
            .contains("only for `skosh-remote`")
    );

    // A minion that is busy still gives sessions, and they take no job's place.
    let busy = master.start_job(&["till", "test.sleep", "900"]);
    let open = [(); 4].map(|()| Forward::open(&master, "till", 1));
    assert_refused(&master, &shell, "has 4 shells and forwarded ports open already");
    master.job(&["till", "saltutil.kill_job", &busy]);
    assert_eq!(master.job(&["till", "cmd.run", "echo free"])["till"], "free");
    drop(open);
    assert_eq!(last_session(&master, "till", "remote.forward").1["ended"], "The operator left");

    for (settings, words, why) in [
        ("disable_modules: [cmd]", &shell[..], "forbid `cmd`"),
        ("whitelist_modules: [remote, test]", &shell, "forbid `cmd`"),
        ("disable_modules: [remote]", &forward, "its settings forbid it"),
        ("grains: {minion_blackout: true}", &shell, "blackout"),
        ("grains: {minion_blackout: true}", &forward, "blackout"),
    ] {
        minion.stop();
        minion.configure(settings);
        minion.start();
        assert_refused(&master, words, why);
    }
    minion.stop();
    assert_refused(&master, &["-t", "0.1", "shell", "till"], "Minion did not return");
}

#[test]
fn a_connection_that_is_never_read_holds_up_no_other_and_takes_little_memory() {
    let (mut master, _relay, mut minion) = fleet("");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let forward = Forward::open(&master, "till", server.local_addr().unwrap().port());
    let pids = [master.running().id(), minion.running().id(), forward.command.id()];
    let before = pids.map(peak_memory);
    let connect =
        || (TcpStream::connect(("127.0.0.1", forward.port)).unwrap(), server.accept().unwrap().0);

    let (near, far) = connect();
    for mut end in [&near, &far] {
        end.set_write_timeout(Some(Duration::from_secs(1))).unwrap();
        assert!((0..256).any(|_| end.write_all(&[0; 1 << 20]).is_err()), "nothing held it back");
    }
    // Each direction ends by itself.
    let ((mut client, mut echo), sent) = (connect(), noise(8 << 20));
    let echo = thread::spawn(move || {
        let mut all = Vec::new();
        echo.read_to_end(&mut all).and_then(|_| echo.write_all(&all))
    });
    let mut back = Vec::new();
    client.write_all(&sent).and_then(|()| client.shutdown(Shutdown::Write)).unwrap();
    client.read_to_end(&mut back).and(echo.join().unwrap()).unwrap();
    assert!(back == sent && master.job(&["till", "test.ping"])["till"] == true);
    let growth = [0, 1, 2].map(|at| peak_memory(pids[at]).saturating_sub(before[at]));
    assert!(growth.iter().all(|&kib| kib < 16 << 10), "the peaks rose by {growth:?} KiB");
}
