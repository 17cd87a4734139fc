//! Who gets in: the verdict on each hello, and a minion's arrival and departure.

use std::net::IpAddr;

use skosh_core::{
    cause::Cause,
    job::Status,
    key::PublicKey,
    master::Memory,
    pins::Hints,
    wire::{Digest, Hello, Role},
};
use skosh_data::map;

use super::{Hub, Peer, fleet::Device, link::Session};
use crate::{
    control::KeyState,
    store::{KeyName, KeyRecord},
};

/// How many pending and denied keys are kept. Newcomers past that are told "busy".
pub const MAX_UNACCEPTED: usize = 2000;
/// How many of those may come from one IPv4 address or IPv6 /64, which can be a whole site.
pub const MAX_UNACCEPTED_BY_ADDRESS: usize = 1000;
/// How many keys of any kind are kept. It matters only with `auto_accept`.
pub const MAX_KEYS: usize = 100_000;
/// How many connections one key may have that only make requests.
pub const MAX_CALLERS: usize = 16;
/// The most unfinished jobs that a minion can ask for at a time.
const MAX_WINDOW: u8 = 32;

impl Hub {
    pub(super) fn handle_hello(
        &mut self,
        peer: Peer,
        key: PublicKey,
        hello: &Hello<'_>,
        pins: Hints,
    ) -> Option<()> {
        self.handshakes.remove(&peer);
        // A minion that had no pin has just taken the key that it was answered with.
        let pins =
            if pins == Hints::default() { Hints::of(&[self.keys.fingerprint]) } else { pins };
        let name = KeyName { id: hello.id.into(), key };
        let link = self.link(peer)?;
        let address = link.address;
        link.session = Some(Session {
            name: name.clone(),
            role: hello.role,
            memory: Memory { boot: hello.boot, highest: hello.highest },
            max_call: hello.max_call as usize,
            max_jobs: hello.max_jobs.min(MAX_WINDOW).into(),
            version: hello.version.into(),
            target: hello.target.into(),
            absence: (hello.ended, hello.obstacle),
            pins,
            transfer: None,
            requests: Vec::new(),
        });
        if hello.role != Role::AGENT {
            return self.admit_visitor(peer, &name, hello.role);
        }
        if !self.fleet.contains_key(&name) && !self.register(peer, &name, hello, address) {
            log::warn!(
                "turned away a new key from {address}: too many keys are waiting. {}",
                Cause::MASTER_BUSY.remedy()
            );
            return self.refuse(peer, Cause::MASTER_BUSY);
        }
        let device = self.fleet.get_mut(&name)?;
        let Some(holder) = device.link else { return self.attach(peer) };
        let challenger = device.challenger;
        if self.session(holder)?.memory.boot == hello.boot {
            // The same run of the same minion, so it has given up on the older connection.
            self.fleet.get_mut(&name)?.link = None;
            self.close_link(holder, Cause::REPLACED);
            return self.attach(peer);
        }
        // A reboot or a clone: only the older connection can tell which.
        challenger.into_iter().for_each(|earlier| self.close_link(earlier, Cause::REPLACED));
        self.fleet.get_mut(&name)?.challenger = Some(peer);
        let now = self.now.steady;
        self.link(holder)?.core.probe(now);
        self.transmit(holder);
        Some(())
    }

    /// What a key that is new under its id would be.
    fn first_state(&self, name: &KeyName) -> KeyState {
        match (self.fleet.owner(&name.id), self.is_expected(name)) {
            (Some(_), _) | (_, Some(false)) => KeyState::Denied,
            (_, Some(true)) => KeyState::Accepted,
            _ if self.policy.auto_accept => KeyState::Accepted,
            _ => KeyState::Pending,
        }
    }

