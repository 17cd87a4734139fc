//! Single stories about queued jobs and rollouts.

use skosh_core::{job::Status, time::Duration};
use skosh_master::{
    control::{
        Publication, Reply, Request,
        queue::{Pace, Portion, RolloutPlan, Steering},
    },
    hub::{
        MAX_OVERRUN, MAX_ROLLOUTS, Obstacle, ROLLOUT_PATIENCE,
        RunState::{self, *},
    },
};

use crate::{server::Job, world::World};

const SLOW: Job = Job { millis: 10_000, lifetime_secs: 7 * 86_400, ..Job::QUICK };
/// Long enough for the upkeep to notice whatever has become due.
const A_MINUTE: u64 = 61;

pub fn rollout(batch: usize, wait_secs: u64, max_failures: Option<usize>) -> Pace {
    Pace::Rollout(RolloutPlan {
        batch: Portion::Count(batch),
        batch_wait_ms: wait_secs * 1000,
        max_failures: max_failures.map(Portion::Count),
    })
}

impl World {
    pub fn try_to_queue(&mut self, target: &str, job: Job, pace: Pace) -> Reply {
        self.ask(&Request::Publish(Publication { pace, ..job.publication(target) }))
    }

    fn queue(&mut self, target: &str, job: Job, pace: Pace) -> String {
        match self.try_to_queue(target, job, pace) {
            Reply::Published { jid, .. } => jid,
            other => panic!("{other:?}"),
        }
    }

    pub fn steer(&mut self, jid: &str, steering: Steering) -> Reply {
        self.ask(&Request::Steer { jid: jid.into(), steering })
    }

    /// In the order of the devices.
    pub fn progress(&mut self, jid: &str) -> Vec<RunState> {
        self.servers[0].hub().progress(jid).unwrap().minions.into_values().collect()
    }

    fn restart_master(&mut self) {
        self.kill_server(0, true);
        self.servers[0].start(self.now);
    }

    /// The second at which each device began the job.
    fn starts(&self, jid: &str) -> Vec<Option<u64>> {
        let runs = self.devices.iter().map(|it| it.runs.iter().find(|run| run.jid == jid));
        runs.map(|run| Some(run?.began.as_millis() / 1000)).collect()
    }
}

#[test]
fn queued_jobs_run_one_after_another_across_restarts_and_other_jobs_go_past() {
    let mut world = World::connected(1);
    world.power_off(0, true);
    world.run(0);
    let jids = [(); 3].map(|()| world.queue("*", SLOW, Pace::Queued));
    world.boot(0);
    world.run(1);
    let ordinary = world.publish("*", Job::QUICK);
    let urgent = world.queue("*", Job::PING, Pace::Queued);
    world.run(0);
    assert_eq!([world.starts(&ordinary), world.starts(&urgent)], [[Some(1)]; 2]);
    let waiting = world.servers[0].hub().unsent_jobs(&"till-0".into());
    assert!(waiting.iter().map(|(job, _)| &job.jid).eq(&jids[1..]));
    assert!(waiting.iter().all(|(_, why)| *why == Obstacle::Job(jids[0].clone())));

    world.restart_master();
    world.run(14);
    assert_eq!(jids.each_ref().map(|jid| world.starts(jid)[0]), [Some(0), Some(10), None]);
    world.power_off(0, true);
    world.boot(0);
    world.run(60);
    assert_eq!(
        jids.map(|jid| world.servers[0].status(&jid, "till-0").unwrap()),
        [Status::RETURNED, Status::INTERRUPTED, Status::RETURNED]
    );
}

#[test]
fn a_cancel_takes_only_what_is_unsent_and_outlives_a_kill() {
    let mut world = World::connected(3);
    (1..3).for_each(|device| world.power_off(device, true));
    world.run(0);
    let jid = world.queue("*", SLOW, Pace::Queued);
    let among = Some(vec!["till-0".into(), "till-1".into()]);
    assert_eq!(world.steer(&jid, Steering::Cancel(among)), Reply::Cancelled(vec!["till-1".into()]));
    world.run(0);
    world.restart_master();
    world.boot_all();
    world.run(60);
    assert_eq!(world.progress(&jid), [Succeeded, Cancelled, Succeeded]);
    assert!(world.devices[1].runs.is_empty());
}

#[test]
fn a_cancel_that_cannot_be_stored_fails_and_withdraws_nothing() {
    let mut world = World::connected(1);
    world.power_off(0, true);
    world.run(2);
    let jid = world.queue("*", SLOW, Pace::Queued);
    world.servers[0].set_full(true);
    assert!(matches!(world.steer(&jid, Steering::Cancel(None)), Reply::Failed(_)));
    assert_eq!(world.progress(&jid), [Absent]);
}

