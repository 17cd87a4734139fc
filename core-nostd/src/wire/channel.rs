//! The encrypted stream that both ends keep after the handshake, with its chunks and credit.
//!
//! A body that fits a frame travels as its message's tail. A longer one goes ahead of its message
//! in chunks, one body at a time in each direction, so a job either arrives whole or not at all.
//! Chunks need credit, which bounds how much can queue ahead of a heartbeat or a small job.
//!
//! On a slow link a frame takes seconds, and a ping waits behind many. So part of a frame
//! counts as a sign of life, and a receiver that is kept busy says so by returning credit early.

use super::{
    Body, Chunk, Prefix, RESUME_WINDOW, frame,
    message::{MAX_HEAD, Message},
    noise::{Ciphers, TAG_LEN},
};
use crate::{
    cause::Cause,
    time::{Duration, Instant},
};

/// Each end starts with credit for this many frames' worth of chunks.
pub(crate) const WINDOW_FRAMES: usize = 8;
/// Credit is returned for this many frames' worth at a time.
const GRANT_FRAMES: usize = 2;
/// How often a receiver speaks while something long is arriving.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
/// How much more of a frame is a sign of life. It is more than a few heartbeats take, which would
/// otherwise keep a link alive for hours while they fill a frame whose length was garbled.
const MIN_PROGRESS: usize = 64;
/// The bytes of a frame that are neither head nor tail.
const OVERHEAD: usize = frame::LENGTH_PREFIX + TAG_LEN;
/// The most bytes that a chunk's kind and offset take.
const CHUNK_HEAD: usize = 6;

pub(crate) struct Channel {
    ciphers: Ciphers,
    /// The smaller of the two ends' limits.
    pub max_frame: usize,
    pub last_sent: Instant,
    pub last_heard: Instant,
    /// Bytes of chunks that may be sent.
    credit: usize,
    /// Bytes of chunks received and not yet credited.
    uncredited: usize,
    /// How much of the incoming body has arrived.
    gathered: usize,
    /// How much of the incoming frame has arrived, and when it began to.
    arriving: (usize, Instant),
    pong_due: bool,
    progress_due: bool,
    opened: Instant,
    /// What the peer has of a long body, until the first one is sent.
    pub peer_holds: Option<Prefix>,
    /// Whether all that is `gathered` came on an earlier connection.
    is_inherited: bool,
}

/// One frame that was read from the stream.
pub(crate) struct Received<'b> {
    pub consumed: usize,
    /// This is `None` if the channel handled the message itself, or its kind is unknown.
    pub message: Option<(Message<'b>, &'b [u8])>,
}

impl Channel {
    pub(crate) fn new(ciphers: Ciphers, max_frame: usize, now: Instant) -> Self {
        Self {
            ciphers,
            max_frame,
            last_sent: now,
            last_heard: now,
            credit: WINDOW_FRAMES * max_frame,
            uncredited: 0,
            gathered: 0,
            arriving: (0, now),
            pong_due: false,
            progress_due: false,
            opened: now,
            peer_holds: None,
            is_inherited: false,
        }
    }

    /// Lets the peer's first long body go on from `prefix`, which it has been told of.
    pub(crate) fn inherit(&mut self, prefix: Prefix) {
        (self.gathered, self.is_inherited) = (prefix.len as usize, true);
    }

    /// Whether the start of a long body is here, and its rest may still come.
    pub(crate) fn is_gathering(&mut self, now: Instant) -> bool {
        if self.is_inherited && now >= self.opened + RESUME_WINDOW + RESUME_WINDOW {
            self.gathered = 0;
        }
        self.gathered > 0
    }

    /// What the peer may have of the long body that is about to be sent. It is given only once,
    /// because that body's first chunk either continues it or replaces it.
    pub(crate) fn take_prefix(&mut self, now: Instant) -> Option<Prefix> {
        self.peer_holds.take().filter(|_| now.since(self.opened) < RESUME_WINDOW)
    }

    /// Notes that `len` bytes of a frame are here.
    fn note_arriving(&mut self, len: usize, now: Instant) {
        let (known, began) = self.arriving;
        if len > known {
            let began = if known == 0 { now } else { began };
            (self.arriving, self.last_heard) = ((len, began), now);
            self.progress_due |= now.since(began.max(self.last_sent)) >= PROGRESS_INTERVAL;
        }
    }

