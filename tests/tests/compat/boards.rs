//! Released firmware in QEMU, and today's firmware on what the release flashed.

use serde_json::json;
use skosh_tests::{
    board::Board,
    fleet::{
        Build::{self, Current, Released},
        Master,
    },
};

use crate::{set_pillar, start_master};

fn flashed(build: Build, kind: &'static str, master: &Master) -> Board {
    let mut board = Board::new(kind, "gate", &["--master", &master.address()]);
    board.build = build;
    board.start(&["--grain", "site=oslo"]);
    master.wait_for_minion("gate");
    board
}

fn does_its_work(board: &Board, master: &Master) {
    assert_eq!(master.job(&["-G", "site:oslo", "test.ping"]), json!({"gate": true}));
    assert_eq!(board.run(master, &["gpio.write", "3", "value=1"]), true);
    assert_eq!(board.run(master, &["gpio.read", "3"]), 1);
    let long = "x".repeat(400);
    assert_eq!(board.run(master, &["test.echo", &long]), *long);
    assert!(!master.log().contains("gate is gone: garbled"), "{}", master.log());
}

fn is_served_and_then_flashed_again(kind: &'static str) {
    let master = start_master(Current, "auto_accept: True");
    // An agent is told of this schedule by a notice. A released board cannot read one.
    set_pillar(&master, "schedule: {a: {function: test.ping, hours: 1}}");
    let mut board = flashed(Released, kind, &master);
    does_its_work(&board, &master);
    assert_eq!(master.log().matches("gate is connected").count(), 1, "{}", master.log());
    let functions = board.run(&master, &["sys.list_functions"]);
    let grains = board.run(&master, &["grains.items"]);
    assert_eq!(board.run(&master, &["system.reboot"]), true);
    board.wait_for_answer(&master);
    let (fingerprint, log) = (board.fingerprint(), board.run(&master, &["log.tail"]));

    board.stop();
    board.build = Current;
    board.start(&[]);
    board.wait_for_answer(&master);
    assert_eq!(board.fingerprint(), fingerprint);
    does_its_work(&board, &master);
    let (old_log, log) = (log.to_string(), board.run(&master, &["log.tail"]).to_string());
    assert!(log.starts_with(old_log.trim_end_matches(['"', ']'])), "{old_log}\n{log}");
    assert_eq!(log.matches("pinned").count(), 1, "{log}");
    let offered = board.run(&master, &["sys.list_functions"]);
    assert!(
        functions.as_array().unwrap().iter().all(|it| offered.as_array().unwrap().contains(it))
    );
    let current_grains = board.run(&master, &["grains.items"]);
    assert!(grains.as_object().unwrap().keys().all(|name| current_grains.get(name).is_some()));
}

#[test]
fn a_released_microbit_is_served_and_keeps_its_key_and_log_when_flashed_again() {
    is_served_and_then_flashed_again("microbit");
}

#[test]
fn a_released_qemu_virt_is_served_and_keeps_its_key_and_log_when_flashed_again() {
    is_served_and_then_flashed_again("qemu-virt");
}

#[test]
fn a_released_master_serves_todays_boards() {
    for kind in ["microbit", "qemu-virt"] {
        let master = start_master(Released, "auto_accept: True");
        set_pillar(&master, "schedule: {a: {function: test.ping, hours: 1}}");
        does_its_work(&flashed(Current, kind, &master), &master);
    }
}

#[test]
fn the_released_example_works_on_todays_board_api() {
    let door = std::env::var("SKOSH_TEST_DOOR").expect("run `cargo xtask test compat`");
    let master = Master::started("auto_accept: True");
    let board = Board::flashed("microbit", "door", &master, &["--elf", &door]);
    master.wait_for_minion("door");
    board.run(&master, &["gpio.write", "3", "1"]);
    assert_eq!(master.job(&["-G", "doors:2", "door.is_open", "3"]), json!({"door": true}));
}
