//! The state of one connection from a minion, and its deadlines.

use super::{Minion, Slot};
use crate::{
    cause::Cause,
    job::{JobNumber, Status, StoreId, Ticket},
    key::SecretKey,
    ledger::BodyCursor,
    ring::Storage,
    time::{Duration, Instant},
    wire::{
        self, Capabilities, Digest, HANDSHAKE_TIMEOUT,
        channel::Channel,
        frame::PREAMBLE,
        greeting::{MAX_HEARTBEAT_SECS, Welcome},
        noise::Handshake,
        notice::ReplyReader,
    },
};

/// How long the master may take to answer the first message. This is shorter than the timeout of
/// the whole handshake, which allows for a slow device, so that failover skips a silent master
/// sooner.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

/// One connection to one master. The driver keeps it beside its socket and passes it back in.
pub struct Connection {
    pub(super) slot: Slot,
    pub(super) started: Instant,
    pub(super) stage: Stage,
    pub(super) ending: Option<Ending>,
}

#[expect(clippy::large_enum_variant, reason = "there is no allocator to box with")]
pub(super) enum Stage {
    Handshake { noise: Handshake, preamble_seen: bool, welcome: Option<Welcome> },
    Open(Open),
}

pub(super) struct Open {
    pub channel: Channel,
    pub welcome: Welcome,
    /// When the first verdict came.
    pub judged: Option<Instant>,
    pub accepted: bool,
    /// When a heartbeat went out, if nothing has been heard since.
    pub pinged: Option<Instant>,
    /// A job that was refused. The refusal must be sent before any more input is read.
    pub refusal: Option<(JobNumber, Status)>,
    /// The grains and the health that the master last heard of.
    pub grains: Option<Digest>,
    pub health: Cause,
    pub pins_due: bool,
    pub last_request: u32,
    pub replies: ReplyReader,
    /// The long body that is going out in chunks.
    pub transfer: Option<Transfer>,
}

#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub source: Source,
    pub len: usize,
    pub sent: usize,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Grains(Digest),
    Result(BodyCursor),
    DeflatedResult(Ticket),
    Request(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Ending {
    pub cause: Cause,
    /// Whether the master is still to be told.
    pub tell: bool,
}

impl Connection {
    pub(super) fn new(slot: Slot, key: &SecretKey, ephemeral: SecretKey, now: Instant) -> Self {
        let noise = Handshake::new(true, &PREAMBLE, key, ephemeral);
        let stage = Stage::Handshake { noise, preamble_seen: false, welcome: None };
        Self { slot, started: now, stage, ending: None }
    }

    /// Ends the connection, and tells the master why.
    pub fn close(&mut self, cause: Cause) {
        self.ending.get_or_insert(Ending { cause, tell: true });
    }

    /// The master's store, once the handshake is done.
    pub fn store(&self) -> Option<StoreId> {
        if let Stage::Open(open) = &self.stage { Some(open.welcome.store) } else { None }
    }

    /// Whether the master has accepted the minion, and has this capability.
    pub fn master_has(&self, wanted: Capabilities) -> bool {
        matches!(&self.stage, Stage::Open(open)
            if open.accepted && open.welcome.capabilities.contains(wanted))
    }

    /// Sends the frame that `write` has, if any. It is given the part of `scratch` that fits a frame.
    pub fn send_stream(
        &mut self,
        scratch: &mut [u8],
        write: &mut dyn FnMut(&mut [u8]) -> Option<usize>,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let is_usable = self.ending.is_none() && self.master_has(Capabilities::STREAMS);
        match &mut self.stage {
            Stage::Open(open) if is_usable => open.channel.send_stream(scratch, write, out, now),
            _ => None,
        }
    }

    /// Whether the chunks that the driver has buffered may still be needed.
    pub fn is_gathering(&mut self, now: Instant) -> bool {
        match &mut self.stage {
            Stage::Handshake { .. } => true,
            Stage::Open(open) => open.channel.is_gathering(now),
        }
    }

    /// Whether the connection has ended, and only [`Minion::poll_transmit`] has yet to report it.
    pub fn is_ending(&self) -> bool {
        self.ending.is_some()
    }

    pub(super) fn abort(&mut self, cause: Cause) {
        self.ending.get_or_insert(Ending { cause, tell: false });
    }
}

impl Open {
    pub(super) fn new(channel: Channel, welcome: Welcome) -> Self {
        Self {
            channel,
            welcome,
            judged: None,
            accepted: false,
            pinged: None,
            refusal: None,
            grains: None,
            health: Cause::NONE,
            pins_due: false,
            last_request: 0,
            replies: ReplyReader::default(),
            transfer: None,
        }
    }
}

/// What a connection does at its next deadline.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timer {
    Heartbeat,
    Abort(Cause),
    Leave,
}

impl<S: Storage, const JOBS: usize> Minion<S, JOBS> {
    /// When [`poll_transmit`](Self::poll_transmit) must be called though nothing has arrived.
    pub fn deadline(&self, connection: &Connection) -> Instant {
        self.next_timer(connection).0
    }

    pub(super) fn next_timer(&self, connection: &Connection) -> (Instant, Timer) {
        let too_slow =
            |limit| (connection.started + limit, Timer::Abort(Cause::HANDSHAKE_TIMED_OUT));
        let (open, judged) = match &connection.stage {
            Stage::Handshake { welcome: None, .. } => return too_slow(ANSWER_TIMEOUT),
            Stage::Open(open @ Open { judged: Some(judged), .. }) => (open, *judged),
            _ => return too_slow(HANDSHAKE_TIMEOUT),
        };
        let interval = Duration::from_secs(self.heartbeat_secs().into());
        let liveness = match open.pinged {
            Some(pinged) => {
                (pinged + wire::heartbeat_grace(interval), Timer::Abort(Cause::HEARTBEAT_LOST))
            }
            // Silence in either direction starts a heartbeat, because the master times the minion
            // out by what it has received.
            None => {
                (open.channel.last_heard.min(open.channel.last_sent) + interval, Timer::Heartbeat)
            }
        };
        let has_jobs =
            || open.accepted && self.ledger.stores().any(|(store, _)| store == open.welcome.store);
        match self.dialer.linger(connection.slot).map(|linger| judged + linger) {
            Some(leave) if leave <= liveness.0 && !has_jobs() => (leave, Timer::Leave),
            _ => liveness,
        }
    }

    pub(super) fn heartbeat_secs(&self) -> u16 {
        self.config.heartbeat.as_secs().clamp(1, MAX_HEARTBEAT_SECS.into()) as u16
    }
}