    /// Notes a new key, if there is room for it.
    fn register(&mut self, peer: Peer, name: &KeyName, hello: &Hello<'_>, address: IpAddr) -> bool {
        let state = self.first_state(name);
        let crowded = || {
            let waiting = || self.fleet.values().filter(|device| device.is_unaccepted());
            let neighbours =
                waiting().filter(|device| device.record.address.map(site) == Some(site(address)));
            waiting().count() >= MAX_UNACCEPTED || neighbours.count() >= MAX_UNACCEPTED_BY_ADDRESS
        };
        if self.fleet.len() >= MAX_KEYS || (state != KeyState::Accepted && crowded()) {
            return false;
        }
        let record = KeyRecord {
            state,
            // It may have been here before its key was deleted.
            last_number: hello.highest,
            last_seen: self.now.wall,
            address: Some(address),
            version: Default::default(),
            target: Default::default(),
            cause: Cause::NONE,
            pins: Hints::default(),
        };
        self.fleet.insert(name.clone(), Device::new(record, Vec::new()));
        if state == KeyState::Accepted {
            // Or a kill of the master could leave the id free for another key.
            self.promise(peer);
        }
        true
    }

    /// A caller or a probe hears the verdict, but changes nothing and is sent no job.
    fn admit_visitor(&mut self, peer: Peer, name: &KeyName, role: Role) -> Option<()> {
        let state = self
            .fleet
            .get(name)
            .map_or_else(|| self.first_state(name), |device| device.record.state);
        if let Some(device) = self.fleet.get_mut(name).filter(|_| role == Role::CALLER) {
            device.callers += 1;
            if device.callers > MAX_CALLERS {
                return self.refuse(peer, Cause::MASTER_BUSY);
            }
        }
        match state {
            KeyState::Accepted => {
                self.send(peer, |core, out, now| core.send_acceptance(None, out, now))
            }
            KeyState::Pending | KeyState::Denied => {
                let cause = self.salt_cause(name).filter(|_| role == Role::PROBE);
                self.refuse(peer, cause.unwrap_or(state.refusal()))
            }
            KeyState::Rejected => self.refuse(peer, state.refusal()),
        };
        if role != Role::CALLER || !self.fleet.get(name).is_some_and(Device::is_accepted) {
            self.end_link(peer, Cause::CLOSED);
        }
        Some(())
    }

    fn refuse(&mut self, peer: Peer, refusal: Cause) -> Option<()> {
        self.send(peer, |core, out, now| core.send_refusal(refusal, out, now))?;
        self.transmit(peer);
        Some(())
    }

    /// Makes `peer` its key's one connection as an agent.
    fn attach(&mut self, peer: Peer) -> Option<()> {
        let link = self.links.get(&peer)?;
        let (session, address) = (link.session.as_ref()?, link.address);
        let name = session.name.clone();
        let device = self.fleet.get_mut(&name)?;
        (device.link, device.absence, device.health) = (Some(peer), session.absence, Cause::NONE);
        device.runs.iter_mut().for_each(|run| run.offered = false);
        let record = &mut device.record;
        (record.address, record.last_seen, record.cause) =
            (Some(address), self.now.wall, Cause::NONE);
        (record.version, record.target) = (session.version.clone(), session.target.clone());
        record.pins = session.pins;

        if let Some(number) = session.memory.reveals_restore(record.last_number) {
            record.last_number = number;
            log::warn!(
                "{} has had jobs that this store does not know of: the store is an old copy, or the \
                 minion had another id meanwhile. Its unfinished jobs will not be sent",
                name.id
            );
            for run in device.runs.clone() {
                self.end_run(&name, run.job, Status::UNKNOWN, 1, &[]);
            }
            self.promise(peer);
        }
        self.note_change(&name, false);
        self.pronounce(&name)
    }

