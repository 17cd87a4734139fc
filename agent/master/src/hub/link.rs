//! One connection from a minion: its bytes in and out, its deadline, and its end.

use std::{collections::BTreeMap, net::IpAddr};

use skosh_core::{
    cause::Cause,
    key::SecretKey,
    master::{Connection, Event, Memory},
    pins::Hints,
    time::{Duration, Instant},
    wire::{Body, Role, Transmit},
};

use super::{
    Hub, Now, Peer, SendBuffer, Timer,
    requests::{ReplyTo, Served},
};
use crate::store::{JobRowId, KeyName};

/// How many connections may be in their handshake at once. More wait in the listener's backlog.
pub const MAX_HANDSHAKES: usize = 1024;
/// At that cap, a handshake this old gives way to a newcomer.
const STALLED_AFTER: Duration = Duration::from_secs(2);
/// A minion that lets this many bytes pile up unread loses its connection.
pub const MAX_UNREAD: usize = 256 << 10;
/// How many addresses are remembered as having refused this master's key.
const MAX_DISTRUSTED_BY: usize = 1024;

pub(super) struct Link {
    pub core: Connection,
    pub address: IpAddr,
    /// Part of a frame, when only part has come.
    inbox: Vec<u8>,
    pub outbox: SendBuffer,
    /// Its entry among the timers. It may be earlier than the deadline, never later.
    timer: Instant,
    /// Whether the store holds chunks from it.
    gathering: bool,
    /// Set by the hello.
    pub session: Option<Session>,
}

/// Who is at the other end. It comes from the handshake, and no later message can change it.
pub(super) struct Session {
    pub name: KeyName,
    pub role: Role,
    pub memory: Memory,
    pub max_call: usize,
    pub max_jobs: usize,
    pub version: Box<str>,
    pub target: Box<str>,
    pub absence: (Cause, Cause),
    pub pins: Hints,
    /// The body that is going out in chunks, and how far that has got.
    pub transfer: Option<(BodyOwner, usize)>,
    /// Its requests that are being served, or whose replies have not gone out.
    pub requests: Vec<Served>,
}

/// What a long body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BodyOwner {
    Job(JobRowId),
    Reply(ReplyTo),
}

impl Hub {
    /// Whether to take a connection from the listener now. If not, ask again shortly.
    pub fn make_room_for_minion(&mut self, now: Now) -> bool {
        self.now = now;
        if self.handshakes.len() < MAX_HANDSHAKES {
            return true;
        }
        // From the address with the most, so that one stalling host crowds out only itself.
        let mut counts = BTreeMap::<IpAddr, usize>::new();
        self.handshakes.values().for_each(|&(address, _)| *counts.entry(address).or_default() += 1);
        let stalled = self
            .handshakes
            .iter()
            .filter(|&(_, &(_, began))| now.steady.since(began) >= STALLED_AFTER);
        let victim = stalled
            .rev()
            .max_by_key(|(_, (address, _))| counts.get(address))
            .map(|(&peer, _)| peer);
        victim.inspect(|&peer| self.end_link(peer, Cause::HANDSHAKE_TIMED_OUT)).is_some()
    }

    /// `ephemeral` must be fresh entropy.
    pub fn add_minion(&mut self, address: IpAddr, ephemeral: SecretKey, now: Now) -> Peer {
        let (peer, address) = (self.next_peer(), address.to_canonical());
        let (key, next) = (&self.keys.key, self.keys.next.as_ref());
        let core = Connection::with_next_key(key, next, ephemeral, self.store.id(), now.steady);
        let timer = core.deadline();
        let link = Link {
            core,
            address,
            inbox: Vec::new(),
            outbox: SendBuffer::default(),
            timer,
            gathering: false,
            session: None,
        };
        self.links.insert(peer, Box::new(link));
        self.handshakes.insert(peer, (address, now.steady));
        self.timers.insert((timer, Timer::Link(peer)));
        peer
    }

    /// The link, unless it has ended.
    pub(super) fn link(&mut self, peer: Peer) -> Option<&mut Link> {
        self.links.get_mut(&peer).map(|link| &mut **link).filter(|link| !link.outbox.is_ending())
    }

    pub(super) fn session(&mut self, peer: Peer) -> Option<&mut Session> {
        self.link(peer)?.session.as_mut()
    }

    /// The key behind `peer`, if it is an agent's and this is that agent's connection.
    pub(super) fn agent(&mut self, peer: Peer) -> Option<KeyName> {
        let name = self.session(peer)?.name.clone();
        (self.fleet.get(&name)?.link == Some(peer)).then_some(name)
    }

    pub(super) fn handle_link_input(&mut self, peer: Peer, bytes: &mut [u8]) {
        let Some(link) = self.link(peer) else { return };
        let mut held = std::mem::take(&mut link.inbox);
        let mut rest = if held.is_empty() {
            bytes
        } else {
            held.extend_from_slice(bytes);
            &mut held[..]
        };
        let now = self.now.steady;
        while let Some(link) = self.link(peer) {
            let input = link.core.handle_input(rest, now);
            let consumed = input.consumed;
            if consumed == 0 {
                link.inbox = rest.to_vec();
                break;
            }
            if let Some(event) = input.event {
                self.handle_event(peer, event);
            }
            self.transmit(peer);
            rest = &mut rest[consumed..];
        }
        // Credit or an outcome may have made room for more jobs.
        self.batch.touched.insert(peer);
    }

