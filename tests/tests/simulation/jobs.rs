//! Single stories about jobs and identity, each in the exact order that makes it hard.

use skosh_core::{cause::Cause, job::Status};
use skosh_data::value::Value;
use skosh_master::control::{Answer, KeyChange, Publication, Reply, Request};

use crate::{
    device::{Device, NOR},
    server::Job,
    world::World,
};

const TILL: &str = "till-0";

fn status(world: &World, jid: &str) -> Option<Status> {
    world.servers[0].status(jid, TILL)
}

#[test]
fn a_job_that_was_swallowed_runs_after_a_reconnect_only_while_it_has_not_lapsed() {
    for (lifetime_secs, expected, runs) in [(60, Status::RETURNED, 1), (5, Status::LAPSED, 0)] {
        let mut world = World::connected(1);
        world.wires[0].dead = true;
        let jid = world.publish(TILL, Job { lifetime_secs, ..Job::QUICK });
        world.run(45);
        assert_eq!((status(&world, &jid), world.devices[0].runs.len()), (Some(expected), runs));
    }
}

#[test]
fn a_job_is_never_sent_to_another_boot_even_if_the_ledger_was_wiped() {
    let mut world = World::connected(1);
    let blank = world.devices[0].flash().clone();
    let jid = world.publish(TILL, Job { millis: 10_000, lifetime_secs: 3600, ..Job::QUICK });
    world.run(1);
    world.power_off(0, false);
    *world.devices[0].flash() = blank;
    world.boot(0);
    world.run(60);
    assert_eq!((status(&world, &jid), world.devices[0].runs.len()), (Some(Status::UNKNOWN), 1));
}

#[test]
fn an_old_store_put_back_in_silence_does_not_run_a_queued_job_again() {
    let mut world = World::connected(1);
    world.power_off(0, true);
    world.run(2);
    let queued = world.publish(TILL, Job { lifetime_secs: 3600, ..Job::QUICK });
    world.servers[0].take_copy();
    world.boot(0);
    world.run(0);
    let forgotten = world.publish(TILL, Job { millis: 10_000, ..Job::QUICK });
    world.run(1);

    world.kill_server(0, true);
    assert!(world.servers[0].restore(false));
    world.servers[0].start(world.now);
    world.run(30);
    let fresh = world.publish(TILL, Job::QUICK);
    world.run(0);
    let statuses = [&queued, &forgotten, &fresh].map(|jid| status(&world, jid));
    assert_eq!(statuses, [Status::UNKNOWN, Status::RETURNED, Status::RETURNED].map(Some));
    assert_eq!(world.devices[0].runs.len(), 3);
}

#[test]
fn pings_that_the_store_has_no_note_of_do_not_make_it_an_old_copy() {
    // More pings than there are spare numbers, with a kill after each count of them.
    for pings in [1, 2, 64, 65, 66] {
        let mut world = World::connected(1);
        for _ in 0..pings {
            world.publish(TILL, Job::PING);
            world.run(0);
        }
        world.wires[0].dead = true;
        let lost = [Job::PING, Job::QUICK].map(|job| Job { lifetime_secs: 3600, ..job });
        let lost = lost.map(|job| world.publish(TILL, job));
        world.run(0);
        world.kill_server(0, false);
        world.servers[0].start(world.now);
        world.run(120);
        assert_eq!(lost.map(|jid| status(&world, &jid)), [Some(Status::RETURNED); 2]);
        assert_eq!(world.devices[0].runs.len(), pings + 2);
    }
}

#[test]
fn a_ping_is_not_noted_as_sent_and_yet_a_lookup_says_that_it_was() {
    let mut world = World::connected(1);
    world.publish(TILL, Job::PING);
    world.run(0);
    let numbers = |world: &World| world.servers[0].hub.as_ref().unwrap().store().keys().unwrap();
    let before = numbers(&world);
    world.wires[0].dead = true;
    let jid = world.publish(TILL, Job::PING);
    world.run(0);
    assert_eq!(numbers(&world)[0].1.last_number, before[0].1.last_number);
    assert_eq!(world.servers[0].count("runs WHERE boot IS NULL"), 1);
    let Reply::Job { waiting, .. } = world.ask(&Request::Lookup { jid }) else { panic!() };
    assert_eq!(waiting, [(TILL.into(), true)]);
}

#[test]
fn spare_numbers_do_not_hide_an_old_copy() {
    let mut world = World::connected(1);
    world.publish(TILL, Job::PING);
    world.run(0);
    // The minion's window is full, so the last of these waits in the copy as unsent.
    let slow = Job { millis: 1000, lifetime_secs: 3600, ..Job::QUICK };
    let window = usize::from(world.devices[0].config.max_jobs);
    let jids: Vec<_> = (0..=window).map(|_| world.publish(TILL, slow)).collect();
    world.run(0);
    world.servers[0].take_copy();
    world.run(10);

    world.kill_server(0, true);
    assert!(world.servers[0].restore(false));
    world.servers[0].start(world.now);
    world.run(30);
    assert_eq!(status(&world, &jids[window]), Some(Status::UNKNOWN));
    assert_eq!(world.devices[0].runs.len(), window + 2);
}

