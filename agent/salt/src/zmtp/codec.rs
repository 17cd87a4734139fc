//! ZMTP with no I/O and no clock.
//!
//! ```text
//! greeting: FF | 8 of padding | 7F | major | minor | mechanism (20) | as-server | filler (31)
//! frame:    flags | length (1, or 8 big-endian if LONG) | body
//! command:  a frame whose body is  name length | name | data
//! ```

use std::{
    mem,
    time::{Duration, Instant},
};

use crate::{Error, MAX_MESSAGE};

/// Salt sends a body, after at most a topic or an empty delimiter.
pub(super) const MAX_FRAMES: usize = 2;
pub(super) const MAX_COMMAND: usize = 1024;

/// How long the peer may be silent before we ping. Not every Salt pings us, but every ZeroMQ
/// answers.
pub(super) const PING_AFTER: Duration = Duration::from_secs(15);
pub(super) const PONG_WITHIN: Duration = Duration::from_secs(20);
const MAX_PING_CONTEXT: usize = 16;

const GREETING_LEN: usize = 64;
const MORE: u8 = 1;
const LONG: u8 = 2;
const COMMAND: u8 = 4;

pub type Message = Vec<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Dealer,
    /// Subscribes to everything.
    Subscriber,
}

impl Kind {
    fn name(self) -> &'static [u8] {
        match self {
            Self::Dealer => b"DEALER",
            Self::Subscriber => b"SUB",
        }
    }

    fn suits(self, peer: &[u8]) -> bool {
        match self {
            Self::Dealer => peer == b"ROUTER",
            Self::Subscriber => peer == b"PUB" || peer == b"XPUB",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaiting {
    Greeting,
    Ready,
    Messages,
}

/// Bytes that are added at the back and taken from the front.
#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    taken: usize,
}

impl Queue {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    fn push(&mut self, bytes: &[u8]) {
        self.bytes.drain(..mem::take(&mut self.taken));
        self.bytes.extend_from_slice(bytes);
    }

    fn take(&mut self, count: usize) {
        self.taken += count;
        if self.rest().is_empty() {
            // This frees the memory that a large message took.
            *self = Self::default();
        }
    }
}

pub struct Codec {
    kind: Kind,
    awaiting: Awaiting,
    input: Queue,
    output: Queue,
    partial: Message,
    deadline: Instant,
    pinged: bool,
}

impl Codec {
    pub fn new(kind: Kind, now: Instant) -> Self {
        // We announce version 3.0, because every ZeroMQ accepts its form of subscription.
        let mut greeting = b"\xff\0\0\0\0\0\0\0\0\x7f\x03\x00NULL".to_vec();
        greeting.resize(GREETING_LEN, 0);
        Self {
            kind,
            awaiting: Awaiting::Greeting,
            input: Queue::default(),
            output: Queue { bytes: greeting, taken: 0 },
            partial: Vec::new(),
            deadline: now + PING_AFTER,
            pinged: false,
        }
    }

    pub(super) fn has_heard_nothing(&self) -> bool {
        self.awaiting == Awaiting::Greeting && self.input.rest().is_empty()
    }

    pub fn output(&self) -> &[u8] {
        self.output.rest()
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub fn handle_input(&mut self, bytes: &[u8], now: Instant) {
        self.input.push(bytes);
        self.note_activity(now);
    }

    pub(super) fn handle_written(&mut self, count: usize, now: Instant) {
        self.output.take(count);
        // Progress on a long message shows that the peer is reading. A short one may just sit in
        // our kernel's buffer.
        if !self.output().is_empty() {
            self.note_activity(now);
        }
    }

    fn note_activity(&mut self, now: Instant) {
        self.deadline = now + PING_AFTER;
        self.pinged = false;
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) -> Result<(), Error> {
        if now < self.deadline {
            return Ok(());
        }
        if mem::replace(&mut self.pinged, true) {
            return Err(Error::Silent);
        }
        self.deadline = now + PONG_WITHIN;
        self.push_frame(COMMAND, b"\x04PING\0\0");
        Ok(())
    }

    pub fn send(&mut self, frames: &[&[u8]]) -> Result<(), Error> {
        if frames.iter().map(|frame| frame.len()).sum::<usize>() > MAX_MESSAGE {
            return Err(Error::TooLarge);
        }
        for (index, frame) in frames.iter().enumerate() {
            self.push_frame(if index + 1 < frames.len() { MORE } else { 0 }, frame);
        }
        Ok(())
    }

    fn push_frame(&mut self, flags: u8, body: &[u8]) {
        match u8::try_from(body.len()) {
            Ok(short) => self.output.push(&[flags, short]),
            Err(_) => {
                self.output.push(&[flags | LONG]);
                self.output.push(&(body.len() as u64).to_be_bytes());
            }
        }
        self.output.push(body);
    }

    /// Whether the handshake is over. Until then, nothing else is to be polled or sent.
    pub fn poll_handshake(&mut self) -> Result<bool, Error> {
        if self.awaiting == Awaiting::Greeting && self.take_greeting()? {
            let name = self.kind.name();
            let ready = [b"\x05READY\x0bSocket-Type\0\0\0", &[name.len() as u8][..], name].concat();
            self.push_frame(COMMAND, &ready);
            self.awaiting = Awaiting::Ready;
        }
        if self.awaiting == Awaiting::Ready
            && let Some((flags, body)) = self.take_frame()?
        {
            let properties = body.strip_prefix(b"\x05READY").filter(|_| flags & COMMAND != 0);
            let peer = properties.and_then(socket_type);
            if !self.kind.suits(peer.ok_or(Error::Malformed("ZeroMQ handshake"))?) {
                return Err(Error::WrongPort);
            }
            // The subscription must wait until now, because ZeroMQ hangs up on one that arrives
            // before it has sent its own READY.
            if self.kind == Kind::Subscriber {
                self.push_frame(0, &[1]);
            }
            self.awaiting = Awaiting::Messages;
        }
        Ok(self.awaiting == Awaiting::Messages)
    }

    /// Checks each part of the greeting as it arrives, since another kind of server may send a few
    /// bytes and then wait.
    fn take_greeting(&mut self) -> Result<bool, Error> {
        let greeting = self.input.rest();
        if greeting.first().is_some_and(|&first| first != 0xff)
            || greeting.get(9).is_some_and(|&last| last & 1 == 0)
            || greeting.get(10).is_some_and(|&major| major < 3)
            || greeting.get(12..17).is_some_and(|mechanism| mechanism != b"NULL\0")
        {
            return Err(Error::NotZeroMq);
        }
        let whole = greeting.len() >= GREETING_LEN;
        if whole {
            self.input.take(GREETING_LEN);
        }
        Ok(whole)
    }

    pub fn poll_message(&mut self) -> Result<Option<Message>, Error> {
        while let Some((flags, body)) = self.take_frame()? {
            if flags & COMMAND != 0 {
                // A ping holds a time to live, then a context to echo. Other commands are ignored.
                if let Some([_, _, context @ ..]) = body.strip_prefix(b"\x04PING") {
                    let context = &context[..context.len().min(MAX_PING_CONTEXT)];
                    self.push_frame(COMMAND, &[b"\x04PONG", context].concat());
                }
                continue;
            }
            self.partial.push(body);
            if flags & MORE == 0 {
                return Ok(Some(mem::take(&mut self.partial)));
            }
            if self.partial.len() == MAX_FRAMES {
                return Err(Error::Malformed("ZeroMQ message"));
            }
        }
        Ok(None)
    }

    /// A frame past a limit is refused on its header alone.
    fn take_frame(&mut self) -> Result<Option<(u8, Vec<u8>)>, Error> {
        let Some((&flags, rest)) = self.input.rest().split_first() else { return Ok(None) };
        if flags & !(MORE | LONG | COMMAND) != 0 {
            return Err(Error::Malformed("ZeroMQ frame"));
        }
        let width = if flags & LONG == 0 { 1 } else { 8 };
        let Some((length, rest)) = rest.split_at_checked(width) else { return Ok(None) };
        let length = length.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
        let is_handshake_or_command = flags & COMMAND != 0 || self.awaiting != Awaiting::Messages;
        if is_handshake_or_command && length > MAX_COMMAND as u64 {
            return Err(Error::Malformed("ZeroMQ command"));
        }
        let room = MAX_MESSAGE - self.partial.iter().map(Vec::len).sum::<usize>();
        if !is_handshake_or_command && length > room as u64 {
            return Err(Error::TooLarge);
        }
        let Some(body) = rest.get(..length as usize).map(<[u8]>::to_vec) else { return Ok(None) };
        self.input.take(1 + width + body.len());
        Ok(Some((flags, body)))
    }
}

/// Each property is `name length (1) | name | value length (4) | value`.
fn socket_type(mut properties: &[u8]) -> Option<&[u8]> {
    loop {
        let (&length, rest) = properties.split_first()?;
        let (name, rest) = rest.split_at_checked(length.into())?;
        let (length, rest) = rest.split_first_chunk()?;
        let (value, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        if name.eq_ignore_ascii_case(b"Socket-Type") {
            return Some(value);
        }
        properties = rest;
    }
}
