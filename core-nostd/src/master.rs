//! The master's end of one connection, and its rules for jobs that a lost connection left open.
//!
//! Calling order: feed [`Connection::handle_input`] until it consumes nothing, and drain
//! [`Connection::poll_transmit`] after each call and at [`Connection::deadline`]. The `send_*`
//! methods write a frame at once; every buffer for output needs [`MAX_FRAME`] bytes.

use crate::{
    cause::Cause,
    job::{BootNonce, JobNumber, Status, StoreId},
    key::{Fingerprint, KEY_LEN, PublicKey, SecretKey},
    pins::{Hints, Succession},
    time::{Duration, Instant},
    wire::{
        self, Body, Capabilities, Chunk, Digest, HANDSHAKE_TIMEOUT, Hello, Input, Job, MAX_FRAME,
        MAX_GRAINS, MAX_HANDSHAKE_FRAME, MIN_FRAME, Notice, Outcome, Prefix, Transmit, Verdict,
        channel::Channel,
        frame::{self, PREAMBLE},
        greeting::{self, Welcome},
        message::Message,
        noise::Handshake,
        notice::Form,
    },
};

/// The largest result that a master takes, as MessagePack.
pub const MAX_RESULT: usize = 16 * 1024 * 1024;
/// The longest that a newcomer waits while the connection that holds its key is probed.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub enum Event<'a> {
    /// The handshake is complete and the peer holds `key`. It now waits for a verdict.
    Hello {
        key: PublicKey,
        hello: Hello<'a>,
        pins: Hints,
    },
    /// The peer reports the pins that it stored after a [`Connection::send_new_key`].
    Trusts(Hints),
    /// The peer has answered a [`Connection::ping`] or [`Connection::probe`].
    Answered,
    Health(Cause),
    Chunk(Chunk<'a>),
    Grains(Body<'a>),
    Outcome(Outcome<'a>, Body<'a>),
    /// The peer asks for something by name, and waits for an answer.
    Request {
        id: u32,
        name: &'a str,
        body: Body<'a>,
    },
    /// A frame for the connection's [`Streams`](crate::stream::Streams).
    Stream(&'a [u8]),
}

pub struct Connection {
    stage: Stage,
    /// The deadline of the handshake, or of a probe.
    due: Option<Instant>,
    ending: Option<Ending>,
}

#[expect(clippy::large_enum_variant, reason = "there is no allocator to box with")]
enum Stage {
    Handshake { noise: Handshake, store: StoreId, preamble_seen: bool, keys: Keys },
    Open(Open),
}

/// The choice between a master's two keys.
enum Keys {
    /// The peer's first message has not arrived yet. Its hints decide whether this next key is
    /// used.
    Undecided(Option<NextKey>),
    Chosen(Hints),
}

struct NextKey {
    key: SecretKey,
    fingerprint: Fingerprint,
    ephemeral: SecretKey,
}

struct Open {
    channel: Channel,
    heartbeat: Duration,
    accepted: bool,
    ping_due: bool,
    holds_credit: bool,
    notices: Option<Form>,
    resumes: bool,
}

#[derive(Clone, Copy)]
struct Ending {
    cause: Cause,
    /// Whether the peer is still to be told.
    tell: bool,
}

impl Connection {
    pub fn new(key: &SecretKey, ephemeral: SecretKey, store: StoreId, now: Instant) -> Self {
        Self::with_next_key(key, None, ephemeral, store, now)
    }

    /// A peer that says it trusts `next` is answered with that key, and any other with `key`.
    pub fn with_next_key(
        key: &SecretKey,
        next: Option<&(SecretKey, Fingerprint)>,
        ephemeral: SecretKey,
        store: StoreId,
        now: Instant,
    ) -> Self {
        let next = next.cloned().map(|(key, fingerprint)| NextKey {
            key,
            fingerprint,
            ephemeral: ephemeral.clone(),
        });
        let noise = Handshake::new(false, &PREAMBLE, key, ephemeral);
        let stage =
            Stage::Handshake { noise, store, preamble_seen: false, keys: Keys::Undecided(next) };
        Self { stage, due: Some(now + HANDSHAKE_TIMEOUT), ending: None }
    }

    /// Takes at most one frame from the front of `bytes`, decrypting it in place.
    pub fn handle_input<'b>(&mut self, bytes: &'b mut [u8], now: Instant) -> Input<Event<'b>> {
        let available = bytes.len();
        let input = match &mut self.stage {
            _ if self.ending.is_some() => return Input::skip(available),
            Stage::Handshake { .. } => self.handle_handshake(bytes, now),
            Stage::Open(open) => open.handle_input(bytes, now),
        };
        if let Ok(Input { event: Some(Event::Answered), .. }) = input {
            self.due = None;
        }
        input.unwrap_or_else(|cause| {
            self.ending = Some(Ending { cause, tell: cause == Cause::VERSION_MISMATCH });
            Input::skip(available)
        })
    }

    fn handle_handshake<'b>(
        &mut self,
        bytes: &'b mut [u8],
        now: Instant,
    ) -> Result<Input<Event<'b>>, Cause> {
        let Stage::Handshake { noise, preamble_seen, keys, .. } = &mut self.stage else {
            return Err(Cause::GARBLED);
        };
        if !*preamble_seen {
            *preamble_seen = frame::check_preamble(bytes)?;
            return Ok(Input::skip(if *preamble_seen { PREAMBLE.len() } else { 0 }));
        }
        let Some(message) = frame::split(bytes, MAX_HANDSHAKE_FRAME)? else {
            return Ok(Input::skip(0));
        };
        let consumed = frame::LENGTH_PREFIX + message.len();
        if message.is_empty() {
            return Err(Cause::MASTER_KEY_CHANGED);
        }
        let pins = match keys {
            Keys::Chosen(pins) => *pins,
            Keys::Undecided(next) => {
                // The hints follow the ephemeral key unencrypted. The handshake fails if they were
                // altered.
                let pins = greeting::decode_hints(message.get(KEY_LEN..).unwrap_or_default());
                if let Some(next) = next.take().filter(|next| pins.include(&next.fingerprint)) {
                    *noise = Handshake::new(false, &PREAMBLE, &next.key, next.ephemeral);
                }
                *keys = Keys::Chosen(pins);
                pins
            }
        };
        let mut buffer = [0; MAX_HANDSHAKE_FRAME];
        let payload = noise.read(message, &mut buffer).ok_or(Cause::GARBLED)?;
        let (Some(ciphers), Some(key)) = (noise.ciphers(), noise.peer()) else {
            return Ok(Input::skip(consumed));
        };

        // The hello is handed out borrowed, so it moves into the caller's buffer.
        let kept = message.get_mut(..payload.len()).ok_or(Cause::GARBLED)?;
        kept.copy_from_slice(payload);
        let hello = Hello::decode(kept).ok_or(Cause::GARBLED)?;
        let mut channel = Channel::new(ciphers, hello.max_frame.into(), now);
        channel.peer_holds = greeting::decode_prefix(payload);
        self.stage = Stage::Open(Open {
            channel,
            heartbeat: hello.heartbeat(),
            accepted: false,
            ping_due: false,
            holds_credit: false,
            notices: Form::for_peer(&hello),
            resumes: hello.capabilities.contains(Capabilities::RESUME),
        });
        self.due = None;
        Ok(Input { consumed, event: Some(Event::Hello { key, hello, pins }) })
    }

    pub fn poll_transmit(&mut self, out: &mut [u8], now: Instant) -> Transmit {
        if self.ending.is_none() && now >= self.deadline() {
            let cause = match self.stage {
                Stage::Handshake { .. } => Cause::HANDSHAKE_TIMED_OUT,
                Stage::Open(_) => Cause::HEARTBEAT_LOST,
            };
            self.ending = Some(Ending { cause, tell: false });
        }
        if let Some(Ending { cause, tell }) = &mut self.ending {
            let farewell = match &mut self.stage {
                _ if !core::mem::take(tell) => None,
                Stage::Open(open) => open.channel.send(&Message::Bye(*cause), &[], out, now),
                // Our preamble tells a minion of a later version which version this master speaks.
                Stage::Handshake { preamble_seen: false, .. } => {
                    frame::write_preamble(out).map(|_| PREAMBLE.len())
                }
                Stage::Handshake { .. } => None,
            };
            return farewell.map_or(Transmit::End(*cause), Transmit::Bytes);
        }
        let len = match &mut self.stage {
            Stage::Handshake { noise, store, .. } if noise.is_our_turn() => {
                let Some(len) = write_welcome(noise, *store, out) else {
                    self.ending = Some(Ending { cause: Cause::GARBLED, tell: false });
                    return Transmit::End(Cause::GARBLED);
                };
                Some(len)
            }
            Stage::Handshake { .. } => None,
            Stage::Open(open) => {
                let upkeep = match open.holds_credit {
                    true => open.channel.upkeep_without_credit(),
                    false => open.channel.upkeep(),
                };
                let ping = || core::mem::take(&mut open.ping_due).then_some(Message::Ping);
                let message = upkeep.or_else(ping);
                message.and_then(|message| open.channel.send(&message, &[], out, now))
            }
        };
        len.map_or(Transmit::Idle, Transmit::Bytes)
    }

    /// When the connection ends unless the peer is heard from.
    pub fn deadline(&self) -> Instant {
        let silent = match &self.stage {
            Stage::Handshake { .. } => None,
            Stage::Open(open) => Some(
                open.channel.last_heard + open.heartbeat + wire::heartbeat_grace(open.heartbeat),
            ),
        };
        silent.into_iter().chain(self.due).min().unwrap_or_default()
    }

    /// When the last byte arrived, once the handshake is done.
    pub fn last_heard(&self) -> Option<Instant> {
        if let Stage::Open(open) = &self.stage { Some(open.channel.last_heard) } else { None }
    }

    /// Sends the peer a ping, without a deadline for the answer.
    pub fn ping(&mut self) {
        if let Stage::Open(open) = &mut self.stage {
            open.ping_due = true;
        }
    }

    /// While credit is held back, the peer sends no more chunks than it has credit for already.
    pub fn hold_credit(&mut self, is_held: bool) {
        self.open().into_iter().for_each(|open| open.holds_credit = is_held);
    }

    /// Pings, and ends the connection unless the answer comes within [`PROBE_TIMEOUT`].
    pub fn probe(&mut self, now: Instant) {
        self.ping();
        self.due.get_or_insert(now + PROBE_TIMEOUT);
    }

    /// Ends the connection, and tells the peer why.
    pub fn close(&mut self, cause: Cause) {
        self.ending.get_or_insert(Ending { cause, tell: true });
    }

    /// Accepts the peer, which may have exchanged only heartbeats until now. `grains` is the digest
    /// of the grains that the master holds.
    pub fn send_acceptance(
        &mut self,
        grains: Option<Digest>,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let open = self.open()?;
        open.accepted = true;
        let verdict = Verdict { refusal: Cause::NONE, retry_after_secs: 0, grains };
        open.channel.send(&Message::Verdict(verdict), &[], out, now)
    }

    /// Tells a peer that is about to be accepted what the master has of a long body. If its first
    /// chunk then has that offset, the body goes on from those bytes.
    pub fn send_holds(&mut self, prefix: Prefix, out: &mut [u8], now: Instant) -> Option<usize> {
        let open = self.open().filter(|open| open.resumes && !open.accepted)?;
        open.channel.inherit(prefix);
        open.channel.send(&Message::Holds(prefix), &[], out, now)
    }

    /// A pending or denied minion stays connected, so that acceptance is instant. Any other
    /// refusal ends the connection.
    pub fn send_refusal(&mut self, refusal: Cause, out: &mut [u8], now: Instant) -> Option<usize> {
        let retry_after_secs = match refusal {
            Cause::KEY_PENDING | Cause::KEY_DENIED => 0,
            Cause::KEY_REJECTED => 3600,
            _ => 30,
        };
        let verdict = Verdict { refusal, retry_after_secs, grains: None };
        let len = self.open()?.channel.send(&Message::Verdict(verdict), &[], out, now);
        if retry_after_secs > 0 {
            self.ending = Some(Ending { cause: refusal, tell: false });
        }
        len
    }

    /// Tells the minion what keeps it from Salt. That may be why it is not accepted here.
    pub fn send_salt(&mut self, cause: Cause, out: &mut [u8], now: Instant) -> Option<usize> {
        self.open()?.channel.send(&Message::Salt(cause), &[], out, now)
    }

    pub fn send_new_key(
        &mut self,
        Succession { old, new, retired }: Succession,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        self.send(&Message::NewKey { retired }, [old.0, new.0].as_flattened(), out, now)
    }

    /// Whether the body of a job or a reply can travel with it. If not, all of it must go by
    /// [`send_chunk`](Self::send_chunk) first.
    pub fn fits_inline(&self, len: usize) -> bool {
        matches!(&self.stage, Stage::Open(open) if open.channel.fits_inline(len))
    }

    /// The offset at which the chunks of a long body begin. Ask once for each.
    pub fn first_offset(&mut self, body: &[u8], now: Instant) -> usize {
        let prefix = self.open().and_then(|open| open.channel.take_prefix(now));
        let start = prefix.and_then(|prefix| body.get(..prefix.len as usize));
        start.filter(|start| Prefix::of(start) == prefix).map_or(0, <[u8]>::len)
    }

    /// Sends the chunk of `body` at `offset` and advances `offset`, if there is credit.
    pub fn send_chunk(
        &mut self,
        body: &[u8],
        offset: &mut usize,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let rest = body.get(*offset..)?;
        let piece = rest.get(..self.open()?.channel.next_chunk_len(rest.len())?)?;
        let len = self.send(&Message::Chunk { offset: *offset as u32 }, piece, out, now)?;
        *offset += piece.len();
        Some(len)
    }

    /// The job's number and the boot that it goes to must be stored before these bytes leave.
    pub fn send_job(
        &mut self,
        job: Job<'_>,
        body: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let chunked = !self.fits_inline(body.len());
        self.send(&Message::Job { job, chunked }, if chunked { &[] } else { body }, out, now)
    }

    pub fn send_ask(&mut self, number: JobNumber, out: &mut [u8], now: Instant) -> Option<usize> {
        self.send(&Message::Ask(number), &[], out, now)
    }

    /// The outcome must be stored before these bytes leave.
    pub fn send_stored(
        &mut self,
        number: JobNumber,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        self.send(&Message::Stored(number), &[], out, now)
    }

    /// `id` must be that of a request from this connection, since a board may be unable to read a reply.
    pub fn send_reply(
        &mut self,
        id: u32,
        ok: bool,
        body: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let chunked = !self.fits_inline(body.len());
        self.send(&Message::Reply { id, ok, chunked }, if chunked { &[] } else { body }, out, now)
    }

    /// Whether [`send_notice`](Self::send_notice) can reach this peer.
    pub fn takes_notices(&self) -> bool {
        matches!(&self.stage, Stage::Open(open) if open.notices.is_some())
    }

    /// Sends the notice in the form that the peer reads, and nothing to a peer that reads none.
    pub fn send_notice(
        &mut self,
        notice: Notice,
        body: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let chunked = !self.fits_inline(body.len());
        let message = self.open()?.notices?.message(notice, chunked)?;
        self.send(&message, if chunked { &[] } else { body }, out, now)
    }

    pub fn send_unsupported(&mut self, id: u32, out: &mut [u8], now: Instant) -> Option<usize> {
        self.send(&Message::Unsupported { id }, &[], out, now)
    }

    /// Sends the frame that `write` has, if any. It is given the part of `scratch` that fits a frame.
    pub fn send_stream(
        &mut self,
        scratch: &mut [u8],
        write: &mut dyn FnMut(&mut [u8]) -> Option<usize>,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        self.open().filter(|open| open.accepted)?.channel.send_stream(scratch, write, out, now)
    }

    /// Nothing but a verdict, its cause or a heartbeat can reach a peer that is not accepted.
    fn send(
        &mut self,
        message: &Message<'_>,
        tail: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        self.open().filter(|open| open.accepted)?.channel.send(message, tail, out, now)
    }

    fn open(&mut self) -> Option<&mut Open> {
        match &mut self.stage {
            Stage::Open(open) if self.ending.is_none() => Some(open),
            _ => None,
        }
    }
}

