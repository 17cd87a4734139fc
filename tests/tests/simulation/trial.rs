//! The settings trial, with the real hub deciding what is stored and who is accepted.
//!
//! The setting on trial is the id, and the minion switches to it by restarting, as a board does.

use skosh_core::{
    cause::Cause,
    job::Status,
    minion::{
        State,
        trial::{ANSWER_PATIENCE, Step, Trial, UndoReason, WaitFor},
    },
    time::{Duration, Instant},
};

use crate::{
    device::{Device, NOR},
    faults::some_capabilities,
    seeds,
    server::Job,
    world::World,
};

const OLD_ID: &str = "till-0";
const FREE_ID: &str = "door";
/// The master knows this id under the second minion's key, and so denies it.
const TAKEN_ID: &str = "till-1";
const TIMEOUT: Duration = Duration::from_secs(120);

/// The first minion's driver, during one change of its id.
struct Change {
    world: World,
    new_id: &'static str,
    jid: String,
    trial: Trial,
    /// When the minion switched to the new id.
    began: Option<Instant>,
    result: Option<Result<(), UndoReason>>,
}

impl Change {
    /// Runs a job that stands for `agent.configure`, up to the moment at which it finishes.
    fn start(mut world: World, new_id: &'static str, wait_for: WaitFor) -> Self {
        let jid = world.publish(OLD_ID, Job { millis: 1000, ..Job::QUICK });
        let ticket = loop {
            let runs = &world.devices[0].runs;
            if let Some(run) = runs.iter().find(|run| run.jid == jid && run.kept.is_some()) {
                break run.ticket;
            }
            if !world.step() {
                world.now = world.next_event().unwrap();
            }
        };
        let trial = Trial::new(Some(ticket), wait_for, world.devices[0].local(world.now));
        Self { world, new_id, jid, trial, began: None, result: None }
    }

    /// Wakes only for the world's events and the trial's own deadline.
    fn run(&mut self, secs: u64) -> Option<Result<(), UndoReason>> {
        let end = self.world.now + Duration::from_secs(secs);
        while self.result.is_none() {
            self.world.run(0);
            if self.poll() {
                continue;
            }
            if self.world.now == end {
                break;
            }
            let deadline = self.trial.deadline().map(|local| self.world.devices[0].global(local));
            let next = self.world.next_event().into_iter().chain(deadline).fold(end, Instant::min);
            self.world.run_until(next);
        }
        self.result
    }

    /// Returns whether the trial moved on.
    fn poll(&mut self) -> bool {
        // The world does not pass verdicts on, but the link's state is that of the latest one.
        let report = self.world.report(0, 0);
        let verdict = match report.state {
            State::Connected => Some(Cause::NONE),
            State::Unaccepted => Some(report.cause),
            _ => None,
        };
        if verdict.is_some_and(|verdict| self.trial.is_passed_by(verdict)) {
            self.result = Some(Ok(()));
            return true;
        }
        let device = &mut self.world.devices[0];
        let now = device.local(self.world.now);
        match self.trial.poll(device.core.as_mut().unwrap().ledger(), now) {
            None => return false,
            Some(Step::Begin) => {
                assert_eq!(self.stored_answer(), Some(Status::RETURNED), "it left too early");
                self.began = Some(self.world.now);
                self.restart(Cause::RECONFIGURED);
            }
            Some(Step::Undo(reason)) => self.undo(reason),
        }
        true
    }

    fn restart(&mut self, last_stop: Cause) {
        match Trial::resume(last_stop, TIMEOUT) {
            Ok(trial) => {
                self.trial = trial;
                self.boot_as(self.new_id);
            }
            Err(reason) => self.undo(reason),
        }
    }

    fn undo(&mut self, reason: UndoReason) {
        self.result = Some(Err(reason));
        self.boot_as(OLD_ID);
    }

    fn boot_as(&mut self, id: &str) {
        self.world.power_off(0, true);
        self.world.devices[0].config.id = id.try_into().unwrap();
        self.world.boot(0);
    }

    fn stored_answer(&self) -> Option<Status> {
        self.world.servers[0].status(&self.jid, OLD_ID)
    }

