//! A master at the bounds of its port, its queue and a minion's grains.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;
use skosh_master::hub::{MAX_OPEN_RUNS, MAX_STRANGERS_BY_ADDRESS};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{PATIENCE, capped, wait_for, wrapped},
};

#[test]
fn idle_sockets_give_way_to_a_minion_when_descriptors_run_out() {
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).unwrap();
    let mut master = Master::new("");
    let mut command = wrapped(&["prlimit", "--nofile=1024"], &capped(&master.own_command()));
    master.spawn(&mut command);
    master.wait_until_ready();
    let idle: Vec<_> = (0..1500).map(|_| TcpStream::connect(master.address()).unwrap()).collect();

    let minion = master.minion("till", "");
    // Had it waited for the idle ones to time out, its first attempt would have, and they all.
    assert!(!minion.log().contains("timed out"), "{}", minion.log());
    let last = idle.last().unwrap();
    last.set_nonblocking(true).unwrap();
    assert!(last.peek(&mut [0]).is_err(), "it is still open");
    master.wait_for_log("raise the limit on open files");
}

#[test]
fn a_flood_of_handshakes_is_limited_and_a_known_minion_at_its_address_gets_through() {
    let mut master = Master::new("");
    master.start_capped();
    let mut minion = master.minion("till", "");
    // A master answers a later version's preamble with its own, unless it has turned it away.
    let is_answered = || {
        let mut stream = TcpStream::connect(master.address()).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(b"SKSH\x09").and_then(|()| stream.read_exact(&mut [0; 5])).is_ok()
    };
    let answered = (0..3 * MAX_STRANGERS_BY_ADDRESS).take_while(|_| is_answered()).count() as u64;
    assert!((MAX_STRANGERS_BY_ADDRESS..3 * MAX_STRANGERS_BY_ADDRESS).contains(&answered));
    master.wait_for_log("turns 127.0.0.1 away for now");

    minion.stop();
    wait_for("the address to be let through", || (0..200).all(|_| is_answered()));
    minion.start();
    wait_for("the minion to come back through the flood", || {
        (0..100).for_each(|_| _ = is_answered());
        master.ask(&["manage.present"]) == json!(["till"])
    });
}

#[test]
fn a_job_that_a_full_queue_refuses_is_not_reported_as_executed() {
    let mut master = Master::new("");
    master.start_capped();
    let _here = master.minion("here", "");
    drop(master.minion("away", ""));
    let queue = |target| master.skosh(&["--async", "--queue", "1h", target, "cmd.run", "true"]);
    assert!((0..MAX_OPEN_RUNS).all(|_| queue("away").status.success()));

    for (target, is_executed) in [("away", false), ("*", true)] {
        let done = queue(target);
        assert!(done.stderr.contains("not queued for ['away']: a minion can have 256"), "{done:?}");
        assert_eq!((done.status.code(), done.stdout.contains("Executed")), (Some(1), is_executed));
    }
}

#[test]
fn grains_over_their_bound_are_named_as_the_cause_on_both_ends() {
    let mut master = Master::new("auto_accept: true");
    master.start_capped();
    master.write("srv/salt/nothing.sls", "nothing: test.nop");
    let large = format!("grains: {{large: {}}}", "x".repeat(64 << 10));
    let mut minion = Minion::new("till", &master.address(), &large);
    minion.spawn_capped();
    master.wait_for_row("till", "cause", "grains too large");
    minion.wait_for_status("cause: grains too large");
    let doctor = minion.verb(&["doctor"]).stdout;
    assert!(doctor.contains("The first fault is in the grains: grains too large"), "{doctor}");
    let apply = || master.skosh(&["till", "state.apply", "nothing"]);
    assert!(apply().stdout.contains("since they take over 64 KiB"), "{:?}", apply());

    minion.configure("");
    minion.reload();
    master.wait_for_minion("till");
    wait_for("the cause to go", || master.ask(&["manage.why"])[0]["cause"].is_null());
    assert!(apply().status.success());
}
