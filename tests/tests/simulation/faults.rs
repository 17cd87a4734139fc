//! Seeded runs of jobs and faults, and what must be true after each.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use skosh_core::{
    backoff::LAST_CEILING,
    job::Status,
    minion::{Policy, Slot},
    ring::{Storage, model::Flash},
    time::{Duration, Instant},
    wire::{Capabilities, HANDSHAKE_TIMEOUT, MAX_FRAME},
};
use skosh_master::control::{Publication, Reply, Request};

use crate::{
    device::{Device, FILE, NOR},
    seeds::{self, DEFAULT_SEEDS},
    server::Job,
    world::World,
};

const ACTIONS: usize = 60;
const LONGEST_LIFETIME: u64 = 200;
const LONGEST_JOB_MS: u32 = 40_000;
/// What a handshake may take at the worst latency.
const HANDSHAKE: Duration = Duration::from_secs(3);

/// A fault that the checks are not told of, to show that they notice.
#[derive(Clone, Copy, PartialEq)]
enum Sabotage {
    /// The ledger says that it has synced, and has kept nothing.
    Ledger,
    Heartbeat,
}

struct Trial {
    world: World,
    rng: Rng,
    sabotage: Option<Sabotage>,
    /// Whether minions' storage may be full or rolled back in this run.
    unsound_storage: bool,
    /// Each device's flash as it once was.
    old_flash: Vec<Option<Flash>>,
    /// When each device's flash, and each master's store, was last put back.
    rolled_back: BTreeMap<usize, Instant>,
    restored: BTreeMap<usize, Instant>,
    /// The jobs that an operator was told are on their way: master, job id, minion, and when.
    promised: Vec<(usize, String, String, Instant)>,
}

/// Each may be missing, as it is in an older minion. An older master uses none of them.
pub fn some_capabilities(rng: &mut Rng) -> Capabilities {
    let each = [Capabilities::NOTICES, Capabilities::RESUME, Capabilities::DEFLATE];
    each.into_iter().filter(|_| rng.u8(..4) > 0).fold(Capabilities::NONE, |all, one| all | one)
}

impl Trial {
    fn new(seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let servers = rng.usize(1..=3);
        let device = |index| {
            let mut device = Device::new(index, servers, rng.choice([NOR, FILE]).unwrap());
            let failover = |failback| Policy::Failover { first: Slot(index % servers), failback };
            device.config.policy = rng
                .choice([
                    Policy::All,
                    Policy::All,
                    failover(None),
                    failover(Some(Duration::from_secs(45))),
                    Policy::Single,
                ])
                .unwrap();
            device.config.max_frame = rng.choice([256, 1024, 16384]).unwrap();
            device.config.capabilities = some_capabilities(&mut rng);
            device.config.max_call = 4000;
            device.config.max_jobs = rng.u8(1..=3);
            device
        };
        let mut world = World::new(seed, servers, (0..1 + seed as usize % 2).map(device).collect());
        world.latency = rng.choice([0, 20, 400]).unwrap();
        world.deaf_to_deadlines = sabotage == Some(Sabotage::Heartbeat);
        world.boot_all();
        let old_flash = vec![None; world.devices.len()];
        let unsound_storage = rng.bool();
        Self {
            world,
            rng,
            sabotage,
            unsound_storage,
            old_flash,
            rolled_back: BTreeMap::new(),
            restored: BTreeMap::new(),
            promised: vec![],
        }
    }

    fn act(&mut self) {
        let (device, server) = (
            self.rng.usize(..self.world.devices.len()),
            self.rng.usize(..self.world.servers.len()),
        );
        match self.rng.u8(..20) {
            0..8 => self.publish(server),
            8..11 => self.harm_network(device, server),
            11..14 => self.harm_device(device),
            14..16 => self.harm_server(server),
            _ => self.heal(),
        }
        // Often only a few steps pass, so that the next fault lands in the middle of an exchange.
        let pause = match self.rng.u8(..4) {
            0 => return (0..self.rng.u8(..8)).for_each(|_| _ = self.world.step()),
            1 => self.rng.u64(..=2 * self.world.latency),
            2 => self.rng.u64(..2000),
            _ => self.rng.u64(..20_000),
        };
        self.world.run_until(self.world.now + Duration::from_millis(pause));
    }

