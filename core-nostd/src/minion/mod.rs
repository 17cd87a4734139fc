//! The minion's end: every decision that firmware, the agent and the simulator have in common.
//!
//! A driver owns the sockets and the clock, and repeats these steps:
//!
//! 1. While [`Minion::poll_dial`] names a master, look it up and connect, within [`DIAL_TIMEOUT`].
//!    [`Minion::handle_connected`] then gives a [`Connection`] to keep beside the socket.
//! 2. Drain [`Minion::poll_transmit`] for each connection, and give what arrives to
//!    [`Minion::handle_input`], draining again after each call.
//! 3. Run the jobs that come, and pass each result to [`Minion::finish`].
//! 4. However a dial or its connection ends, say so once with [`Minion::handle_ended`].
//! 5. Sleep until bytes arrive, [`Minion::dial_deadline`], or a [`Minion::deadline`].

mod connection;
mod dialer;
mod receive;
#[cfg(test)]
mod tests;
mod transmit;
pub mod trial;

pub use connection::{ANSWER_TIMEOUT, Connection};
use dialer::Dialer;
pub use dialer::{MAX_MASTERS, MAX_RETRY_AFTER, Policy, Report, STABLE_AFTER, Slot, State};

pub use crate::pins::{MAX_PINS, Pins};
use crate::{
    cause::Cause,
    id::MAX_ID_LEN,
    job::{BootNonce, StoreId, Ticket},
    key::{Fingerprint, SecretKey},
    ledger::Ledger,
    pins::Succession,
    ring::Storage,
    time::{Duration, Instant},
    wire::{Body, Capabilities, Chunk, Digest, MAX_GRAINS, Notice, Role},
};

/// How long a driver may spend on the look-up of a name, and again on connecting.
pub const DIAL_TIMEOUT: Duration = Duration::from_secs(10);

/// A minion's identity, and the limits of its driver.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub id: heapless::String<MAX_ID_LEN>,
    pub role: Role,
    pub version: &'static str,
    pub target: &'static str,
    /// The features beyond version 1 of the wire that the driver supports.
    pub capabilities: Capabilities,
    /// The size of the driver's buffer for input. The one for output must hold as much, and at
    /// least [`MAX_HANDSHAKE_FRAME`](crate::wire::MAX_HANDSHAKE_FRAME).
    pub max_frame: u16,
    /// The largest job body that the driver can reassemble from chunks.
    pub max_call: u32,
    /// How many unfinished jobs to ask of each master at a time.
    pub max_jobs: u8,
    pub heartbeat: Duration,
    /// How many masters the driver has addresses for.
    pub masters: usize,
    pub policy: Policy,
}

/// What the core needs to know from the program around it.
pub trait Host {
    /// Whether running the function twice does no harm, so that it can skip the ledger.
    fn is_read_only(&self, function: &str) -> bool;

    /// Whether a job that needs a claim may have one of those that are set aside, so that it can
    /// rescue a minion that is full.
    fn is_urgent(&self, _function: &str) -> bool {
        false
    }

    /// The chunks of a long body that the last connection to this master left unfinished. They must
    /// stay in the driver's buffer for as long as [`Connection::is_gathering`].
    fn unfinished(&self) -> &[u8] {
        &[]
    }

    /// The bytes last given to [`Minion::set_grains`].
    fn grains(&self) -> &[u8];

    /// The bytes given to [`Minion::finish`], if they are still in memory. They are needed only
    /// while [`Ledger::holds`] the ticket. If the host frees them sooner they are read from the
    /// ledger, and failing that the result is reported as cut.
    fn result(&self, ticket: Ticket) -> Option<&[u8]>;

    /// The same result in a shorter form, which is sent in its place. The host gives one only to a
    /// master with [`Capabilities::DEFLATE`], and may do the same with its grains and requests.
    fn deflated_result(&self, _ticket: Ticket) -> Option<&[u8]> {
        None
    }

    /// The unanswered request for this master with the lowest id above `after`. Ids are within
    /// [`REQUEST_IDS`](crate::wire::REQUEST_IDS). Each request is sent once on every connection,
    /// until the host stops offering it.
    fn request(&self, _store: StoreId, _after: u32) -> Option<Request<'_>> {
        None
    }
}