#[test]
fn a_job_reaches_more_minions_than_one_flush_serves_with_no_time_passing() {
    let mut world = World::connected(513);
    world.publish("*", Job::QUICK);
    world.run(0);
    assert!(world.devices.iter().all(|device| device.runs.len() == 1));
}

#[test]
fn clones_conflict_visibly_never_evict_each_other_and_run_a_job_once() {
    let mut world = World::new(0, 1, vec![Device::new(0, 1, NOR), Device::new(0, 1, NOR)]);
    world.boot(0);
    world.run(1);
    world.boot(1);
    world.run(3600);
    world.publish(TILL, Job::QUICK);
    world.run(0);
    assert_eq!([0, 1].map(|device| world.devices[device].runs.len()), [1, 0]);
    assert_eq!([0, 1].map(|device| world.report(device, 0).cause), [Cause::NONE, Cause::DUPLICATE]);
    let row = world.servers[0].keys(world.now).remove(0);
    assert_eq!(
        (row.cause, &row.note[..]),
        (Cause::DUPLICATE, "The other machine is at 127.0.0.2.")
    );

    world.power_off(0, false);
    world.run(300);
    assert!(world.is_connected(1, 0));
    assert_eq!(world.servers[0].keys(world.now)[0].note, "Was away: crashed, then duplicate.");
}

#[test]
fn a_step_of_the_wall_clock_either_way_changes_no_timer_and_repeats_no_job_id() {
    let mut world = World::connected(1);
    let first = world.publish(TILL, Job::QUICK);
    world.run(0);
    world.power_off(0, true);
    world.run(0);
    let [short, long] =
        [100, 1000].map(|lifetime_secs| world.publish(TILL, Job { lifetime_secs, ..Job::QUICK }));
    for step in [i64::MIN, 3_600_000_000] {
        world.servers[0].clock_step = step;
        world.run(45);
    }
    assert_eq!([&short, &long].map(|jid| status(&world, jid)), [None, None]);
    world.servers[0].clock_step = i64::MIN;
    world.run(45);
    world.boot(0);
    let last = world.publish(TILL, Job::QUICK);
    world.run(0);
    assert_eq!(
        [&short, &long, &last].map(|jid| status(&world, jid)),
        [Status::LAPSED, Status::RETURNED, Status::RETURNED].map(Some)
    );
    assert!(first < short && long < last);
}

