//! The hub's half of the bridge, on virtual time. The test takes the place of the bridge's tasks.

use skosh_core::{cause::Cause, job::Status, time::Duration};
use skosh_data::{args::Arguments, map, value::Value};
use skosh_master::{
    control::{Answer, KeyChange, KeyState, Request, Targeting, Trouble},
    hub::{
        Command, DROP_PATIENCE, Hub, MAX_PILLAR_BYTES, Now, PendingReturn, SALT_JOB_LIFETIME,
        STAND_IN_AFTER, SaltMaster,
    },
    store::KeyName,
};

use crate::{
    device::{Device, NOR},
    world::World,
};

const ONE: SaltMaster = SaltMaster(0);
const TWO: SaltMaster = SaltMaster(1);

/// One device, which two Salt masters accept.
struct Site {
    world: World,
    name: KeyName,
}

impl Site {
    fn new() -> Self {
        let device = Device::new(0, 1, NOR);
        let name = KeyName { id: "till-0".into(), key: device.key.public() };
        let mut site = Self { world: World::new(0, 1, vec![device]), name };
        site.world.servers[0].policy.auto_accept = false;
        site.restart();
        site.world.boot_all();
        site.world.run(1);
        for master in [ONE, TWO] {
            site.hub(|hub, name, now| hub.salt_accepts(master, name, now)).unwrap();
            site.clear(master);
        }
        site
    }

    fn restart(&mut self) {
        self.world.kill_server(0, true);
        self.world.servers[0].start(self.world.now);
        self.hub(|hub, _, _| hub.join_salt(&["one".into(), "two".into()])).unwrap();
    }

    fn hub<T>(&mut self, act: impl FnOnce(&mut Hub, &KeyName, Now) -> T) -> T {
        let now = self.world.servers[0].now(self.world.now);
        act(self.world.servers[0].hub(), &self.name, now)
    }

    fn clear(&mut self, master: SaltMaster) {
        self.hub(|hub, name, now| {
            let link = hub.key_snapshot(master, name).unwrap().link.unwrap();
            hub.clear_for_salt(master, name, link, now);
        });
        self.world.run(1);
    }

    fn publish(
        &mut self,
        master: SaltMaster,
        jid: &str,
        calls: &[(&str, Vec<Value>)],
        lifetime: Duration,
    ) {
        let call = |(function, arguments): &(&str, Vec<Value>)| {
            (function.to_string(), Arguments::from_salt(arguments.clone()))
        };
        let command = Command {
            jid: jid.into(),
            target: Targeting::new("glob", &"*".into()),
            user: "root".into(),
            calls: calls.iter().map(call).collect(),
            queue: Some(lifetime).filter(|&it| it != SALT_JOB_LIFETIME),
            receipt: jid.into(),
        };
        self.hub(|hub, _, now| {
            let keys = hub.select_for_salt(master, &command.target).unwrap();
            hub.publish_for_salt(master, &command, &keys, now).unwrap();
        });
        self.world.run(1);
    }

    /// A command with a function for each of `seconds`, which takes that long.
    fn run(&mut self, master: SaltMaster, jid: &str, seconds: &[u32]) {
        let calls: Vec<_> =
            seconds.iter().map(|it| ("cmd.run", vec![(it * 1000).into(), 2000.into()])).collect();
        self.publish(master, jid, &calls, SALT_JOB_LIFETIME);
    }

    /// Takes all that is pending: each job's id, and its answers.
    fn returns(&mut self, master: SaltMaster) -> Vec<(String, Vec<Answer>)> {
        let next = |hub: &mut Hub, name: &KeyName, now| {
            let PendingReturn::Ready(pending) = hub.pending_return(master, name, now).unwrap()
            else {
                return None;
            };
            hub.handle_return_given(name, &pending, now);
            Some((
                String::from_utf8(pending.receipt).unwrap(),
                pending.answers.into_iter().map(|(_, it)| it).collect(),
            ))
        };
        std::iter::from_fn(|| self.hub(next)).collect()
    }

    fn statuses(&mut self, master: SaltMaster) -> Vec<Vec<Status>> {
        let status = |answer: &Answer| match answer {
            Answer::Ended { status, .. } => *status,
            Answer::Silent { .. } => panic!("{answer:?}"),
        };
        self.returns(master)
            .iter()
            .map(|(_, answers)| answers.iter().map(status).collect())
            .collect()
    }