    /// Decrypts the first frame in place, if it is all there and no larger than `limit`.
    pub(crate) fn receive<'b>(
        &mut self,
        bytes: &'b mut [u8],
        limit: usize,
        now: Instant,
    ) -> Result<Received<'b>, Cause> {
        let available = bytes.len();
        let Some(sealed) = frame::split(bytes, limit)? else {
            if self.arriving.0 == 0 || available >= self.arriving.0 + MIN_PROGRESS {
                self.note_arriving(available, now);
            }
            return Ok(Received { consumed: 0, message: None });
        };
        let consumed = frame::LENGTH_PREFIX + sealed.len();
        let plain = self.ciphers.open(sealed).ok_or(Cause::GARBLED)?;
        self.note_arriving(consumed, now);
        self.arriving.0 = 0;
        let message = Message::decode(plain)?;
        if let Some((Message::Chunk { offset: 1.. }, _)) = message {
            self.progress_due |= now.since(self.last_sent) >= PROGRESS_INTERVAL;
        }
        match message {
            Some((Message::Ping, _)) => self.pong_due = true,
            Some((Message::Credit(bytes), _)) => {
                let window = WINDOW_FRAMES * self.max_frame;
                self.credit = self.credit.saturating_add(bytes as usize).min(window);
            }
            Some((Message::Bye(cause), _)) => return Err(cause),
            _ => return Ok(Received { consumed, message }),
        }
        Ok(Received { consumed, message: None })
    }

    /// Checks a chunk of a body that may grow to `limit`, and counts it towards the next credit.
    pub(crate) fn gather<'b>(
        &mut self,
        offset: u32,
        bytes: &'b [u8],
        limit: usize,
    ) -> Result<Chunk<'b>, Cause> {
        let offset = offset as usize;
        if (offset != 0 && offset != self.gathered)
            || bytes.is_empty()
            || offset + bytes.len() > limit
        {
            return Err(Cause::GARBLED);
        }
        (self.gathered, self.is_inherited) = (offset + bytes.len(), false);
        self.uncredited = self.uncredited.saturating_add(bytes.len());
        Ok(Chunk { offset, bytes })
    }

    /// The body of a message that has just arrived, if it is within `limit`.
    pub(crate) fn body<'b>(
        &mut self,
        chunked: bool,
        tail: &'b [u8],
        limit: usize,
    ) -> Result<Body<'b>, Cause> {
        if !chunked {
            return if tail.len() <= limit { Ok(Body::Inline(tail)) } else { Err(Cause::GARBLED) };
        }
        let len = core::mem::take(&mut self.gathered);
        if (1..=limit).contains(&len) { Ok(Body::Chunked(len)) } else { Err(Cause::GARBLED) }
    }

    /// Returns a pong or a credit, if one is due.
    pub(crate) fn upkeep(&mut self) -> Option<Message<'static>> {
        if core::mem::take(&mut self.pong_due) {
            return Some(Message::Pong);
        }
        let due = self.progress_due || self.uncredited >= GRANT_FRAMES * self.max_frame;
        self.progress_due = false;
        due.then(|| Message::Credit(core::mem::take(&mut self.uncredited) as u32))
    }

    /// As [`upkeep`](Self::upkeep), but any credit that it returns is for no bytes.
    pub(crate) fn upkeep_without_credit(&mut self) -> Option<Message<'static>> {
        let owed = core::mem::take(&mut self.uncredited);
        let message = self.upkeep();
        self.uncredited = owed;
        message
    }

    /// Whether a body can be the tail of any message.
    pub(crate) fn fits_inline(&self, len: usize) -> bool {
        len <= self.max_frame - OVERHEAD - MAX_HEAD
    }

    /// Sends the stream frame that `write` puts in `scratch` and measures, if it has one.
    pub(crate) fn send_stream(
        &mut self,
        scratch: &mut [u8],
        write: &mut dyn FnMut(&mut [u8]) -> Option<usize>,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let len = write(scratch.get_mut(..self.max_frame - OVERHEAD - 1)?)?;
        self.send(&Message::Stream, scratch.get(..len)?, out, now)
    }

    /// The size of the next chunk of a body with `left` bytes to go, if there is credit for it.
    pub(crate) fn next_chunk_len(&self, left: usize) -> Option<usize> {
        let len = left.min(self.max_frame - OVERHEAD - CHUNK_HEAD);
        (1..=self.credit).contains(&len).then_some(len)
    }

    pub(crate) fn send(
        &mut self,
        message: &Message<'_>,
        tail: &[u8],
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let mut copy = |room: &mut [u8]| {
            room.copy_from_slice(tail);
            true
        };
        self.send_with(message, tail.len(), &mut copy, out, now)
    }

    /// Seals a frame whose tail `fill` writes in place. If that fails, nothing has been sent.
    pub(crate) fn send_with(
        &mut self,
        message: &Message<'_>,
        tail_len: usize,
        fill: &mut dyn FnMut(&mut [u8]) -> bool,
        out: &mut [u8],
        now: Instant,
    ) -> Option<usize> {
        let room = out.len().min(self.max_frame);
        let len = frame::write(out.get_mut(..room)?, |content| {
            let head_len = postcard::to_slice(message, content).ok()?.len();
            let len = head_len + tail_len;
            fill(content.get_mut(head_len..len)?).then(|| self.ciphers.seal(content, len))?
        })?;
        if let Message::Chunk { .. } = message {
            self.credit = self.credit.saturating_sub(tail_len);
        }
        self.last_sent = now;
        Some(len)
    }
}
