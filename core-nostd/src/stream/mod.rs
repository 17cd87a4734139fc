//! Streams: runs of bytes in both directions that share a connection with its jobs.
//!
//! Two limits hold a sender back. Each stream's *credit* is the room that its reader has, so a
//! stream that is never read stops by itself and holds up no other. The connection's *window* is
//! what the link carries in a little more than a round trip, so that no queue builds up ahead of a
//! heartbeat or a small job.
//!
//! A driver owns the buffers, and shows them as [`Ends`]. It gives each frame that arrives to
//! [`Streams::handle_frame`], and drains [`Streams::poll_transmit`] after any change. There is no
//! timer, since the connection's heartbeat finds a dead link.

mod pacer;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::pacer::Pacer;
pub use self::pacer::{MAX_WINDOW, MIN_WINDOW};
use crate::{cause::Cause, time::Instant};

/// How many streams one connection can have at a time.
pub const MAX_STREAMS: usize = 32;
/// The credit with which each direction of a stream begins.
pub const FIRST_CREDIT: usize = 64 << 10;

/// A stream's place on its connection. It is used again once both ends have closed the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamId(u8);

impl StreamId {
    /// This is below [`MAX_STREAMS`] for every id that the core gives out.
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// A variant's position is its kind, as in a message. The rest of the frame is its tail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Frame {
    /// The tail says what the stream is for.
    Open(StreamId),
    Data(StreamId),
    /// The sender has no more to send, and still reads.
    End(StreamId),
    /// The sender is done with the stream, and says nothing more of it. The tail may say why.
    Close(StreamId),
    /// The reader has room for this many more bytes.
    Credit(StreamId, u32),
    /// This many more bytes of data have arrived, in all streams together.
    Received(u32),
}

const KINDS: u8 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// The peer has opened a stream. From now on the driver's [`Ends`] must answer for it.
    Opened(StreamId, &'a [u8]),
    /// The driver must buffer this. It is within the room that the stream's end has had.
    Data(StreamId, &'a [u8]),
    Ended(StreamId),
    /// The peer is done with the stream. What had not been sent on it never will be.
    Closed(StreamId, &'a [u8]),
}

/// The state of this side's end of a stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    /// The bytes that wait to be sent.
    pub unsent: usize,
    /// The bytes that have arrived and wait to be read.
    pub unread: usize,
    /// How many may wait to be read. It is at least [`FIRST_CREDIT`], and never shrinks.
    pub capacity: usize,
    /// Whether nothing will follow the unsent bytes.
    pub has_ended: bool,
    /// Whether its owner has let go. Unless it has ended too, the unsent bytes are dropped.
    pub is_dropped: bool,
}

/// What a frame's tail is taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    Purpose,
    Data,
    Reason,
}

/// The buffers of a connection's streams.
pub trait Ends {
    fn end(&self, id: StreamId) -> End;

    /// Moves as many bytes as fit into `to`, and returns their number. After [`Tail::Reason`] the
    /// core asks nothing more about this stream.
    fn take(&mut self, id: StreamId, tail: Tail, to: &mut [u8]) -> usize;
}

/// Only one side of a connection opens streams, so the two never want the same id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Opens,
    Accepts,
}

/// How far one direction of a stream has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Unopened,
    Open,
    Ended,
    Closed,
}

#[derive(Clone, Copy)]
struct Stream {
    sending: Stage,
    receiving: Stage,
    /// How many more bytes this side may send, and how many the peer may.
    credit: usize,
    peer_credit: usize,
}

impl Stream {
    fn new(sending: Stage) -> Self {
        Self { sending, receiving: Stage::Open, credit: FIRST_CREDIT, peer_credit: FIRST_CREDIT }
    }

    /// The next frame that is not data, if one is due.
    fn upkeep(&mut self, id: StreamId, end: End) -> Option<Frame> {
        let lingers = end.has_ended && self.sending < Stage::Ended;
        let new_room = end.capacity.saturating_sub(end.unread + self.peer_credit);
        if self.sending == Stage::Unopened {
            self.sending = Stage::Open;
            Some(Frame::Open(id))
        } else if self.receiving == Stage::Closed || end.is_dropped && !lingers {
            self.sending = Stage::Closed;
            Some(Frame::Close(id))
        } else if lingers && end.unsent == 0 {
            self.sending = Stage::Ended;
            Some(Frame::End(id))
        } else if self.receiving == Stage::Open && new_room > 0 && new_room >= end.capacity / 4 {
            self.peer_credit += new_room;
            Some(Frame::Credit(id, new_room as u32))
        } else {
            None
        }
    }
}

/// The streams of one connection.
pub struct Streams {
    side: Side,
    streams: [Option<Stream>; MAX_STREAMS],
    pacer: Pacer,
    /// The bytes of data whose arrival the peer has not been told of.
    unacknowledged: u32,
    /// The stream that sent data last. They take turns.
    last_turn: usize,
}

impl Streams {
    pub fn new(side: Side) -> Self {
        let (streams, pacer) = ([None; MAX_STREAMS], Pacer::new());
        Self { side, streams, pacer, unacknowledged: 0, last_turn: 0 }
    }

