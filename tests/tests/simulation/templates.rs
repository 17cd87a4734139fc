//! A template's call is exempt from blackout and from a minion's job limit. No other job is,
//! whatever its user is called.

use skosh_api::{call::TEMPLATE_USER, policy::BLACKOUT};
use skosh_data::{args::Arguments, map, value::Value};
use skosh_master::{
    control::{Publication, Request},
    hub::{Command, SaltMaster},
};

use crate::{server::Job, world::World};

const TILL: &str = "till-0";
const SALT: SaltMaster = SaltMaster(0);

/// It claims in every way to be a template's call.
fn claim(jid: &str) -> Publication {
    let (jid, user) = (Some(jid.into()), TEMPLATE_USER.into());
    Publication { jid, user, is_from_template: true, ..Job::QUICK.publication(TILL) }
}

fn publish_in_process(world: &mut World, publication: Publication) {
    let now = world.servers[0].now(world.now);
    let hub = world.servers[0].hub();
    let peer = hub.add_operator();
    hub.handle_request(peer, Request::Publish(publication), now);
    world.run(0);
}

fn publish_by_socket(world: &mut World, publication: Publication) {
    world.ask(&Request::Publish(publication));
    world.run(0);
}

/// The jobs that the minion has begun, and whether it took each for a template's.
fn begun(world: &World) -> Vec<(&str, bool)> {
    world.devices[0].runs.iter().map(|run| (&run.jid[..], run.is_from_template)).collect()
}

fn was_blacked_out(world: &World, jid: &str) -> bool {
    world.servers[0].outcomes()[&(jid.into(), TILL.into())].1 == Value::from(BLACKOUT).encode()
}

#[test]
fn the_socket_can_neither_send_the_name_nor_pass_a_blackout() {
    let mut world = World::connected(1);
    publish_by_socket(&mut world, claim("plain"));
    let now = world.servers[0].now(world.now);
    world.servers[0].hub().handle_pillar(&TILL.into(), &map! { "minion_blackout" => true }, now);
    publish_by_socket(&mut world, claim("blocked"));
    publish_in_process(&mut world, Publication { user: "root".into(), ..claim("template") });
    assert_eq!(begun(&world), [("plain", false), ("template", true)]);
    assert!(was_blacked_out(&world, "blocked"));
}

#[test]
fn only_a_template_passes_a_full_window_and_the_store_keeps_the_difference() {
    let mut world = World::connected(1);
    let window = usize::from(world.devices[0].config.max_jobs);
    for _ in 0..window {
        world.publish(TILL, Job { millis: 3_600_000, ..Job::QUICK });
    }
    world.run(0);
    world.kill_server(0, true);
    world.servers[0].start(world.now);
    world.partitions.insert((0, 0));
    publish_by_socket(&mut world, Publication { lifetime_ms: 600_000, ..claim("waits") });
    publish_in_process(&mut world, Publication { lifetime_ms: 600_000, ..claim("template") });
    assert_eq!(begun(&world).len(), window);

    world.kill_server(0, true);
    world.servers[0].start(world.now);
    world.partitions.clear();
    world.run(120);
    assert_eq!(begun(&world)[window..], [("template", true)]);
}

#[test]
fn salt_can_neither_send_the_name_nor_pass_a_blackout() {
    let mut world = World::connected(1);
    world.servers[0].hub().join_salt(&["salt".into()]).unwrap();
    for (jid, is_blackout) in [("plain", false), ("blocked", true)] {
        let now = world.servers[0].now(world.now);
        let hub = world.servers[0].hub();
        let name = hub.accepted_key(&TILL.into()).unwrap();
        hub.salt_accepts(SALT, &name, now).unwrap();
        hub.clear_for_salt(SALT, &name, hub.key_snapshot(SALT, &name).unwrap().link.unwrap(), now);
        let (_, grains) = hub.grains_for_salt(&name).unwrap();
        hub.set_salt_pillar(SALT, &name, &map! { "minion_blackout" => is_blackout }, grains);
        let command = Command {
            jid: jid.into(),
            target: claim(jid).target,
            user: TEMPLATE_USER.into(),
            calls: vec![("cmd.run".into(), Arguments::from_salt(vec![0.into(), 1.into()]))],
            queue: None,
            receipt: Vec::new(),
        };
        hub.publish_for_salt(SALT, &command, &[name], now).unwrap();
        world.run(1);
    }
    assert_eq!(begun(&world), [("plain", false)]);
    assert!(was_blacked_out(&world, "blocked"));
}
