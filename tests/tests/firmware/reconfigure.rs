//! Moving a board to another master, and to a master's new key.

use skosh_tests::{board::Board, fleet::Master};

#[track_caller]
fn begin_trial(board: &Board, master: &Master, words: &[&str]) {
    let answer = board.run(master, &[&["agent.configure"], words].concat());
    assert_eq!(answer["comment"], "On trial.", "{answer}");
}

#[test]
fn qemu_virt_comes_back_from_a_dead_address_and_stays_with_a_live_master() {
    let (old, mut new) = (Master::started("auto_accept: true"), Master::new(""));
    // QEMU leads 10.0.2.101 to the second master. The board is first told to forget it.
    let mut board = Board::flashed("qemu-virt", "gate", &old, &["--master", &new.address()]);
    board.wait_for_answer(&old);
    begin_trial(&board, &old, &["master=10.0.2.100"]);
    board.wait_for_console("kept the new settings");
    new.start();

    let refusal = board.run(&old, &["agent.configure", "master=10.0.2.101:0"]).to_string();
    assert!(refusal.contains("master is not valid"), "{refusal}");
    begin_trial(&board, &old, &["master=127.0.0.1:1", "trial_timeout=2"]);
    assert_eq!(old.wait_for_row("gate", "cause", "change undone")["state"], "up");
    assert!(board.run(&old, &["log.tail"]).to_string().contains("started after trial_timeout"));

    let finger = format!("master_finger={}", new.finger());
    let there = ["master=10.0.2.101:4507", &finger];
    begin_trial(&board, &old, &there);
    new.wait_for_row("gate", "state", "pending");
    board.plug()();
    board.wait_until_off();
    board.start(&["--resume"]);
    assert_eq!(old.wait_for_row("gate", "cause", "change undone")["state"], "up");

    begin_trial(&board, &old, &there);
    new.accept("gate");
    board.wait_for_answer(&new);
    board.stop();
    board.start(&["--resume"]);
    board.wait_for_answer(&new);
    assert_eq!(old.ask(&["manage.why", "gate"])[0]["cause"], "reconfigured");
}

#[test]
fn a_microbit_that_was_off_learns_the_new_key_and_then_takes_a_new_id() {
    let master = Master::started("auto_accept: true");
    let mut board = Board::flashed("microbit", "gate", &master, &[]);
    board.wait_for_answer(&master);
    board.stop();
    assert!(master.key(&["--rotate-master-key"]).status.success());
    master.wait_for_stale(&["gate"]);
    board.start(&["--resume"]);
    master.wait_for_stale(&[]);
    board.stop();
    assert!(master.key(&["--retire-master-key"]).status.success());
    board.start(&["--resume"]);
    board.wait_for_answer(&master);

    begin_trial(&board, &master, &["id=door"]);
    master.wait_for_minion("door");
    board.wait_for_console("kept the new settings");
}