    fn publish(&mut self, server: usize) {
        let rng = &mut self.rng;
        let is_ping = rng.u8(..4) == 0;
        // Only a read-only job, which skips the flash, can have a result of more than a frame.
        let longest = if is_ping && rng.u8(..4) == 0 { MAX_FRAME as u32 + 1 } else { 3000 };
        let job = Job {
            function: if is_ping { "test.ping" } else { "cmd.run" },
            millis: rng.choice([0, 0, 300, 5000, LONGEST_JOB_MS]).unwrap(),
            result_len: rng.choice([1, 1, 300, longest]).unwrap(),
            argument_len: rng.choice([0, 0, 0, 3000, 5000]).unwrap(),
            lifetime_secs: rng.choice([5, 60, LONGEST_LIFETIME]).unwrap(),
        };
        // Every master gives the same job, as when one from Salt comes through two bridges.
        let shared = (rng.u8(..5) == 0).then(|| format!("shared-{}", rng.u32(..)));
        for index in
            (0..self.world.servers.len()).filter(|&index| index == server || shared.is_some())
        {
            let (now, master) = (self.world.now, &mut self.world.servers[index]);
            let request =
                Request::Publish(Publication { jid: shared.clone(), ..job.publication("*") });
            if master.hub.is_some()
                && let Reply::Published { jid, minions, .. } = master.ask(&request, now)
            {
                self.promised
                    .extend(minions.into_iter().map(|minion| (index, jid.clone(), minion, now)));
            }
        }
    }

    fn harm_network(&mut self, device: usize, server: usize) {
        let world = &mut self.world;
        let Some(wire) =
            world.wires.iter_mut().rfind(|wire| (wire.device, wire.server) == (device, server))
        else {
            return;
        };
        let pipe = if self.rng.bool() { &mut wire.up } else { &mut wire.down };
        match self.rng.u8(..7) {
            0 => pipe
                .in_flight
                .iter_mut()
                .filter(|(_, bytes)| bytes.len() > 1)
                .take(1)
                .for_each(|(_, bytes)| _ = bytes.remove(self.rng.usize(..bytes.len()))),
            1 => pipe
                .in_flight
                .iter_mut()
                .for_each(|(arrival, _)| *arrival = *arrival + Duration::from_secs(25)),
            2 => wire.dead = true,
            3 => wire.reset(world.now),
            4 | 5 => pipe.left = Some(self.rng.usize(..3000)),
            _ => _ = world.partitions.insert((device, server)),
        }
    }

    fn harm_device(&mut self, index: usize) {
        match self.rng.u8(..if self.unsound_storage { 7 } else { 4 }) {
            0 | 1 => self.world.devices[index].flash().cut_power_after(self.rng.u64(..400)),
            2 => self.world.devices[index].flash().cut_power_after(self.rng.u64(..10_000)),
            3 => {
                self.world.power_off(index, self.rng.bool());
                if self.rng.bool() {
                    self.boot(index);
                }
            }
            4 => self.world.devices[index].flash().set_failing(true),
            5 => self.old_flash[index] = Some(self.world.devices[index].flash().clone()),
            _ => {
                self.world.power_off(index, false);
                let flash = self.world.devices[index].flash();
                *flash =
                    self.old_flash[index].clone().unwrap_or_else(|| Flash::new(flash.geometry()));
                self.rolled_back.insert(index, self.world.now);
            }
        }
    }

    fn harm_server(&mut self, index: usize) {
        match self.rng.u8(..5) {
            0 => self.world.servers[index].set_full(true),
            1 | 2 => self.world.servers[index].take_copy(),
            kind => {
                self.world.kill_server(index, self.rng.bool());
                // A master notices an undeclared restore from what its minions remember. If they
                // may have forgotten too, only a declared restore keeps jobs from running twice.
                if kind == 4 && self.world.servers[index].restore(self.unsound_storage) {
                    self.restored.insert(index, self.world.now);
                    // A restore takes time. If the clock stood still, two jobs could get one id.
                    self.world.servers[index].clock_step += 1000;
                }
                if self.rng.bool() {
                    self.world.servers[index].start(self.world.now);
                }
            }
        }
    }