    fn set_pillar(&mut self, master: SaltMaster, pillar: &Value) {
        self.hub(|hub, name, _| {
            hub.set_salt_pillar(master, name, pillar, hub.grains_for_salt(name).unwrap().1);
        });
        self.world.run(1);
    }

    fn runs(&self) -> usize {
        self.world.devices[0].runs.len()
    }

    fn refuse(&mut self, master: SaltMaster) {
        let why = Trouble { cause: Cause::SALT_PENDING, detail: String::new() };
        self.hub(|hub, name, now| hub.salt_refuses(master, name, why, now));
        self.world.run(5);
    }

    fn state(&mut self) -> KeyState {
        self.world.servers[0].keys(self.world.now)[0].state
    }
}

#[test]
fn a_result_stays_pending_through_a_kill_and_a_history_that_overflows() {
    let mut site = Site::new();
    site.run(ONE, "held", &[0]);
    site.world.servers[0].policy.job_cache_size = 16;
    site.restart();
    site.world.run(31);
    site.clear(TWO);
    for jid in ["a", "b"] {
        site.run(TWO, jid, &[0]);
        assert_eq!(site.returns(TWO).len(), 1);
    }
    assert_eq!(site.returns(ONE).into_iter().map(|(jid, _)| jid).collect::<Vec<_>>(), ["held"]);
    assert_eq!(site.returns(ONE), []);
}

#[test]
fn an_absent_device_is_never_answered_for_and_its_job_lapses_unless_queued() {
    let mut site = Site::new();
    site.world.power_off(0, true);
    site.world.run(1);
    site.run(ONE, "plain", &[0]);
    site.publish(
        ONE,
        "queued",
        &[("cmd.run", vec![0.into(), 1.into()])],
        Duration::from_secs(7200),
    );
    site.publish(ONE, "ask", &[("saltutil.find_job", vec!["queued".into()])], SALT_JOB_LIFETIME);
    site.world.run(SALT_JOB_LIFETIME.as_secs());
    assert_eq!((site.returns(ONE), site.world.servers[0].count("salt_debts")), (vec![], 1));

    site.world.boot(0);
    site.world.run(60);
    assert_eq!(site.runs(), 0, "Salt has not been asked whether it still accepts the key");
    site.clear(ONE);
    assert_eq!((site.statuses(ONE), site.runs()), (vec![vec![Status::RETURNED]], 1));
}

#[test]
fn a_job_that_waited_too_long_for_salts_word_is_not_sent() {
    let mut site = Site::new();
    site.hub(|hub, name, _| hub.hold_for_salt(ONE, name));
    site.run(ONE, "old", &[0]);
    site.world.run(SALT_JOB_LIFETIME.as_secs());
    site.clear(ONE);
    assert_eq!((site.returns(ONE), site.runs()), (vec![], 0));
}

#[test]
fn a_running_job_is_vouched_for_through_a_drop_of_two_minutes_and_no_longer() {
    let mut site = Site::new();
    site.run(ONE, "long", &[3600]);
    site.world.power_off(0, false);
    let mut ask_after = |seconds: u64| {
        site.world.run(seconds);
        // The simulated device is off, so it never reads these arguments.
        site.publish(
            ONE,
            &format!("ask{seconds}"),
            &[("saltutil.find_job", vec!["long".into()])],
            SALT_JOB_LIFETIME,
        );
        assert_eq!(site.returns(ONE), [], "the device has a moment to answer for itself");
        site.world.run(STAND_IN_AFTER.as_secs());
        site.returns(ONE).pop().and_then(|(_, answers)| answers[0].value().get("fun").cloned())
    };
    assert_eq!(ask_after(0), Some("cmd.run".into()));
    assert_eq!(ask_after(DROP_PATIENCE.as_secs() - 12), Some("cmd.run".into()));
    assert_eq!(ask_after(10), None);
}

#[test]
fn a_compound_command_runs_in_order_and_stops_where_it_was_interrupted() {
    let mut site = Site::new();
    site.run(ONE, "three", &[10, 10, 0]);
    assert_eq!(site.runs(), 1);
    site.world.run(12);
    assert_eq!((site.runs(), site.returns(ONE)), (2, vec![]));
    site.world.power_off(0, true);
    site.world.boot(0);
    site.world.run(5);
    assert_eq!(site.statuses(ONE), [[Status::RETURNED, Status::INTERRUPTED, Status::LAPSED]]);
}