    fn handle_event(&mut self, peer: Peer, event: Event<'_>) -> Option<()> {
        match event {
            Event::Hello { key, hello, pins } => self.handle_hello(peer, key, &hello, pins),
            Event::Trusts(pins) => self.handle_trusts(peer, pins),
            Event::Answered => self.turn_away_challenger(peer),
            Event::Health(health) => self.handle_health(peer, health),
            Event::Chunk(chunk) => {
                self.link(peer)?.gathering = true;
                self.store.add_chunk(peer.0, chunk);
                self.save_soon();
                Some(())
            }
            Event::Grains(body) => {
                self.with_body(peer, body, |hub, grains| hub.handle_grains(peer, grains))
            }
            Event::Outcome(outcome, body) => {
                self.with_body(peer, body, |hub, body| hub.handle_outcome(peer, outcome, body))
            }
            Event::Request { id, name, body } => self.with_body(peer, body, |hub, body| {
                hub.handle_minion_request(peer, ReplyTo::Request(id), name, body)
            }),
        }
    }

    fn with_body(
        &mut self,
        peer: Peer,
        body: Body<'_>,
        handle: impl FnOnce(&mut Self, &[u8]) -> Option<()>,
    ) -> Option<()> {
        let len = match body {
            Body::Inline(bytes) => return handle(self, bytes),
            Body::Chunked(len) => len,
        };
        self.link(peer)?.gathering = false;
        let gathered = self.store.take_chunks(peer.0);
        if gathered.len() != len {
            self.close_link(peer, Cause::MASTER_STORE_FAILED);
            return None;
        }
        handle(self, &gathered)
    }

    /// Queues the frame that `write` makes, if it makes one.
    pub(super) fn send(
        &mut self,
        peer: Peer,
        write: impl FnOnce(&mut Connection, &mut [u8], Instant) -> Option<usize>,
    ) -> Option<()> {
        let link = self.links.get_mut(&peer).filter(|link| !link.outbox.is_ending())?;
        let len = write(&mut link.core, &mut self.scratch, self.now.steady)?;
        link.outbox.tail().extend_from_slice(&self.scratch[..len]);
        self.batch.touched.insert(peer);
        Some(())
    }

    /// Queues whatever the connection has to say for itself, and ends it if it is over.
    pub(super) fn transmit(&mut self, peer: Peer) {
        let mut end = None;
        let mut next =
            |core: &mut Connection, out: &mut [u8], now| match core.poll_transmit(out, now) {
                Transmit::Bytes(len) => Some(len),
                Transmit::Idle => None,
                Transmit::End(cause) => {
                    end = Some(cause);
                    None
                }
            };
        while self.send(peer, &mut next).is_some() {}

        let Some(link) = self.link(peer) else { return };
        if let Some(cause) = end.or((link.outbox.len() > MAX_UNREAD).then_some(Cause::NOT_READING))
        {
            return self.end_link(peer, cause);
        }
        let deadline = link.core.deadline();
        if deadline < link.timer {
            let earlier = std::mem::replace(&mut link.timer, deadline);
            self.timers.remove(&(earlier, Timer::Link(peer)));
            self.timers.insert((deadline, Timer::Link(peer)));
        }
    }

    pub(super) fn handle_link_timer(&mut self, peer: Peer) {
        if let Some(link) = self.link(peer) {
            link.timer = Instant::from_millis(u64::MAX);
        }
        self.transmit(peer);
    }

    /// Ends the connection, and tells the minion why.
    pub(super) fn close_link(&mut self, peer: Peer, cause: Cause) {
        if let Some(link) = self.link(peer) {
            link.core.close(cause);
        }
        self.transmit(peer);
    }

    pub(super) fn end_link(&mut self, peer: Peer, cause: Cause) {
        let Some(link) = self.link(peer) else { return };
        link.outbox.end();
        let (address, timer, gathering, session) =
            (link.address, link.timer, link.gathering, link.session.take());
        self.timers.remove(&(timer, Timer::Link(peer)));
        self.batch.touched.insert(peer);
        if gathering {
            self.store.drop_chunks(Some(peer.0));
            self.save_soon();
        }
        if let Some(session) = session {
            return self.handle_departure(peer, &session, cause);
        }
        self.handshakes.remove(&peer);
        match cause {
            // Port scans, health checks and the losers of a race between addresses.
            Cause::CLOSED | Cause::MASTER_STOPPED => {
                log::debug!("{address} left during the handshake")
            }
            Cause::NOT_SKOSH | Cause::SALT_PORT => {
                log::info!("dropped {address}: it is not a Skosh minion")
            }
            Cause::MASTER_KEY_CHANGED => {
                log::warn!(
                    "a minion at {address} does not trust this master's key. {}",
                    cause.remedy()
                );
                if self.distrusted_by.len() < MAX_DISTRUSTED_BY
                    || self.distrusted_by.contains_key(&address)
                {
                    self.distrusted_by.insert(address, self.now.wall);
                }
            }
            _ => log::info!("dropped {address}: {cause}"),
        }
    }
}
