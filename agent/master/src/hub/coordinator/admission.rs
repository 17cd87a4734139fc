//! The life of a minion's connection: its hello, the verdict on its key, its frames, and its end.

use std::net::IpAddr;

use skosh_core::{
    cause::Cause,
    job::Status,
    key::{PublicKey, SecretKey},
    master::{Event, MAX_RESULT},
    pins::Hints,
    wire::{Digest, Hello, MAX_GRAINS, MAX_REQUEST, Role},
};
use skosh_data::map;

use super::Hub;
use crate::{
    control::KeyState,
    hub::{
        MAX_HANDSHAKES, Now, Peer,
        diagnosis::describe_absence,
        keys::Key,
        links::{Claim, ReplyTo},
    },
    store::KeyName,
};

impl Hub {
    /// Whether to take a connection from the listener now. If not, ask again shortly.
    pub fn make_room_for_minion(&mut self, now: Now) -> bool {
        self.now = now;
        self.links.handshakes.count() < MAX_HANDSHAKES || self.evict_handshake()
    }

    /// Ends a connection that is no accepted minion's, for a driver that has no descriptor left.
    /// Returns whether there was one to end.
    pub fn evict_stranger(&mut self, now: Now) -> bool {
        self.now = now;
        self.evict_handshake() || {
            // Minions that wait for acceptance give way only once they outnumber the handshakes.
            let waiting = || self.keys.unaccepted().filter_map(|name| self.links.link_of(name));
            let oldest =
                waiting().min().filter(|_| waiting().count() > self.links.handshakes.count());
            oldest.inspect(|&peer| self.close_link(peer, Cause::MASTER_BUSY)).is_some()
        }
    }

    fn evict_handshake(&mut self) -> bool {
        let stalled = self.links.handshakes.to_evict(self.now.steady);
        stalled.inspect(|&peer| self.end_link(peer, Cause::HANDSHAKE_TIMED_OUT)).is_some()
    }

    /// Whether the rate limit lets a connection from `address` begin. If not, close it.
    pub fn admits(&mut self, address: IpAddr, now: Now) -> bool {
        // A key's record has a cause for as long as its minion is away.
        let is_absent = |key: &&Key| key.is_accepted() && key.record().cause != Cause::NONE;
        let keys = self.keys.iter().map(|(_, key)| key);
        let absent = || keys.filter(is_absent).filter_map(|key| key.record().address);
        let is_admitted = self.links.handshakes.admits(address.to_canonical(), absent, now.steady);
        if !is_admitted {
            log::warn!(
                "turns {address} away for now: too many handshakes were not an accepted minion's"
            );
        }
        is_admitted
    }

    /// `ephemeral` must be fresh entropy.
    pub fn add_minion(&mut self, address: IpAddr, ephemeral: SecretKey, now: Now) -> Peer {
        let core = self.keyring.accept(ephemeral, self.storage.id(), now.steady);
        let peer = self.next_peer();
        self.links.add(peer, address, core, now.steady);
        peer
    }

    pub(super) fn handle_link_input(&mut self, peer: Peer, bytes: &mut [u8]) {
        let Some(mut partial) = self.links.begin_input(peer, bytes.len()) else { return };
        let mut rest = if partial.is_empty() {
            bytes
        } else {
            partial.extend_from_slice(bytes);
            &mut partial[..]
        };
        while let Some((len, event)) = self.links.read_frame(peer, rest, self.now.steady) {
            if let Some(event) = event {
                self.handle_event(peer, event);
            }
            self.transmit(peer);
            rest = &mut rest[len..];
        }
        self.links.end_input(peer, rest);
    }