impl Open {
    fn handle_input<'b>(
        &mut self,
        bytes: &'b mut [u8],
        now: Instant,
    ) -> Result<Input<Event<'b>>, Cause> {
        let channel = &mut self.channel;
        // A peer that is not accepted cannot make the master buffer a large frame.
        let limit = if self.accepted { channel.max_frame } else { MIN_FRAME };
        let received = channel.receive(bytes, limit, now)?;
        let Some((message, tail)) = received.message else {
            return Ok(Input::skip(received.consumed));
        };
        let event = match message {
            Message::Pong => Event::Answered,
            _ if !self.accepted => return Err(Cause::GARBLED),
            Message::Health(cause) => Event::Health(cause),
            Message::Trusts => Event::Trusts(Hints::read(tail)),
            Message::Chunk { offset } => Event::Chunk(channel.gather(offset, tail, MAX_RESULT)?),
            Message::Grains { chunked } => Event::Grains(channel.body(chunked, tail, MAX_GRAINS)?),
            Message::Outcome { outcome, chunked } => {
                Event::Outcome(outcome, channel.body(chunked, tail, MAX_RESULT)?)
            }
            Message::Request { id, name, chunked } => {
                Event::Request { id, name, body: channel.body(chunked, tail, wire::MAX_REQUEST)? }
            }
            Message::Stream => Event::Stream(tail),
            _ => return Err(Cause::GARBLED),
        };
        Ok(Input { consumed: received.consumed, event: Some(event) })
    }
}