#[test]
fn one_job_from_two_salt_masters_runs_and_returns_once_whatever_its_id() {
    let mut site = Site::new();
    let jid = "an id that a device could not hold, as Salt's API allows";
    site.run(ONE, jid, &[0, 0]);
    site.run(TWO, jid, &[0, 0]);
    assert_eq!((site.runs(), site.returns(ONE).len(), site.returns(TWO).len()), (2, 1, 0));
}

#[test]
fn a_withdrawn_key_loses_that_masters_jobs_and_with_the_last_master_its_place() {
    let mut site = Site::new();
    site.hub(|hub, name, _| hub.hold_for_salt(ONE, name));
    site.run(ONE, "waiting", &[0]);
    site.refuse(ONE);
    assert_eq!(site.world.servers[0].status("waiting", "till-0"), Some(Status::WITHDRAWN));
    assert_eq!(
        (site.state(), site.world.report(0, 0).salt),
        (KeyState::Accepted, Cause::SALT_PENDING)
    );
    site.restart();
    let selected = |site: &mut Site, master| {
        site.hub(|hub, _, _| hub.select_for_salt(master, &Targeting::new("glob", &"*".into())))
            .unwrap()
            .len()
    };
    assert_eq!([ONE, TWO].map(|master| selected(&mut site, master)), [0, 1]);

    site.world.run(31);
    site.refuse(TWO);
    assert_eq!((site.state(), selected(&mut site, TWO), site.runs()), (KeyState::Pending, 0, 0));
}

#[test]
fn a_rejection_here_overrides_salt() {
    let mut site = Site::new();
    let keys = vec![(site.name.id.to_string(), site.name.key.0)];
    site.world.ask(&Request::ChangeKeys { change: KeyChange::Reject, keys });
    assert!(site.hub(|hub, name, now| hub.salt_accepts(ONE, name, now)).is_err());
    assert_eq!(
        (site.state(), site.world.servers[0].count("salt_accepted")),
        (KeyState::Rejected, 0)
    );
}

#[test]
fn a_target_that_needs_pillar_never_takes_in_a_device_whose_pillar_is_unknown() {
    let mut site = Site::new();
    let target = Targeting::new("compound", &"not I@role:till".into());
    assert_eq!(site.hub(|hub, _, _| hub.select_for_salt(ONE, &target)).unwrap(), []);
}

#[test]
fn after_a_restart_only_a_known_blackout_spares_the_wait_for_pillar_and_it_holds() {
    let mut site = Site::new();
    site.set_pillar(TWO, &map! { "minion_blackout" => true });
    site.restart();
    site.world.run(31);
    let is_resuming = |hub: &mut Hub, name: &KeyName, _| {
        [ONE, TWO].map(|master| hub.key_snapshot(master, name).unwrap().is_resuming)
    };
    assert_eq!(site.hub(is_resuming), [false, true]);

    // One master's pillar does not lift the blackout in the other's last.
    site.set_pillar(ONE, &map! {});
    site.clear(TWO);
    site.run(TWO, "blocked", &[0]);
    site.set_pillar(TWO, &map! {});
    site.run(TWO, "free", &[0]);
    assert_eq!((site.runs(), site.hub(is_resuming)), (1, [false, false]));
}

#[test]
fn pillars_past_their_bound_are_not_kept_but_their_blackout_holds() {
    let mut site = Site::new();
    let pillar = |len: usize, is_blackout: bool| {
        map! { "minion_blackout" => is_blackout, "key" => Value::Bytes(vec![0; len]) }
    };
    let is_kept = |hub: &mut Hub, name: &KeyName, _| hub.salt_pillar(&name.id, Some(TWO)).is_some();
    site.set_pillar(ONE, &pillar(MAX_PILLAR_BYTES - 1000, false));
    site.set_pillar(TWO, &pillar(1000, true));
    site.run(TWO, "blocked", &[0]);
    assert_eq!((site.hub(is_kept), site.runs()), (false, 0));

    site.refuse(ONE);
    site.set_pillar(TWO, &pillar(1000, true));
    assert!(site.hub(is_kept));
}
