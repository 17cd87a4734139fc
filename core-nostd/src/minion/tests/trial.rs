//! The settings trial, driven as an agent drives it.

use super::{
    connected,
    pair::{Mode, Pair},
};
use crate::{
    cause::Cause,
    minion::{
        Policy,
        trial::{ANSWER_PATIENCE, Step, Trial, UndoReason, WaitFor},
    },
    time::{Duration, Instant},
};

const TIMEOUT: Duration = Duration::from_secs(600);

/// Runs `agent.configure` as the last of `jobs`, and finishes it alone.
fn configure(pair: &mut Pair, jobs: u32, wait_for: WaitFor) -> Trial {
    (1..=jobs).for_each(|count| pair.send(0, count, "agent.configure", b""));
    let run = pair.runs.len() - 1;
    pair.finish(run, b"\xc3");
    Trial::new(Some(pair.runs[run].0), wait_for, pair.now)
}

fn poll_after(secs: u64, pair: &mut Pair, trial: &mut Trial) -> Option<Step> {
    pair.run(secs);
    trial.poll(pair.minion.ledger(), pair.now)
}

/// Returns a trial that has just begun, with the master giving this verdict from now on.
fn on_trial(refusal: Cause) -> (Pair, Trial) {
    let mut pair = connected(1, Policy::All);
    let mut trial = configure(&mut pair, 1, WaitFor::AllAnswers);
    assert_eq!(poll_after(0, &mut pair, &mut trial), Some(Step::Begin));
    pair.cut(0, Cause::RECONFIGURED);
    pair.masters[0].refusal = refusal;
    pair.verdicts.clear();
    trial.handle_begun(TIMEOUT, pair.now);
    (pair, trial)
}

#[test]
fn a_change_begins_once_and_only_when_its_answer_is_stored() {
    let mut pair = connected(1, Policy::All);
    let mut trial = configure(&mut pair, 1, WaitFor::AllAnswers);
    assert_eq!(trial.poll(pair.minion.ledger(), pair.now), None);
    assert!(!trial.is_passed_by(Cause::NONE), "the old settings are still in use");
    assert_eq!(poll_after(0, &mut pair, &mut trial), Some(Step::Begin));
    assert_eq!(pair.masters[0].outcomes.len(), 1);
    assert_eq!((poll_after(3600, &mut pair, &mut trial), trial.deadline()), (None, None));
    assert!(!trial.is_passed_by(Cause::NONE), "the driver has not switched yet");
}

#[test]
fn a_change_that_no_master_asked_for_begins_at_once() {
    let mut pair = connected(1, Policy::All);
    pair.send(0, 1, "cmd.run", b"");
    let mut trial = Trial::new(None, WaitFor::AllAnswers, pair.now);
    assert_eq!(poll_after(0, &mut pair, &mut trial), Some(Step::Begin));
}

#[test]
fn an_answer_that_is_never_stored_undoes_the_change() {
    let mut pair = connected(1, Policy::All);
    let mut trial = configure(&mut pair, 1, WaitFor::OwnAnswer);
    pair.masters[0].mode = Mode::Silent;
    assert_eq!(trial.deadline(), Some(pair.now + ANSWER_PATIENCE));
    assert_eq!(poll_after(ANSWER_PATIENCE.as_secs() - 1, &mut pair, &mut trial), None);
    let undo = Some(Step::Undo(UndoReason::AnswerNotStored));
    assert_eq!(poll_after(1, &mut pair, &mut trial), undo);
    trial.handle_begun(TIMEOUT, pair.now);
    assert!(!trial.is_on_trial());
}

#[test]
fn an_answer_may_arrive_on_a_later_connection_unless_the_driver_stops_waiting() {
    let mut pair = connected(1, Policy::All);
    let mut trial = configure(&mut pair, 1, WaitFor::OwnAnswer);
    pair.cut(0, Cause::CLOSED);
    let mut impatient = trial;
    impatient.stop_waiting();
    let undo = Some(Step::Undo(UndoReason::AnswerNotStored));
    assert_eq!(impatient.poll(pair.minion.ledger(), pair.now), undo);
    assert_eq!(poll_after(30, &mut pair, &mut trial), Some(Step::Begin));
}

#[test]
fn other_jobs_delay_a_change_only_if_asked_to_and_never_undo_it() {
    let start = |wait_for| {
        let mut pair = connected(1, Policy::All);
        let trial = configure(&mut pair, 2, wait_for);
        (pair, trial)
    };
    let (mut pair, mut trial) = start(WaitFor::OwnAnswer);
    assert_eq!(poll_after(0, &mut pair, &mut trial), Some(Step::Begin));

    let (mut pair, mut trial) = start(WaitFor::AllAnswers);
    assert_eq!(poll_after(5, &mut pair, &mut trial), None);
    pair.finish(0, b"\xc3");
    assert_eq!(poll_after(0, &mut pair, &mut trial), Some(Step::Begin));

    let (mut pair, mut trial) = start(WaitFor::AllAnswers);
    assert_eq!(poll_after(ANSWER_PATIENCE.as_secs() - 1, &mut pair, &mut trial), None);
    assert_eq!(poll_after(1, &mut pair, &mut trial), Some(Step::Begin));
}

#[test]
fn an_acceptance_passes_the_trial_which_times_out_if_the_driver_cannot_keep_it() {
    let (mut pair, mut trial) = on_trial(Cause::NONE);
    assert_eq!(poll_after(30, &mut pair, &mut trial), None);
    assert!(matches!(pair.verdicts[..], [verdict] if trial.is_passed_by(verdict)));
    let undo = Some(Step::Undo(UndoReason::NotAccepted));
    assert_eq!(poll_after(TIMEOUT.as_secs() - 30, &mut pair, &mut trial), undo);
}

#[test]
fn a_pending_key_is_undone_at_the_timeout_and_a_late_acceptance_changes_nothing() {
    let (mut pair, mut trial) = on_trial(Cause::KEY_PENDING);
    assert_eq!(trial.deadline(), Some(pair.now + TIMEOUT));
    trial.stop_waiting();
    assert_eq!(poll_after(TIMEOUT.as_secs() - 1, &mut pair, &mut trial), None);
    assert!(matches!(pair.verdicts[..], [verdict] if !trial.is_passed_by(verdict)));
    assert_eq!(poll_after(1, &mut pair, &mut trial), Some(Step::Undo(UndoReason::NotAccepted)));
    assert!(!trial.is_passed_by(Cause::NONE));
    assert_eq!((poll_after(1, &mut pair, &mut trial), trial.deadline()), (None, None));
}

#[test]
fn only_the_boot_that_was_meant_to_try_a_change_resumes_it() {
    let trial = Trial::resume(Cause::RECONFIGURED, TIMEOUT).unwrap();
    assert!(trial.is_passed_by(Cause::NONE));
    assert_eq!(trial.deadline(), Some(Instant::START + TIMEOUT));
    for last_stop in [Cause::NONE, Cause::CRASHED, Cause::STOPPED] {
        assert_eq!(Trial::resume(last_stop, TIMEOUT), Err(UndoReason::Interrupted));
    }
}