    /// Tells a connected minion how its key stands now.
    pub(super) fn pronounce(&mut self, name: &KeyName) -> Option<()> {
        let device = self.fleet.get(name)?;
        let (peer, state, id) = (device.link?, device.record.state, &*name.id);
        let address = self.links.get(&peer)?.address;
        let grains = (!device.grains.is_empty()).then(|| Digest::of(&[&device.grains]));
        let act = ["pend", "accept", "reject", "denied"][state as usize];
        if state == KeyState::Accepted {
            log::info!(
                "{id} is connected from {address}.{}",
                super::why::account(device.absence)
                    .map(|text| format!(" {text}"))
                    .unwrap_or_default()
            );
        } else {
            log::info!("{id} at {address}: {}", state.refusal());
        }
        self.emit(format_args!("salt/auth"), || map! { "result" => matches!(state, KeyState::Pending | KeyState::Accepted), "act" => act, "id" => id });
        self.tell_of_salt(name);
        if state != KeyState::Accepted {
            return self.refuse(peer, state.refusal());
        }
        self.emit(
            format_args!("salt/minion/{id}/start"),
            || map! { "id" => id, "data" => format!("Minion {id} started") },
        );
        self.ask_for_review(name);
        self.send(peer, |core, out, now| core.send_acceptance(grains, out, now))?;
        self.tell_of_keys(name)
    }

    /// The holder of a key has shown that it is alive, so whoever else has that key is a copy.
    pub(super) fn turn_away_challenger(&mut self, holder: Peer) -> Option<()> {
        let name = self.agent(holder)?;
        let challenger = self.fleet.get_mut(&name)?.challenger.take()?;
        let address = self.link(challenger)?.address;
        self.fleet.get_mut(&name)?.duplicate = Some((address, self.now.wall));
        log::warn!(
            "a second machine, at {address}, has the id and key of {}. {}",
            name.id,
            Cause::DUPLICATE.remedy()
        );
        self.refuse(challenger, Cause::DUPLICATE)
    }

    pub(super) fn handle_departure(&mut self, peer: Peer, session: &Session, cause: Cause) {
        let (name, id) = (&session.name, &*session.name.id);
        let heard = self.links.get(&peer).and_then(|link| link.core.last_heard());
        let last_seen = self.wall_time_of(heard.unwrap_or(self.now.steady));
        let Some(device) = self.fleet.get_mut(name) else { return };
        device.callers = device.callers.saturating_sub((session.role == Role::CALLER).into());
        device.challenger.take_if(|challenger| *challenger == peer);
        if device.link.take_if(|link| *link == peer).is_none() {
            return;
        }
        // In the store, no cause means connected.
        let cause = if cause == Cause::NONE { Cause::CLOSED } else { cause };
        (device.record.cause, device.record.last_seen) = (cause, last_seen);
        let challenger = device.challenger.take();
        if device.is_accepted() && cause != Cause::MASTER_STOPPED {
            log::info!("{id} is gone: {cause}");
            self.note_departure_for_salt(name, cause);
            self.emit(
                format_args!("skosh/minion/{id}/down"),
                || map! { "id" => id, "cause" => cause.name() },
            );
        }
        self.note_change(name, false);
        match challenger {
            Some(challenger) => drop(self.attach(challenger)),
            None => self.lapse_overdue(name),
        }
    }

    pub(super) fn handle_health(&mut self, peer: Peer, health: Cause) -> Option<()> {
        let name = self.agent(peer)?;
        self.fleet.get_mut(&name)?.health = health;
        match health {
            Cause::NONE => log::info!("{} is well again", name.id),
            _ => log::warn!("{} reports: {health}", name.id),
        }
        Some(())
    }

    pub(super) fn handle_grains(&mut self, peer: Peer, grains: &[u8]) -> Option<()> {
        let name = self.agent(peer)?;
        if let Err(error) = skosh_core::value::check(grains) {
            log::warn!("ignored the grains of {}: {error}", name.id);
            return None;
        }
        self.fleet.get_mut(&name)?.grains = grains.into();
        self.note_change(&name, true);
        self.ask_for_review(&name);
        Some(())
    }
}

/// One IPv6 host can use any address of its /64.
fn site(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(v6) => IpAddr::V6((v6.to_bits() >> 64 << 64).into()),
    }
}
