//! Seeded runs of queued jobs and rollouts, with an operator who steers them among faults.

use std::collections::BTreeSet;

use fastrand::Rng;
use skosh_core::time::{Duration, Instant};
use skosh_master::{
    control::{
        Reply,
        queue::{Pace, Steering},
    },
    hub::RunState,
};

use crate::{
    device::{BegunJob, Device, NOR},
    queue::rollout,
    seeds,
    server::Job,
    world::World,
};

const DEVICES: usize = 4;
/// So few that no minion is away for long enough to lose its place.
const ACTIONS: usize = 40;

/// A job that the master has taken.
struct Given {
    jid: String,
    /// Its batch and its wait in seconds, if it is a rollout.
    rollout: Option<(usize, u64)>,
    /// Whether it may have been held, so that later jobs went past it.
    was_held: bool,
    /// The devices that must not run it for now, since it was paused before they had it.
    paused_for: BTreeSet<usize>,
}

struct Trial {
    world: World,
    rng: Rng,
    given: Vec<Given>,
}

impl Trial {
    fn act(&mut self) {
        let (world, device) = (&mut self.world, self.rng.usize(..DEVICES));
        match self.rng.u8(..16) {
            0..8 if world.servers[0].hub.is_none() => world.servers[0].start(world.now),
            0..4 => self.give(),
            4..8 => self.steer(),
            8 | 9 => world.power_off(device, self.rng.bool()),
            10 => world.kill_server(0, self.rng.bool()),
            11 => world.servers[0].set_full(true),
            12 => world
                .wires
                .iter_mut()
                .filter(|it| it.device == device)
                .for_each(|it| it.dead = true),
            _ => self.heal(),
        }
        match self.rng.choice([0, 500, 8000]).unwrap() {
            0 => (0..self.rng.u8(..8)).for_each(|_| _ = self.world.step()),
            most => {
                self.world.run_until(self.world.now + Duration::from_millis(self.rng.u64(..most)))
            }
        }
        for Given { jid, paused_for, .. } in &self.given {
            let has_run = |&device: &usize| self.run_of(device, jid).is_some();
            assert!(!paused_for.iter().any(has_run), "job {jid} began while it was paused");
        }
    }

    fn give(&mut self) {
        let rng = &mut self.rng;
        let job = Job {
            millis: rng.choice([1, 3000, 20_000]).unwrap(),
            argument_len: rng.choice([0, 0, 3000]).unwrap(),
            lifetime_secs: rng.choice([5, 86_400, 86_400]).unwrap(),
            ..Job::QUICK
        };
        let plan = rng.bool().then(|| (rng.usize(1..=2), rng.choice([0, 5]).unwrap()));
        let max_failures = plan.and_then(|_| rng.bool().then_some(1));
        let pace = plan.map_or(Pace::Queued, |(batch, wait)| rollout(batch, wait, max_failures));
        if let Reply::Published { jid, minions, .. } = self.world.try_to_queue("*", job, pace) {
            assert_eq!(minions.len(), DEVICES);
            let (was_held, paused_for) = (max_failures.is_some(), BTreeSet::new());
            self.given.push(Given { jid, rollout: plan, was_held, paused_for });
        }
    }

    fn steer(&mut self) {
        let Some(given) = self.rng.choice(&mut self.given) else { return };
        let one = Some(vec![format!("till-{}", self.rng.usize(..DEVICES))]);
        let steering = [Steering::Pause, Steering::Resume, Steering::Cancel(one)];
        let steering = self.rng.choice(steering).unwrap();
        match (self.world.steer(&given.jid, steering.clone()), steering) {
            (Reply::Done, Steering::Pause) => {
                let states = self.world.progress(&given.jid);
                let is_unsent =
                    |&it: &usize| matches!(states[it], RunState::Absent | RunState::Waiting);
                (given.was_held, given.paused_for) =
                    (true, (0..DEVICES).filter(is_unsent).collect());
            }
            (Reply::Done, Steering::Resume) => given.paused_for.clear(),
            _ => {}
        }
    }

    fn heal(&mut self) {
        self.world.servers[0].set_full(false);
        self.world.servers[0].start(self.world.now);
        (0..DEVICES).for_each(|device| self.world.boot(device));
    }

    fn run_of(&self, device: usize, jid: &str) -> Option<&BegunJob> {
        let mut runs = self.world.devices[device].runs.iter().filter(|run| run.jid == jid);
        runs.next().inspect(|_| assert!(runs.next().is_none(), "job {jid} ran twice"))
    }

    /// Resumes every rollout, as often as its failures need.
    fn drain(&mut self) {
        self.heal();
        for _ in 0..ACTIONS {
            if self.world.servers[0].count("runs") == 0 {
                return;
            }
            self.given.iter().for_each(|it| _ = self.world.steer(&it.jid, Steering::Resume));
            self.world.run(120);
        }
        panic!("some jobs never end");
    }

    fn check(&mut self) -> Vec<RunState> {
        // A run that a power cut ended is taken to have ended at once.
        let end = |run: &BegunJob| run.ended.unwrap_or(run.began);
        for device in &self.world.devices {
            let runs = &device.runs;
            assert!(
                runs.windows(2).all(|two| end(&two[0]) <= two[1].began),
                "two jobs ran at once"
            );
            let rank =
                |run: &BegunJob| self.given.iter().position(|it| it.jid == run.jid && !it.was_held);
            assert!(runs.iter().filter_map(rank).is_sorted(), "jobs ran out of order");
        }
        let mut seen = Vec::new();
        for Given { jid, rollout, .. } in &self.given {
            let states = self.world.progress(jid);
            for (device, state) in states.iter().enumerate() {
                let never_ran = matches!(state, RunState::Cancelled | RunState::Lapsed);
                assert!(
                    !never_ran || self.run_of(device, jid).is_none(),
                    "job {jid} ran after all"
                );
            }
            let runs: Vec<_> = (0..DEVICES).filter_map(|device| self.run_of(device, jid)).collect();
            let (batch, wait) = rollout.unwrap_or((DEVICES, 0));
            let holds_place = |run: &BegunJob, at: Instant| {
                (run.began..end(run) + Duration::from_secs(wait)).contains(&at)
            };
            for run in &runs {
                let count = runs.iter().filter(|other| holds_place(other, run.began)).count();
                assert!(count <= batch, "job {jid} had {count} minions in a batch of {batch}");
            }
            seen.extend(states);
        }
        seen
    }
}

#[test]
fn seeded_queued_jobs_keep_their_order_and_rollouts_their_batches() {
    let wanted = [RunState::Succeeded, RunState::Failed, RunState::Cancelled, RunState::Lapsed];
    seeds::run(&wanted, |seed| {
        let mut rng = Rng::with_seed(seed);
        let device = |index| {
            let mut device = Device::new(index, 1, NOR);
            device.config.max_frame = rng.choice([1024, 16384]).unwrap();
            device.retcode = (rng.u8(..4) == 0).into();
            device
        };
        let mut world = World::new(seed, 1, (0..DEVICES).map(device).collect());
        world.boot_all();
        world.latency = rng.choice([0, 20, 400]).unwrap();
        let mut trial = Trial { world, rng, given: Vec::new() };
        (0..ACTIONS).for_each(|_| trial.act());
        trial.drain();
        trial.check()
    });
}