/// Something that a minion asks of a master.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub id: u32,
    pub name: &'a str,
    /// One MessagePack value, of at most [`MAX_REQUEST`](crate::wire::MAX_REQUEST) bytes.
    pub body: &'a [u8],
}

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// The minion had no pins, so it now trusts this master's key. The driver must store it.
    Pinned(Fingerprint),
    /// The master has this key, which is not trusted. The connection is ending.
    Distrusted(Fingerprint),
    /// The master has a new key. Apply this to [`Minion::pins`], store the result, and only then
    /// pass it to [`Minion::trust`]: the master may retire its old key once the minion confirms.
    NewKey(Succession),
    /// The master's verdict: [`Cause::NONE`] if it accepts the key.
    Verdict(Cause),
    /// The driver must buffer this. It is part of a job, a reply or a notice whose body is
    /// [`Body::Chunked`].
    Chunk(Chunk<'a>),
    /// Run this job. It has been claimed, and will not be offered again.
    Run { ticket: Ticket, jid: &'a str, function: &'a str, call: Body<'a> },
    /// The answer to a request. Without `ok`, the body is text that says what went wrong.
    Reply { id: u32, ok: bool, body: Body<'a> },
    /// The master does not know the name of this request.
    Unsupported { id: u32 },
    /// A message from the master that answers no request.
    Notice(Notice, Body<'a>),
    /// A frame for the connection's [`Streams`](crate::stream::Streams).
    Stream(&'a [u8]),
}

/// The grains take more than [`MAX_GRAINS`], and the master keeps its old ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GrainsTooLarge;

pub struct Minion<S, const JOBS: usize> {
    config: Config,
    pins: Pins,
    dialer: Dialer,
    ledger: Ledger<S, JOBS>,
    seed: u32,
    /// It is derived from the first ephemeral key, so that a broken random generator does not stop
    /// the minion from starting.
    boot: Option<BootNonce>,
    grains: Option<Digest>,
    health: Cause,
}

impl<S: Storage, const JOBS: usize> Minion<S, JOBS> {
    /// `last_stop` is why the previous run ended, and is reported to the masters. `seed` gives
    /// retries their jitter.
    pub fn new(
        config: Config,
        pins: Pins,
        ledger: Ledger<S, JOBS>,
        last_stop: Cause,
        seed: u32,
    ) -> Self {
        let dialer = Dialer::new(config.masters, config.policy, seed, last_stop, Instant::START);
        Self { config, pins, dialer, ledger, seed, boot: None, grains: None, health: Cause::NONE }
    }

    /// Starts dialling afresh with other settings. Jobs keep running. The driver must drop every
    /// dial and connection.
    pub fn reconfigure(&mut self, config: Config, pins: Pins, now: Instant) {
        (0..self.config.masters)
            .for_each(|slot| self.handle_ended(Slot(slot), Cause::RELOADED, now));
        self.dialer = Dialer::new(config.masters, config.policy, self.seed, Cause::RELOADED, now);
        (self.config, self.pins) = (config, pins);
    }

    /// Sets the number of masters, which a serial device learns from its relay. Every dial must
    /// have ended.
    pub fn set_masters(&mut self, count: usize, now: Instant) {
        if count != self.config.masters {
            let ended = self.dialer.master(Slot(0)).map_or(Cause::NONE, |master| master.ended);
            self.dialer = Dialer::new(count, self.config.policy, self.seed, ended, now);
            self.config.masters = count;
        }
    }

    pub fn pins(&self) -> &Pins {
        &self.pins
    }

    /// Takes pins that have been stored after an [`Event::NewKey`], and tells that master.
    pub fn trust(&mut self, pins: Pins, connection: &mut Connection) {
        self.pins = pins;
        if let connection::Stage::Open(open) = &mut connection.stage {
            open.pins_due = true;
        }
    }

    pub fn ledger(&mut self) -> &mut Ledger<S, JOBS> {
        &mut self.ledger
    }

    /// Each master that holds other grains will be sent these.
    pub fn set_grains(&mut self, grains: &[u8]) -> Result<(), GrainsTooLarge> {
        self.grains = (grains.len() <= MAX_GRAINS).then(|| Digest::of(&[grains]));
        self.grains.map(drop).ok_or(GrainsTooLarge)
    }

    /// Reports a fault that does not stop the driver to the masters. [`Cause::NONE`] clears it.
    pub fn set_health(&mut self, health: Cause) {
        self.health = health;
    }

    pub fn health(&self) -> Cause {
        if self.ledger.is_degraded() { Cause::DISK_DEGRADED } else { self.health }
    }

    pub fn poll_dial(&mut self, now: Instant) -> Option<Slot> {
        let (due, slot) = self.dialer.next_due(&|store| self.has_results_for(store))?;
        (due <= now).then_some(Slot(slot)).inspect(|&slot| self.dialer.handle_dialled(slot))
    }

    /// When [`poll_dial`](Self::poll_dial) will next name a master, if nothing else happens first.
    pub fn dial_deadline(&self) -> Option<Instant> {
        self.dialer.next_due(&|store| self.has_results_for(store)).map(|(due, _)| due)
    }

    /// `ephemeral` must be fresh entropy, never used before.
    pub fn handle_connected(
        &mut self,
        slot: Slot,
        key: &SecretKey,
        ephemeral: SecretKey,
        now: Instant,
    ) -> Connection {
        self.boot
            .get_or_insert_with(|| BootNonce(Digest::of(&[b"skosh boot", ephemeral.as_bytes()]).0));
        Connection::new(slot, key, ephemeral, now)
    }

    pub fn handle_ended(&mut self, slot: Slot, cause: Cause, now: Instant) {
        if let Some(store) = self.dialer.handle_ended(slot, cause, now) {
            self.ledger.handle_disconnected(store);
        }
    }

    /// `result` is one MessagePack value.
    pub fn finish(&mut self, ticket: Ticket, retcode: i32, result: &[u8]) {
        self.ledger.finish(ticket, retcode, result);
        if !self.dialer.is_connected(ticket.store) {
            self.ledger.handle_disconnected(ticket.store);
        }
    }

    pub fn report(&self, slot: Slot) -> Option<Report> {
        self.dialer.report(slot, &|store| self.has_results_for(store))
    }

    /// The store of the master in `slot`, while that master accepts this minion.
    pub fn connected_store(&self, slot: Slot) -> Option<StoreId> {
        self.dialer.connected_store(slot)
    }

    /// See [`Ledger::holds`].
    pub fn holds(&self, ticket: Ticket) -> bool {
        self.ledger.holds(ticket)
    }

    /// Whether this master accepts the minion now.
    pub fn is_connected(&self, store: StoreId) -> bool {
        self.dialer.is_connected(store)
    }

    fn has_results_for(&self, wanted: Option<StoreId>) -> bool {
        let is_wanted =
            |store| wanted.map_or_else(|| !self.dialer.knows(store), |wanted| wanted == store);
        self.ledger.stores().any(|(store, finished)| finished && is_wanted(store))
    }
}