fn write_welcome(noise: &mut Handshake, store: StoreId, out: &mut [u8]) -> Option<usize> {
    let welcome = Welcome {
        store,
        capabilities: Capabilities::STREAMS | Capabilities::DEFLATE,
        max_frame: MAX_FRAME as u16,
        max_body: MAX_RESULT as u32,
    };
    let mut buffer = [0; greeting::MAX_ITEM];
    let payload = greeting::encode(&welcome, &mut buffer)?;
    let len = frame::write(frame::write_preamble(out)?, |content| noise.write(payload, content))?;
    Some(PREAMBLE.len() + len)
}

/// What a master stores about a job before it sends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub number: JobNumber,
    pub boot: BootNonce,
}

/// What a minion's hello says about the jobs that it remembers.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub boot: BootNonce,
    pub highest: JobNumber,
}

impl Memory {
    /// Detects that the master's store was restored from a backup: the minion has seen a number
    /// that the master never assigned. Any job that the store holds as unfinished may then have
    /// run. Returns the number from which to continue counting.
    pub fn reveals_restore(&self, last_given: JobNumber) -> Option<JobNumber> {
        (self.highest > last_given).then(|| self.highest.next_epoch())
    }

    /// Whether a job may be sent again. Only the boot that it first went to can be trusted to know
    /// whether it ran, since a disk can be full, rolled back or cloned. Any other boot is only
    /// asked for the outcome.
    pub fn may_resend(&self, sent: Sent, lapsed: bool) -> bool {
        sent.boot == self.boot && !lapsed
    }

    /// The status to record when this minion says that it has no record of a job.
    pub fn without_record(&self, sent: Sent) -> Status {
        let never_arrived = sent.boot == self.boot && sent.number > self.highest;
        if never_arrived { Status::LAPSED } else { Status::UNKNOWN }
    }
}
