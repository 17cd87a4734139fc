//! The master's filing of the jobs that minions give themselves.

use skosh_data::{calendar::WallTime, map, value::Value};
use skosh_master::control::{Publication, Request};

use crate::{server::Job, world::World};

const STARTED: WallTime = WallTime(1_800_000_000_000_000);

/// Has the minion report a run, and returns whether it was told that the master has it.
fn report(world: &mut World, request: u32) -> bool {
    let body = map! {
        "jid" => STARTED.jid(), "fun" => "test.ping", "status" => 0, "retcode" => 0,
        "return" => Value::Bytes(vec![0xc3]),
    };
    deliver(world, request, &body)
}

/// As [`report`], for any report of the first minion's.
pub fn deliver(world: &mut World, request: u32, body: &Value) -> bool {
    world.devices[0].memory.requests = vec![(request, body.encode())];
    world.run(1);
    let now = world.servers[0].now(world.now);
    let asked = world.servers[0].take_request();
    let hub = world.servers[0].hub();
    let reply = hub.store_scheduled(&asked, now);
    hub.handle_reply(asked.id, reply, now);
    world.devices[0].memory.requests.clear();
    world.run(1);
    world.devices[0].memory.replies.iter().any(|(id, ok, _)| *id == request && *ok)
}

fn take_id(world: &mut World, time: WallTime) {
    let publication = Publication { jid: Some(time.jid()), ..Job::QUICK.publication("*") };
    world.ask(&Request::Publish(publication));
}

#[test]
fn a_result_is_acknowledged_only_once_it_is_stored() {
    let mut world = World::connected(1);
    world.servers[0].set_full(true);
    assert!(!report(&mut world, 1));
    world.servers[0].set_full(false);
    world.run(60);
    assert!(report(&mut world, 2));
    world.kill_server(0, false);
    assert_eq!(world.servers[0].outcomes().len(), 1);
}

#[test]
fn a_job_whose_id_is_taken_is_filed_once_under_one_of_the_next_fifteen() {
    let mut world = World::connected(1);
    take_id(&mut world, STARTED);
    assert!(report(&mut world, 1) && report(&mut world, 2));
    let outcomes: Vec<_> = world.servers[0].outcomes().into_iter().collect();
    let [(_, (_, others)), ((jid, _), (_, own))] = &outcomes[..] else { panic!("{outcomes:?}") };
    assert!(*own == [0xc3] && others != own);

    let stride = WallTime::from_jid(jid).unwrap().0 - STARTED.0;
    for (taken, is_filed) in [(15, true), (16, false)] {
        let mut world = World::connected(1);
        (0..taken).for_each(|step| take_id(&mut world, WallTime(STARTED.0 + step * stride)));
        assert_eq!(report(&mut world, 1), is_filed);
    }
}