    fn boot(&mut self, index: usize) {
        let device = &mut self.world.devices[index];
        if self.sabotage == Some(Sabotage::Ledger) && device.core.is_none() {
            *device.flash() = Flash::new(device.flash().geometry());
        }
        self.world.boot(index);
    }

    fn heal(&mut self) {
        self.world.partitions.clear();
        for server in &mut self.world.servers {
            server.set_full(false);
            server.start(self.world.now);
        }
        for index in 0..self.world.devices.len() {
            self.world.devices[index].flash().set_failing(false);
            self.boot(index);
        }
    }

    fn end_faults(&mut self) {
        self.heal();
        self.world.wires.iter_mut().for_each(|wire| wire.call_off_cuts());
        self.world.devices.iter_mut().for_each(|device| device.flash().cut_power_after(u64::MAX));
    }

    /// Every connection from the time of the faults either proves to work or is given up by both
    /// ends within the longest timeout. From then on, one back-off must be enough.
    fn check_reconnection(&mut self) {
        let world = &mut self.world;
        let limit = world.now + HANDSHAKE_TIMEOUT + HANDSHAKE;
        let mut settled = world.now;
        let links = |world: &World| {
            let pairs = (0..world.devices.len())
                .flat_map(|device| (0..world.servers.len()).map(move |server| (device, server)));
            pairs.filter(|&(device, server)| world.is_connected(device, server)).count()
        };
        let mut connected = links(world);
        while world.now < limit {
            let in_doubt = !world.hung_dials.is_empty()
                || world.wires.iter().any(|wire| {
                    wire.dead || !wire.has_minion() || !world.is_connected(wire.device, wire.server)
                });
            world.run_until(world.next_event().unwrap_or(limit).clamp(world.now, limit));
            if in_doubt || links(world) < connected {
                settled = world.now;
            }
            connected = links(world);
        }
        assert!(
            world.wires.iter().all(|wire| !wire.dead),
            "a connection that swallows all bytes was not given up"
        );

        world.run_until(world.now.max(settled + LAST_CEILING + HANDSHAKE));
        for (index, device) in world.devices.iter().enumerate() {
            let connected = (0..world.servers.len())
                .filter(|&server| world.is_connected(index, server))
                .count();
            let wanted = if device.config.policy == Policy::All { world.servers.len() } else { 1 };
            assert!(
                connected >= wanted,
                "minion {index} has {connected} masters one back-off after the faults"
            );
        }
    }

    /// Lets all jobs end or lapse. A minion that uses one master at a time is made to meet each.
    fn drain(&mut self) {
        let world = &mut self.world;
        world.run(LONGEST_LIFETIME);
        let unfinished = |world: &World, server: usize| world.servers[server].count("runs") > 0;
        for server in 0..world.servers.len() {
            let is_single = |device: &Device| device.config.policy == Policy::Single;
            if !unfinished(world, server) && !world.devices.iter().any(is_single) {
                continue;
            }
            (0..world.servers.len())
                .filter(|&other| other != server)
                .for_each(|other| world.kill_server(other, true));
            world.run(2 * LAST_CEILING.as_secs() + HANDSHAKE.as_secs());
            for _ in 0..ACTIONS {
                if unfinished(world, server) {
                    world.run(u64::from(LONGEST_JOB_MS / 1000));
                }
            }
            world.servers.iter_mut().for_each(|server| server.start(world.now));
        }
    }