#[test]
fn a_wait_goes_on_for_a_minion_that_works_and_ends_for_one_that_is_silent() {
    let mut world = World::connected(2);
    world.wires[1].dead = true;
    let operator = world.servers[0].hub().add_operator();
    let publication = Publication {
        timeout_ms: Some(5000),
        ..Job { millis: 100_000, ..Job::QUICK }.publication("*")
    };
    world.servers[0].send(operator, &Request::Publish(publication), world.now);
    let mut answers_after = |secs| {
        world.run(secs);
        let replies = world.servers[0].replies(operator, world.now).into_iter();
        replies
            .filter_map(|reply| {
                if let Reply::Answer { minion, answer, .. } = reply {
                    Some((minion, answer))
                } else {
                    None
                }
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(answers_after(9), []);
    assert!(
        matches!(&answers_after(1)[..], [(id, Answer::Silent { sent: true, why })] if id == "till-1" && why.contains("open, but silent"))
    );
    assert!(
        matches!(&answers_after(90)[..], [(id, Answer::Ended { status: Status::RETURNED, .. })] if id == TILL)
    );
}

#[test]
fn deleting_a_key_withdraws_its_queued_jobs() {
    let mut world = World::connected(1);
    world.power_off(0, true);
    world.run(0);
    let jid = world.publish(TILL, Job { lifetime_secs: 3600, ..Job::QUICK });
    let keys = vec![(TILL.into(), world.devices[0].key.public().0)];
    assert_eq!(world.ask(&Request::ChangeKeys { change: KeyChange::Delete, keys }), Reply::Done);
    world.boot(0);
    world.run(60);
    assert_eq!((status(&world, &jid), world.devices[0].runs.len()), (Some(Status::WITHDRAWN), 0));
}

#[test]
fn a_master_that_cannot_write_refuses_jobs_by_name_and_loses_no_result() {
    let mut world = World::connected(1);
    let jid = world.publish(TILL, Job { millis: 5000, ..Job::QUICK });
    world.run(1);
    world.servers[0].set_full(true);
    world.run(120);
    let refusal = world.ask(&Request::Publish(Job::QUICK.publication(TILL)));
    assert!(
        matches!(&refusal, Reply::Failed(why) if why.contains("cannot write its store") && why.ends_with("The job was not sent")),
        "{refusal:?}"
    );
    world.servers[0].set_full(false);
    world.run(60);
    assert_eq!((status(&world, &jid), world.devices[0].runs.len()), (Some(Status::RETURNED), 1));
}

#[test]
fn a_request_is_made_again_after_a_reconnect_and_long_bodies_share_the_lane_with_jobs() {
    let mut world = World::connected(1);
    let long = Value::Bytes(vec![7; 300_000]);
    world.devices[0].memory.requests = vec![(1, long.encode())];
    world.run(0);
    let lost = world.servers[0].take_request();
    world.wires[0].reset(world.now);
    world.run(1);

    let (again, now) = (world.servers[0].take_request(), world.servers[0].now(world.now));
    assert_eq!((&*again.minion, &again.body), (TILL, &long));
    let jid = world.publish(TILL, Job { argument_len: 300_000, ..Job::QUICK });
    world.servers[0].hub().handle_reply(lost.id, Err("for a connection that is gone"), now);
    world.servers[0].hub().handle_reply(again.id, Ok::<_, &str>(again.body), now);
    world.run(0);
    assert!(world.devices[0].memory.replies == [(1, true, long)]);
    assert_eq!(status(&world, &jid), Some(Status::RETURNED));
}

#[test]
fn a_job_stuck_behind_others_on_a_connected_minion_lapses_after_an_hour() {
    let mut world = World::connected(1);
    (0..world.devices[0].config.max_jobs)
        .for_each(|_| drop(world.publish(TILL, Job { millis: 7_200_000, ..Job::QUICK })));
    let stuck = world.publish(TILL, Job::QUICK);
    world.run(7300);
    assert_eq!((status(&world, &stuck), world.devices[0].runs.len()), (Some(Status::LAPSED), 4));
}

#[test]
fn the_historys_age_spares_running_and_queued_jobs_and_states_the_outcome_of_lost_ones() {
    let mut world = World::connected(3);
    world.power_off(1, true);
    world.run(0);
    let long = Job { millis: 3_600_000, ..Job::QUICK };
    let jobs =
        [(TILL, long), ("till-1", Job { lifetime_secs: 7200, ..Job::QUICK }), ("till-2", long)];
    let [running, queued, lost] = jobs.map(|(id, job)| world.publish(id, job));
    world.run(1);
    world.power_off(2, false);
    world.servers[0].clock_step = 30 * 86_400_000_000;
    world.run(3700);
    assert_eq!(status(&world, &running), Some(Status::RETURNED));
    world.boot(1);
    world.run(0);
    assert_eq!(world.servers[0].status(&queued, "till-1"), Some(Status::RETURNED));
    world.run(86_400);
    assert_eq!(world.servers[0].status(&lost, "till-2"), Some(Status::UNKNOWN));
}

#[test]
fn a_denied_key_becomes_pending_once_the_key_before_it_has_expired() {
    let mut world = World::new(0, 1, vec![Device::new(0, 1, NOR), Device::new(1, 1, NOR)]);
    world.devices[1].config.id = world.devices[0].config.id.clone();
    world.kill_server(0, true);
    world.servers[0].policy.auto_accept = false;
    world.servers[0].start(world.now);
    world.boot_all();
    world.power_off(0, true);
    world.run(60);
    assert_eq!(world.report(1, 0).cause, Cause::KEY_DENIED);
    world.run(86_500);
    assert_eq!(world.report(1, 0).cause, Cause::KEY_PENDING);
}

#[test]
fn a_job_that_the_store_refused_is_not_sent_under_the_number_of_another() {
    let mut world = World::new(0, 1, (0..2).map(|index| Device::new(index, 1, NOR)).collect());
    world.devices[0].config.max_jobs = 1;
    world.boot_all();
    let slow = Job { millis: 2000, lifetime_secs: 60, ..Job::PING };
    let jids = [(); 2].map(|()| world.publish(TILL, slow));
    world.run(1);
    world.partitions.insert((0, 0));
    world.run(2);
    // After the first failure the open jobs are offered again. The second has the row id of one.
    world.servers[0].set_full(true);
    for target in ["till-1", TILL] {
        let reply = world.ask(&Request::Publish(Job::PING.publication(target)));
        assert!(!matches!(reply, Reply::Published { .. }), "{reply:?}");
    }
    world.servers[0].set_full(false);
    world.partitions.clear();
    world.run(60);
    assert!(world.devices[0].runs.iter().all(|run| jids.contains(&run.jid)));
    assert!(jids.iter().all(|jid| status(&world, jid) == Some(Status::RETURNED)));
}