    /// `None` if the connection has [`MAX_STREAMS`] already, or this side opens none.
    pub fn open(&mut self) -> Option<StreamId> {
        let mut places = self.streams.iter_mut().zip(0..).filter(|_| self.side == Side::Opens);
        let (place, id) = places.find(|(place, _)| place.is_none())?;
        *place = Some(Stream::new(Stage::Unopened));
        Some(StreamId(id))
    }

    /// How many bytes of data may be on their way at a time.
    pub fn window(&self) -> usize {
        self.pacer.window()
    }

    /// An error means that the peer has broken the rules, and the connection must end.
    pub fn handle_frame<'a>(
        &mut self,
        frame: &'a [u8],
        now: Instant,
    ) -> Result<Option<Event<'a>>, Cause> {
        if frame.first().is_some_and(|&kind| kind >= KINDS) {
            return Ok(None);
        }
        let (frame, tail) = postcard::take_from_bytes(frame).map_err(|_| Cause::GARBLED)?;
        let id = match frame {
            Frame::Received(bytes) => {
                return self.pacer.handle_received(bytes as usize, now).map(|()| None);
            }
            Frame::Open(id)
            | Frame::Data(id)
            | Frame::End(id)
            | Frame::Close(id)
            | Frame::Credit(id, _) => id,
        };
        let place = self.streams.get_mut(id.index()).ok_or(Cause::GARBLED)?;
        if place.is_none() && frame == Frame::Open(id) && self.side == Side::Accepts {
            *place = Some(Stream::new(Stage::Open));
            return Ok(Some(Event::Opened(id, tail)));
        }
        let is_known = |it: &&mut Stream| it.sending > Stage::Unopened;
        let stream = place.as_mut().filter(is_known).ok_or(Cause::GARBLED)?;
        let event = match (frame, stream.receiving) {
            (Frame::Data(_), Stage::Open) if tail.len() <= stream.peer_credit => {
                stream.peer_credit -= tail.len();
                self.unacknowledged = self.unacknowledged.saturating_add(tail.len() as u32);
                Some(Event::Data(id, tail))
            }
            (Frame::End(_), Stage::Open) => {
                stream.receiving = Stage::Ended;
                Some(Event::Ended(id))
            }
            (Frame::Credit(_, bytes), Stage::Open | Stage::Ended) => {
                stream.credit = stream.credit.saturating_add(bytes as usize);
                None
            }
            (Frame::Close(_), Stage::Open | Stage::Ended) => {
                stream.receiving = Stage::Closed;
                Some(Event::Closed(id, tail))
            }
            _ => return Err(Cause::GARBLED),
        };
        // Frames that crossed this side's Close are for nobody.
        let is_wanted = stream.sending != Stage::Closed;
        place.take_if(|it| it.sending == Stage::Closed && it.receiving == Stage::Closed);
        Ok(event.filter(|_| is_wanted))
    }

    /// Writes the next frame into `out`, and returns its length. Without `has_room`, as while the
    /// driver's own output is backed up, it writes no data. The other frames are few and short.
    pub fn poll_transmit(
        &mut self,
        out: &mut [u8],
        has_room: bool,
        ends: &mut dyn Ends,
        now: Instant,
    ) -> Option<usize> {
        if self.unacknowledged > 0 {
            let frame = Frame::Received(core::mem::take(&mut self.unacknowledged));
            return write(frame, out, &mut |_| 0);
        }
        for (place, id) in self.streams.iter_mut().zip((0..).map(StreamId)) {
            let stream = place.as_mut().filter(|it| it.sending != Stage::Closed);
            let Some(frame) = stream.and_then(|it| it.upkeep(id, ends.end(id))) else { continue };
            place.take_if(|it| it.sending == Stage::Closed && it.receiving == Stage::Closed);
            return write(frame, out, &mut |to| match frame {
                Frame::Open(_) => ends.take(id, Tail::Purpose, to),
                Frame::Close(_) => ends.take(id, Tail::Reason, to),
                _ => 0,
            });
        }
        has_room.then(|| self.write_data(out, ends, now))?
    }

    fn write_data(&mut self, out: &mut [u8], ends: &mut dyn Ends, now: Instant) -> Option<usize> {
        let room = Some(self.pacer.room(now)).filter(|&room| room > 0)?;
        let mut turns = (1..=MAX_STREAMS).map(|step| (self.last_turn + step) % MAX_STREAMS);
        let turn = turns.find(|&at| {
            let stream = self.streams.get(at).copied().flatten();
            stream.is_some_and(|it| it.sending == Stage::Open && it.credit > 0)
                && ends.end(StreamId(at as u8)).unsent > 0
        })?;
        self.last_turn = turn;
        let (id, stream) = (StreamId(turn as u8), self.streams.get_mut(turn)?.as_mut()?);
        write(Frame::Data(id), out, &mut |to| {
            let len = to.len().min(room).min(stream.credit);
            let len = ends.take(id, Tail::Data, to.split_at_mut(len).0);
            stream.credit -= len;
            self.pacer.handle_sent(len, now);
            len
        })
    }
}

/// Writes a frame whose tail `fill` writes and measures.
fn write(frame: Frame, out: &mut [u8], fill: &mut dyn FnMut(&mut [u8]) -> usize) -> Option<usize> {
    let head = postcard::to_slice(&frame, out).ok()?.len();
    Some(head + fill(out.get_mut(head..)?))
}