    fn check_jobs(&mut self) {
        let outcomes: Vec<_> = self.world.servers.iter().map(|server| server.outcomes()).collect();
        let survived = |losses: &BTreeMap<usize, Instant>, index, since| {
            losses.get(&index).is_none_or(|&lost| lost < since)
        };
        for (index, server) in self.world.servers.iter().enumerate() {
            assert_eq!(server.count("runs"), 0, "master {index} has jobs with no stated outcome");
            let open = self
                .world
                .wires
                .iter()
                .filter(|wire| wire.server == index && wire.peer.is_some())
                .count();
            assert_eq!(
                server.hub.as_ref().unwrap().connections(),
                open,
                "master {index} keeps a closed connection"
            );
        }
        for (server, jid, minion, when) in &self.promised {
            let is_stated = outcomes[*server].contains_key(&(jid.clone(), minion.clone()));
            assert!(
                is_stated || !survived(&self.restored, *server, *when),
                "job {jid} of {minion} has no stated outcome"
            );
        }

        for (index, device) in self.world.devices.iter_mut().enumerate() {
            let (written, capacity) =
                (device.flash().bytes_written(), device.flash().geometry().size());
            for run in &device.runs {
                let key = (run.jid.clone(), device.config.id.to_string());
                let outcome = outcomes[usize::from(run.ticket.store.0[0])].get(&key);
                let is_garbled =
                    outcome.is_some_and(|it| it.0 == Status::RETURNED && it.1 != run.result);
                assert!(!is_garbled, "job {} has another's result", run.jid);
            }
            let mut ran = BTreeSet::new();
            for run in device.runs.iter().filter(|run| !run.read_only) {
                let (server, jid) = (usize::from(run.ticket.store.0[0]), &run.jid);
                // Only the ledger stops a job from running once for each master. One master never
                // repeats a job, even if the ledger is lost.
                let by = (self.unsound_storage || !jid.starts_with("shared")).then_some(server);
                assert!(ran.insert((jid, by)), "job {jid} ran twice on minion {index}");

                let outcome = outcomes[server].get(&(jid.clone(), device.config.id.to_string()));
                let denied =
                    [Status::LAPSED, Status::BUSY, Status::TOO_LARGE, Status::RAN_ELSEWHERE];
                let is_denied = outcome.is_some_and(|(status, _)| denied.contains(status));
                assert!(
                    !is_denied || self.restored.contains_key(&server),
                    "job {jid} ran on minion {index}, and is said not to have"
                );

                let Some((kept, written_then)) = run.kept else { continue };
                if survived(&self.rolled_back, index, kept)
                    && survived(&self.restored, server, kept)
                {
                    // With its padding and checkpoints, this much writing can take a ring all the
                    // way round.
                    let may_be_cut = written.abs_diff(written_then) > capacity / 16;
                    let is_recorded = outcome.is_some_and(|(status, body)| {
                        (*status, body) == (Status::RETURNED, &run.result)
                            || (*status == Status::CUT && may_be_cut)
                    });
                    assert!(
                        is_recorded,
                        "the result of job {jid} reached the ledger of minion {index}, and is recorded as {:?}",
                        outcome.map(|(status, _)| status)
                    );
                }
            }
        }
    }
}

/// Something that a run led to, which shows that its faults had an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Ended(u8),
    JobResumed,
    ResultResumed,
}

fn trial(seed: u64, sabotage: Option<Sabotage>) -> Vec<Effect> {
    let mut trial = Trial::new(seed, sabotage);
    (0..ACTIONS).for_each(|_| trial.act());
    trial.end_faults();
    trial.check_reconnection();
    trial.drain();
    trial.check_jobs();
    let World { mut servers, resumed, .. } = trial.world;
    let outcomes = servers.iter().flat_map(|server| server.outcomes().into_values());
    let mut effects: Vec<_> = outcomes.map(|(status, _)| Effect::Ended(status.0)).collect();
    effects.extend((resumed > 0).then_some(Effect::JobResumed));
    let has_resumed = servers.iter_mut().any(|server| server.hub().stats().links.resumed > 0);
    effects.extend(has_resumed.then_some(Effect::ResultResumed));
    effects
}

#[test]
fn seeded_no_job_runs_twice_no_result_is_lost_and_every_minion_comes_back() {
    let endings = [
        Status::RETURNED,
        Status::INTERRUPTED,
        Status::UNKNOWN,
        Status::RAN_ELSEWHERE,
        Status::LAPSED,
        Status::TOO_LARGE,
    ];
    let endings = endings.map(|status| Effect::Ended(status.0));
    let wanted = [&endings[..], &[Effect::JobResumed, Effect::ResultResumed]].concat();
    seeds::run(&wanted, |seed| trial(seed, None));
}

#[test]
fn a_broken_ledger_and_a_broken_heartbeat_are_noticed() {
    for (sabotage, complaint) in
        [(Sabotage::Ledger, "reached the ledger"), (Sabotage::Heartbeat, "was not given up")]
    {
        assert!(
            (0..DEFAULT_SEEDS).any(|seed| seeds::complaint(|| trial(seed, Some(sabotage)))
                .is_err_and(|why| why.contains(complaint))),
            "{complaint}"
        );
    }
}