    fn handle_event(&mut self, peer: Peer, event: Event<'_>) -> Option<()> {
        let whole = |hub: &mut Self, body, limit| {
            let bytes = hub.links.take_body(peer, body, &mut hub.storage);
            let bytes = bytes.ok_or(Cause::MASTER_STORE_FAILED);
            let plain =
                bytes.and_then(|it| hub.links.inflate(peer, it, limit).ok_or(Cause::GARBLED));
            plain.inspect_err(|&cause| hub.close_link(peer, cause)).ok()
        };
        match event {
            Event::Hello { key, hello, pins } => self.handle_hello(peer, key, &hello, pins),
            Event::Trusts(pins) => {
                let name = self.links.agent(peer)?.name.clone();
                self.keys.set_pins(&name, pins);
                self.note_key_change(&name);
                Some(())
            }
            Event::Answered => {
                let clone = self.links.take_clone(peer, self.now.wall)?;
                self.refuse(clone, Cause::DUPLICATE)
            }
            Event::Health(health) => self.links.set_health(peer, health),
            Event::Chunk(chunk) => {
                let (room, now) = (self.room(), self.now.steady);
                self.links.add_chunk(peer, chunk, room, &mut self.storage, now).or_else(|| {
                    log::warn!(
                        "closed a connection, whose minion will send its result again: too many \
                         long ones are coming in at once; raise `job_cache_size`"
                    );
                    self.close_link(peer, Cause::MASTER_BUSY);
                    None
                })
            }
            Event::Grains(body) => {
                whole(self, body, MAX_GRAINS).and_then(|it| self.handle_grains(peer, &it))
            }
            Event::Outcome(outcome, body) => whole(self, body, MAX_RESULT)
                .and_then(|body| self.handle_outcome(peer, outcome, &body)),
            Event::Stream(frame) => self.handle_stream_frame(peer, frame),
            Event::Request { id, name, body } => whole(self, body, MAX_REQUEST)
                .map(|body| self.open_request(peer, ReplyTo::Request(id), name, &body)),
        }
    }

    fn handle_hello(
        &mut self,
        peer: Peer,
        key: PublicKey,
        hello: &Hello<'_>,
        pins: Hints,
    ) -> Option<()> {
        // A minion that had no pin has just pinned the key that it was answered with.
        let pins =
            if pins == Hints::default() { Hints::of(&[self.keyring.fingerprint()]) } else { pins };
        let name = KeyName { id: hello.id.into(), key };
        let first_state = || self.keys.first_state(&name, self.policy.auto_accept);
        let state = self.keys.get(&name).map_or_else(first_state, |key| key.record().state);
        self.links.handshakes.end(peer, state == KeyState::Accepted, self.now.steady);
        let session = self.links.begin_session(peer, key, hello, pins)?;
        if hello.role != Role::AGENT {
            return self.admit_caller_or_probe(peer, &name, state, hello.role);
        }
        if !self.keys.contains(&session.name) {
            match self.keys.register(session, self.policy.auto_accept, self.now.wall) {
                // Without a commit, a kill of the master could leave the id free for another key.
                Some(KeyState::Accepted) => self.storage.promise(peer),
                Some(_) => {}
                None => {
                    log::warn!(
                        "turned away a new key from {}: too many keys are waiting. {}",
                        session.address,
                        Cause::MASTER_BUSY.remedy()
                    );
                    return self.refuse(peer, Cause::MASTER_BUSY);
                }
            }
        }
        match self.links.claim(peer, self.now.steady)? {
            Claim::Free => {}
            Claim::Replaces(holder) => {
                self.note_replacement(holder);
                self.close_link(holder, Cause::REPLACED);
            }
            Claim::Challenges { holder, earlier } => {
                earlier.into_iter().for_each(|earlier| self.close_link(earlier, Cause::REPLACED));
                self.transmit(holder);
                return Some(());
            }
        }
        self.attach(peer)
    }

    /// Such a connection hears the verdict on its key, but changes nothing and is sent no job.
    fn admit_caller_or_probe(
        &mut self,
        peer: Peer,
        name: &KeyName,
        state: KeyState,
        role: Role,
    ) -> Option<()> {
        let (known, now) = (self.keys.get(name).map(|key| key.record().state), self.now.steady);
        if role == Role::CALLER && known.is_some() && !self.links.add_caller(name) {
            return self.refuse(peer, Cause::MASTER_BUSY);
        }
        match state {
            KeyState::Accepted => {
                self.links.send(peer, |core, out| core.send_acceptance(None, out, now))
            }
            KeyState::Pending | KeyState::Denied => {
                let cause = self.salt.cause(name).filter(|_| role == Role::PROBE);
                self.refuse(peer, cause.unwrap_or(state.refusal()))
            }
            KeyState::Rejected => self.refuse(peer, state.refusal()),
        };
        if role != Role::CALLER || known != Some(KeyState::Accepted) {
            self.end_link(peer, Cause::CLOSED);
        }
        Some(())
    }

    fn refuse(&mut self, peer: Peer, refusal: Cause) -> Option<()> {
        self.links.send(peer, |core, out| core.send_refusal(refusal, out, self.now.steady))?;
        self.transmit(peer);
        Some(())
    }