#[test]
fn a_rollout_fills_its_batch_from_those_present_and_keeps_its_wait_across_a_restart() {
    let mut world = World::connected(4);
    world.power_off(0, true);
    world.run(0);
    let jid = world.queue("*", SLOW, rollout(2, 100, None));
    world.run(1);
    assert_eq!(world.progress(&jid), [Absent, Running, Running, Waiting]);
    world.run(19);
    world.restart_master();
    world.run(200);
    world.boot(0);
    world.run(20);
    assert_eq!(world.starts(&jid), [220, 0, 0, 110].map(Some));
    assert_eq!(world.progress(&jid), [Succeeded; 4]);
    let late = world.steer(&jid, Steering::Pause);
    assert!(matches!(late, Reply::Failed(why) if why.ends_with("has finished")));
}

#[test]
fn failures_stop_a_rollout_for_good_until_it_is_resumed_and_later_jobs_go_past_it() {
    let mut world = World::connected(6);
    world.devices.iter_mut().for_each(|device| device.retcode = 1);
    let jid = world.queue("*", SLOW, rollout(1, 0, Some(2)));
    world.run(15);
    world.restart_master();
    world.run(600);
    assert_eq!(world.progress(&jid), [Failed, Failed, Waiting, Waiting, Waiting, Waiting]);

    let repair = world.queue("*", SLOW, Pace::Queued);
    world.run(1);
    assert_eq!(world.progress(&repair), [Running; 6]);
    assert_eq!(world.steer(&jid, Steering::Resume), Reply::Done);
    world.run(1);
    assert_eq!(world.progress(&jid)[2..], [Waiting; 4], "the repair is still running");
    world.run(600);
    assert_eq!(world.progress(&jid), [Failed, Failed, Failed, Failed, Waiting, Waiting]);
}

#[test]
fn a_minion_that_stays_away_with_the_job_counts_as_one_failure_and_frees_its_place() {
    for (max_failures, others) in [(1, Waiting), (2, Succeeded)] {
        let mut world = World::connected(3);
        let jid = world.queue("*", SLOW, rollout(1, 0, Some(max_failures)));
        world.run(1);
        world.power_off(0, true);
        world.run(ROLLOUT_PATIENCE.as_secs() - 2);
        assert_eq!(world.progress(&jid), [Running, Waiting, Waiting]);
        world.run(A_MINUTE);
        world.restart_master();
        world.run(ROLLOUT_PATIENCE.as_secs() + A_MINUTE);
        assert_eq!(world.progress(&jid), [Lost, others, others]);
        world.boot(0);
        world.run(60);
        let progress = world.servers[0].hub().progress(&jid).unwrap();
        assert_eq!((progress.minions["till-0"], progress.rollout.unwrap().failures), (Failed, 1));
    }
}

#[test]
fn a_rollout_outlasts_its_lifetime_for_those_that_wait_for_their_turn() {
    let mut world = World::connected(5);
    world.power_off(4, true);
    world.run(0);
    let jid = world.queue("*", Job { millis: 7_200_000, ..Job::QUICK }, rollout(1, 0, None));
    world.run(100);
    assert_eq!(world.progress(&jid), [Running, Waiting, Waiting, Waiting, Lapsed]);
    world.restart_master();
    world.run(100);
    (2..4).for_each(|device| world.power_off(device, true));
    world.run(300);
    world.boot(2);
    world.run(3 * 7200);
    assert_eq!(world.progress(&jid), [Succeeded, Succeeded, Succeeded, Lapsed, Lapsed]);
}

#[test]
fn a_paused_rollout_ends_at_last_and_leaves_nothing_in_the_store() {
    let mut world = World::connected(2);
    let jid = world.queue("*", Job { millis: 1000, ..Job::QUICK }, rollout(1, 0, None));
    assert_eq!(world.steer(&jid, Steering::Pause), Reply::Done);
    world.run(60);
    world.kill_server(0, true);
    world.servers[0].clock_step = (MAX_OVERRUN.as_millis() - 3_600_000) as i64 * 1000;
    world.servers[0].start(world.now);
    world.run(3000);
    assert_eq!(world.progress(&jid), [Succeeded, Waiting]);
    world.run(600 + A_MINUTE);
    assert_eq!(world.progress(&jid), [Succeeded, Lapsed]);

    world.servers[0].clock_step += Duration::from_secs(2 * 86_400).as_millis() as i64 * 1000;
    world.run(A_MINUTE);
    assert_eq!(["jobs", "queued", "rollouts"].map(|table| world.servers[0].count(table)), [0; 3]);
}

#[test]
fn rollouts_are_bounded_and_a_cancel_makes_room() {
    let mut world = World::connected(1);
    let jids: Vec<_> =
        (0..MAX_ROLLOUTS).map(|_| world.queue("*", SLOW, rollout(1, 0, None))).collect();
    let refusal = world.try_to_queue("*", SLOW, rollout(1, 0, None));
    assert!(matches!(refusal, Reply::Failed(why) if why.contains("rollouts are unfinished")));
    world.steer(&jids[1], Steering::Cancel(None));
    world.queue("*", SLOW, rollout(1, 0, None));
}