    /// Whether a new job for `id` runs and returns, once the minion has had time to connect.
    fn answers_as(&mut self, id: &str) -> bool {
        self.world.run(180);
        let jid = self.world.publish(id, Job::QUICK);
        self.world.run(5);
        self.world.servers[0].status(&jid, id) == Some(Status::RETURNED)
    }
}

#[test]
fn an_id_that_the_master_accepts_is_kept() {
    let mut change = Change::start(World::connected(2), FREE_ID, WaitFor::AllAnswers);
    assert_eq!(change.run(1), Some(Ok(())));
    assert!(change.answers_as(FREE_ID));
}

#[test]
fn an_id_that_the_master_denies_is_undone_exactly_at_the_timeout() {
    let mut change = Change::start(World::connected(2), TAKEN_ID, WaitFor::AllAnswers);
    assert_eq!(change.run(10), None);
    assert_eq!(change.world.report(0, 0).cause, Cause::KEY_DENIED);
    assert_eq!(change.run(3600), Some(Err(UndoReason::NotAccepted)));
    assert_eq!(change.world.now, change.began.unwrap() + TIMEOUT);
    assert!(change.answers_as(OLD_ID));
}

#[test]
fn a_minion_does_not_leave_a_master_that_cannot_store_the_answer() {
    let mut change = Change::start(World::connected(2), FREE_ID, WaitFor::AllAnswers);
    let answered = change.world.now;
    change.world.servers[0].set_full(true);
    assert_eq!(change.run(3600), Some(Err(UndoReason::AnswerNotStored)));
    assert_eq!((change.began, change.world.now), (None, answered + ANSWER_PATIENCE));

    change.world.servers[0].set_full(false);
    assert!(change.answers_as(OLD_ID));
    assert_eq!(change.stored_answer(), Some(Status::RETURNED));
}

#[test]
fn an_agent_delivers_another_jobs_result_before_it_leaves() {
    let mut world = World::connected(2);
    let other = world.publish(OLD_ID, Job { millis: 20_000, ..Job::QUICK });
    let mut change = Change::start(world, FREE_ID, WaitFor::AllAnswers);
    assert_eq!(change.run(3600), Some(Ok(())));
    assert_eq!(change.began, Some(Instant::START + Duration::from_secs(20)));
    assert_eq!(change.world.servers[0].status(&other, OLD_ID), Some(Status::RETURNED));
}

#[test]
fn seeded_whatever_fails_during_a_change_the_minion_ends_up_answering() {
    let undone = [UndoReason::AnswerNotStored, UndoReason::NotAccepted, UndoReason::Interrupted];
    let endings = undone.map(Err).into_iter().chain([Ok(())]);
    seeds::run(&endings.map(|it| format!("{it:?}")).collect::<Vec<_>>(), |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut world = World::new(seed, 1, (0..2).map(|it| Device::new(it, 1, NOR)).collect());
        world.devices[0].config.capabilities = some_capabilities(&mut rng);
        world.boot_all();
        world.latency = rng.choice([0, 20, 400]).unwrap();
        let new_id = rng.choice([FREE_ID, TAKEN_ID]).unwrap();
        let wait_for = rng.choice([WaitFor::OwnAnswer, WaitFor::AllAnswers]).unwrap();
        let mut change = Change::start(world, new_id, wait_for);
        let started = change.world.now;
        let result = loop {
            let world = &mut change.world;
            match rng.u8(..10) {
                0 | 1 => world.kill_server(0, rng.bool()),
                2 | 3 => _ = world.partitions.insert((0, 0)),
                4 => world.wires.iter_mut().for_each(|wire| wire.reset(world.now)),
                5 => change.restart(Cause::CRASHED),
                _ => heal(world),
            }
            if let Some(result) = change.run(rng.u64(1..60)) {
                break result;
            }
        };
        assert!(change.world.now <= started + ANSWER_PATIENCE + TIMEOUT, "seed {seed} overran");
        assert!(result.is_err() || new_id == FREE_ID, "seed {seed} kept a denied id");
        heal(&mut change.world);
        let id = if result.is_ok() { new_id } else { OLD_ID };
        assert!(change.answers_as(id), "seed {seed} does not answer after {result:?}");
        vec![format!("{result:?}")]
    });
}

fn heal(world: &mut World) {
    world.partitions.clear();
    world.servers[0].start(world.now);
}
