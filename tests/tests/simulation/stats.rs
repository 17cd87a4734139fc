//! The hub's counters.

use skosh_master::{
    control::Request,
    hub::{JobStats, Stats, SubscriberStats},
};

use crate::{server::Job, world::World};

fn stats(world: &mut World) -> Stats {
    world.servers[0].hub().stats()
}

#[test]
fn the_counters_follow_a_job_from_its_request_to_its_results() {
    let mut world = World::connected(3);
    world.power_off(2, true);
    world.run(2);
    let before = stats(&mut world);
    assert_eq!((before.links.opened, before.links.ended, before.jobs), (3, 1, JobStats::default()));

    let listener = world.servers[0].hub().add_operator();
    world.servers[0].send(listener, &Request::Listen { tags: "salt/job/*".into() }, world.now);
    world.publish("*", Job { argument_len: 300, result_len: 1000, ..Job::QUICK });
    world.run(0);
    world.devices[0].memory.requests = vec![(1, vec![0xc0])];
    world.run(10);

    let after = stats(&mut world);
    assert_eq!(after.jobs, JobStats { published: 1, sent: 2, results: 3 });
    // The job is announced, and so is each return. A lapse has no event.
    assert_eq!(
        after.subscribers,
        SubscriberStats { requests: 2, events_sent: 3, events_dropped: 0 }
    );
    assert_eq!(after.links.requests, 1);
    assert!((600..1200).contains(&(after.links.bytes_sent - before.links.bytes_sent)));
    assert!((2000..2600).contains(&(after.links.bytes_received - before.links.bytes_received)));
    // One commit has the job, one has both returns, and one has the lapse.
    assert_eq!((after.store.commits - before.store.commits, after.store.failed_commits), (3, 0));

    world.servers[0].set_full(true);
    world.ask(&Request::Publish(Job::QUICK.publication("*")));
    let failed = stats(&mut world).store;
    assert_eq!((failed.commits, failed.failed_commits), (after.store.commits, 1));
}
