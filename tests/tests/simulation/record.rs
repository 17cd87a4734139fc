//! The record of absences and highstates, and its bounds.

use skosh_core::cause::Cause;
use skosh_data::{
    calendar::WallTime,
    map,
    value::{Map, Value},
};
use skosh_master::{
    control::{KeyChange, Request},
    hub::{Drift, History, MAX_ABSENCES, MAX_HIGHSTATE_BYTES},
};

use crate::{scheduled::deliver, server::Job, world::World};

const DAY_MICROS: i64 = 86_400_000_000;

impl World {
    fn history(&mut self, device: usize) -> History {
        let (id, now) = (format!("till-{device}").into(), self.servers[0].now(self.now));
        self.servers[0].hub().history(&id, WallTime(0), now).unwrap()
    }

    fn drift(&mut self) -> Drift {
        let now = self.servers[0].now(self.now);
        self.servers[0].hub().drift("till-0", now).unwrap()
    }

    fn wall(&self) -> WallTime {
        self.servers[0].now(self.now).wall
    }

    fn switch_off(&mut self, device: usize, secs: u64) {
        self.power_off(device, true);
        self.run(secs);
        self.boot(device);
        self.run(0);
    }

    fn set_cache_size(&mut self, bytes: u64) {
        let (server, steady) = (&mut self.servers[0], self.now);
        server.policy.job_cache_size = bytes;
        let (policy, now) = (server.policy.clone(), server.now(steady));
        server.hub().set_policy(policy, now);
    }

    /// Reports a scheduled highstate that changed one file for each diff.
    fn report_highstate(&mut self, request: u32, started: WallTime, diffs: &[usize]) {
        let state = |(number, &len): (usize, &usize)| {
            let changes = map! { "diff" => "x".repeat(len) };
            (number.to_string().into(), map! { "result" => true, "changes" => changes })
        };
        let states = Value::Map(Map(diffs.iter().enumerate().map(state).collect()));
        let body = map! {
            "jid" => started.jid(), "fun" => "state.apply", "status" => 0, "retcode" => 0,
            "return" => Value::Bytes(states.encode()),
        };
        assert!(deliver(self, request, &body));
    }
}

fn lengths(history: &History) -> Vec<u64> {
    history.past.iter().map(|it| (it.ended.0 - it.began.0) / 1_000_000).collect()
}

#[test]
fn each_absence_is_kept_with_its_length_and_both_accounts_even_if_a_commit_fails() {
    let mut world = World::connected(1);
    world.switch_off(0, 100);
    world.servers[0].set_full(true);
    world.switch_off(0, 200);
    world.run(5);
    world.servers[0].set_full(false);
    world.run(15);
    world.kill_server(0, true);
    world.run(300);
    world.servers[0].start(world.now);
    assert_eq!(world.history(0).present.unwrap().cause, Cause::MASTER_STOPPED);
    world.run(60);

    let history = world.history(0);
    assert!(matches!(lengths(&history)[..], [100, 200, 300..=380]), "{history:?}");
    let causes = history.past.iter().map(|it| (it.cause, it.account.0));
    let crash = (Cause::CLOSED, Cause::CRASHED);
    assert_eq!(causes.collect::<Vec<_>>(), [crash, crash, (Cause::MASTER_STOPPED, Cause::CLOSED)]);
    assert!(history.present.is_none());
}

#[test]
fn an_outage_that_only_the_minion_noticed_is_kept_too() {
    let mut world = World::connected(1);
    world.run(10);
    // Only the minion hears that the connection is over.
    world.wires[0].down.in_flight = [(world.now, vec![])].into();
    while world.wires[0].has_minion() {
        world.step();
    }
    world.wires[0].dead = true;
    world.run(5);
    let history = world.history(0);
    assert_eq!((history.past[0].cause, lengths(&history)), (Cause::REPLACED, vec![10]));
}