    /// Makes `peer` its key's one connection as an agent.
    fn attach(&mut self, peer: Peer) -> Option<()> {
        self.record_return(peer);
        let session = self.links.attach(peer)?;
        let name = session.name.clone();
        self.jobs.reset_offers(&name);
        if self.keys.note_arrival(session, self.now.wall)? {
            log::warn!(
                "{} has had jobs that this store does not know of: the store is an old copy, or the \
                 minion had another id meanwhile. Its unfinished jobs will not be sent",
                name.id
            );
            for assignment in self.jobs.of(&name).to_vec() {
                self.fail_job(&name, assignment.job, Status::UNKNOWN);
            }
            self.storage.promise(peer);
        }
        self.note_key_change(&name);
        self.send_verdict(&name)
    }

    /// Tells a connected minion the present state of its key.
    pub(super) fn send_verdict(&mut self, name: &KeyName) -> Option<()> {
        let (key, peer, now) = (self.keys.get(name)?, self.links.link_of(name)?, self.now);
        let (state, id, address) =
            (key.record().state, &*name.id, self.links.session(peer)?.address);
        let grains = key.has_grains().then(|| Digest::of(&[key.packed_grains()]));
        if state == KeyState::Accepted {
            let absence = describe_absence(self.links.presence(name).absence);
            let absence = absence.map(|text| format!(" {text}")).unwrap_or_default();
            log::info!("{id} is connected from {address}.{absence}");
        } else {
            log::info!("{id} at {address}: {}", state.refusal());
        }
        self.subscribers.emit(format_args!("salt/auth"), now.wall, || {
            let result = matches!(state, KeyState::Pending | KeyState::Accepted);
            let act = ["pend", "accept", "reject", "denied"][state as usize];
            map! { "result" => result, "act" => act, "id" => id }
        });
        self.salt.tell(name, &mut self.links, now.steady);
        if state != KeyState::Accepted {
            return self.refuse(peer, state.refusal());
        }
        self.subscribers.emit(format_args!("salt/minion/{id}/start"), now.wall, || {
            map! { "id" => id, "data" => format!("Minion {id} started") }
        });
        self.review_pillar(name);
        self.links.offer_unfinished(peer, name, &mut self.storage, now.steady);
        self.links.send(peer, |core, out| core.send_acceptance(grains, out, now.steady))?;
        if self.links.session(peer)?.keeps_settings()
            && let Some(pillar) = self.salt.pillar(name)
        {
            self.announce_settings(name, &pillar);
        }
        self.send_master_keys(name)
    }

    fn handle_grains(&mut self, peer: Peer, grains: &[u8]) -> Option<()> {
        let name = self.links.agent(peer)?.name.clone();
        if let Err(error) = skosh_core::value::check(grains) {
            log::warn!("ignored the grains of {}: {error}", name.id);
            return None;
        }
        self.keys.set_grains(&name, grains);
        self.note_key_change(&name);
        self.review_pillar(&name);
        Some(())
    }

    /// Queues the protocol's own frames, and ends the link if it is over.
    pub(super) fn transmit(&mut self, peer: Peer) {
        if let Some(cause) = self.links.transmit(peer, self.now.steady) {
            self.end_link(peer, cause);
        }
    }

    /// Ends the link, and tells the minion why.
    pub(super) fn close_link(&mut self, peer: Peer, cause: Cause) {
        self.links.say_goodbye(peer, cause);
        self.transmit(peer);
    }

    /// Ends the link without a goodbye. If it was an agent's, its challenger takes over or the
    /// minion is absent from now on.
    pub(super) fn end_link(&mut self, peer: Peer, cause: Cause) {
        let now = self.now;
        let Some(session) = self.links.end(peer, cause, &mut self.storage, now) else { return };
        if !self.links.detach(peer, &session) {
            return;
        }
        let (name, id) = (&session.name, &*session.name.id);
        // In the store, no cause means connected.
        let cause = if cause == Cause::NONE { Cause::CLOSED } else { cause };
        let last_seen = now.wall_time_of(self.links.last_heard(peer).unwrap_or(now.steady));
        self.keys.note_departure(name, cause, last_seen);
        if self.keys.is_accepted(name) && cause != Cause::MASTER_STOPPED {
            log::info!("{id} is gone: {cause}");
            self.salt.note_departure(name, cause);
            self.subscribers.emit(format_args!("skosh/minion/{id}/down"), now.wall, || {
                map! { "id" => id, "cause" => cause.name() }
            });
        }
        self.note_key_change(name);
        self.jobs.note_departure(name);
        match self.links.take_challenger(name) {
            Some(challenger) => drop(self.attach(challenger)),
            None => self.lapse_overdue(name),
        }
    }
}
