//! The folding and the budget hold across runs.

use super::*;
use crate::logger::history::{LOOPING, MAX_QUICK_BOOTS};

/// A moment of the run that began `start` seconds after the first.
fn in_run(start: u64, millis: u64) -> Stamp {
    Stamp { wall: at(start * 1000 + millis).wall, ..at(millis) }
}

fn run(rig: &Rig, start: u64, lines: &[&str], stops_cleanly: bool) {
    let mut log = Log::new(&rig.settings, in_run(start, 0), Box::new(io::sink()));
    lines.iter().for_each(|line| log.write(in_run(start, 5), Level::Error, line));
    if stops_cleanly {
        log.flush(in_run(start, 9));
    }
}

#[test]
fn a_loop_of_any_length_keeps_its_first_cause_and_is_counted() {
    let (rig, failure) = (Rig::new(), "x".repeat(300));
    run(&rig, 0, &["started", "the first cause"], false);
    (1..=1000).for_each(|turn| run(&rig, turn * 60, &["started", &failure], turn % 2 == 0));
    let (rows, folded) = (rig.rows(), 1000 - (MAX_QUICK_BOOTS - 1));
    assert_eq!(texts(&rows)[1], "ERROR the first cause");
    assert_eq!(rows.len(), 2 * MAX_QUICK_BOOTS + 4, "{rows:#?}");
    let has = |text: String| rows.iter().any(|row| row.contains(&text));
    assert!(has(format!("{LOOPING} [{folded} times")), "{rows:#?}");
    assert!(has(format!("{failure} [{} times", folded + 1)), "{rows:#?}");

    run(&rig, 1000 * 60 + 3 * 3600, &["started"], true);
    let later = rig.rows();
    assert_eq!(later[..rows.len()], rows);
    assert!(later[rows.len()].ends_with(" #6+0.005 ERROR started"), "{later:#?}");
}

#[test]
fn each_run_of_a_loop_shows_its_lines_on_standard_error() {
    let rig = Rig::new();
    (0..10).for_each(|turn| run(&rig, turn, &["no such port"], true));
    let (sender, pipe) = mpsc::sync_channel(0);
    let mut log = Log::new(&rig.settings, in_run(10, 0), Box::new(Pipe(sender)));
    (0..2).for_each(|_| log.write(in_run(10, 1), Level::Error, "no such port"));
    assert_eq!(texts(&drain(log, pipe))[1..], ["ERROR no such port"]);
}

#[test]
fn runs_whose_lines_all_differ_share_one_budget() {
    let rig = Rig::new();
    run(&rig, 0, &["the first cause"], true);
    (1..=220).for_each(|turn| run(&rig, turn, &[&format!("failed: {turn:0300}")], true));
    let rows = rig.rows();
    assert_eq!(texts(&rows)[0], "ERROR the first cause");
    assert!(rows.last().unwrap().contains("write budget"), "{rows:#?}");

    run(&rig, 86_400, &["failed: 1"], true);
    assert_eq!(texts(&rig.rows()).last(), Some(&"ERROR failed: 1"));
}