#[test]
fn a_minion_that_keeps_reconnecting_loses_only_its_own_oldest_absences_and_they_are_counted() {
    let mut world = World::connected(2);
    world.switch_off(1, 7);
    let extra = 3;
    for number in 0..MAX_ABSENCES + extra {
        world.switch_off(0, if number < extra { 1 } else { 2 });
    }
    world.run(2);
    let history = world.history(0);
    assert_eq!((lengths(&history), history.dropped), (vec![2; MAX_ABSENCES], extra as i64));

    world.set_cache_size(1 << 20);
    world.run(61);
    let (history, other) = (world.history(0), world.history(1));
    assert!(history.past.len() < MAX_ABSENCES / 2);
    assert_eq!(history.past.len() + history.dropped as usize, MAX_ABSENCES + extra);
    assert_eq!((lengths(&other), other.dropped), (vec![7], 0));
}

#[test]
fn the_record_outlives_the_jobs_and_goes_with_its_age_or_its_key() {
    for deletes_key in [false, true] {
        let mut world = World::connected(1);
        world.switch_off(0, 10);
        world.report_highstate(1, world.wall(), &[1]);
        let counts =
            |world: &World| ["jobs", "absences", "highstates"].map(|it| world.servers[0].count(it));
        world.servers[0].clock_step = 89 * DAY_MICROS;
        world.run(3700);
        assert_eq!(counts(&world), [0, 1, 1]);
        if deletes_key {
            let keys = vec![("till-0".into(), world.devices[0].key.public().0)];
            world.ask(&Request::ChangeKeys { change: KeyChange::Delete, keys });
        } else {
            world.servers[0].clock_step += DAY_MICROS;
            assert!(world.drift().run.is_none() && world.history(0).past.is_empty());
            world.run(3700);
        }
        assert_eq!(counts(&world), [0; 3]);
    }
}

#[test]
fn the_highstate_that_ran_last_is_kept_whenever_its_result_arrives() {
    let mut world = World::connected(1);
    let states = |world: &mut World| world.drift().run.unwrap().states;
    let early = world.wall();
    world.run(10);
    world.report_highstate(1, world.wall(), &[1, 1]);
    world.report_highstate(2, early, &[1]);
    assert_eq!(states(&mut world), 2);

    // A job is cut off, and the schedule runs before its outcome can be delivered. A quick job's first
    // argument is 0, so it names no SLS files.
    let job = Job { function: "state.apply", result_len: 0, ..Job::QUICK };
    world.publish("*", job);
    while world.devices[0].runs.is_empty() {
        world.step();
    }
    world.partitions.insert((0, 0));
    world.run(600);
    let meanwhile = world.wall();
    world.run(600);
    assert!(world.drift().error.is_none() && world.devices[0].runs.len() == 1);
    world.partitions.clear();
    world.run(60);
    assert!(world.drift().error.unwrap().time < meanwhile, "the job returned no states");
    world.report_highstate(3, meanwhile, &[1, 1, 1]);
    assert!(states(&mut world) == 3 && world.drift().error.is_none());

    world.report_highstate(4, WallTime(0), &[]);
    assert_eq!(states(&mut world), 0, "a clock that was never set does not hide a run");
}

#[test]
fn a_highstates_details_keep_within_the_minions_share() {
    let mut world = World::connected(1);
    let details =
        |world: &mut World| world.servers[0].hub().store().highstate_details("till-0").unwrap();
    world.report_highstate(1, world.wall(), &[MAX_HIGHSTATE_BYTES * 2 / 3; 2]);
    assert!((MAX_HIGHSTATE_BYTES / 2..=MAX_HIGHSTATE_BYTES).contains(&details(&mut world).len()));
    world.set_cache_size(1 << 20);
    world.run(61);
    assert!(details(&mut world).is_empty());
    let run = world.drift().run.unwrap();
    assert!(run.counts == [0, 2, 0] && !run.names.is_empty());
}
