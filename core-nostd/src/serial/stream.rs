//! One connection's bytes, each frame sent until it is acknowledged. Both ends work the same way.

use heapless::Vec;

use super::{
    Ended,
    frame::{Frame, MAX_FRAME, MAX_PAYLOAD, kind},
};
use crate::{
    cause::Cause,
    time::{Duration, Instant},
};

/// How many times a frame is sent to a silent peer. That takes a little over a minute, which is as
/// long as a handshake may keep a device busy.
pub const MAX_TRIES: u8 = 72;
/// This many tries are made at the line's own pace, since noise is the likely cause. After them the
/// gaps double.
const QUICK_TRIES: u8 = 6;
const LONGEST_GAP_MILLIS: u32 = 1000;
/// What a USB adapter and a scheduler may add to a round trip.
const LATENCY_MILLIS: u32 = 50;

/// Paces the frame that awaits an answer. It counts tries and not time, so an end that was itself
/// busy does not blame the other for the silence.
pub(super) struct Retry {
    gap_millis: u32,
    tries: u8,
    due: Instant,
}

impl Retry {
    pub(super) fn new(baud: u32) -> Self {
        // A byte takes ten bits. A frame may queue behind one other frame, and so may its answer.
        let round_trip = 4 * MAX_FRAME as u32 * 10_000 / baud.max(1);
        Self { gap_millis: LATENCY_MILLIS + round_trip, tries: 0, due: Instant::START }
    }

    /// Starts again for a new frame, which is due at once.
    pub(super) fn restart(&mut self) {
        (self.tries, self.due) = (0, Instant::START);
    }

    pub(super) fn heard(&mut self) {
        self.tries = 0;
    }

    pub(super) fn due(&self) -> Instant {
        self.due
    }

    pub(super) fn is_spent(&self, now: Instant, limit: u8) -> bool {
        self.due <= now && self.tries >= limit
    }

    /// Whether to send now.
    pub(super) fn fire(&mut self, now: Instant) -> bool {
        if now < self.due {
            return false;
        }
        let doublings = self.tries.saturating_sub(QUICK_TRIES - 1).min(5);
        let gap = (self.gap_millis << doublings).min(LONGEST_GAP_MILLIS).max(self.gap_millis);
        self.due = now + Duration::from_millis(gap.into());
        self.tries = self.tries.saturating_add(1);
        true
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Opening,
    Open,
    /// This end has closed, and has yet to deliver its data or to tell the other end.
    Closing(Cause),
    Closed(Cause),
}

/// The bytes of the present connection.
///
/// A frame is acknowledged only when all of it has been read, and that is the flow control: the
/// sender holds on to whatever a busy reader has not taken.
pub struct Stream {
    pub(super) connection: u8,
    pub(super) state: State,
    pub(super) retry: Retry,
    outgoing: Vec<u8, MAX_PAYLOAD>,
    /// `outgoing` has been sent, so it may no longer change.
    in_flight: bool,
    sequence: u8,
    incoming: Vec<u8, MAX_PAYLOAD>,
    read: u8,
    expected: u8,
    /// The kind and the connection number of an answer that is waiting to be sent.
    answer: Option<(u8, u8)>,
}

impl Stream {
    pub(super) fn new(retry: Retry) -> Self {
        Self {
            connection: 0,
            state: State::Closed(Cause::CLOSED),
            retry,
            outgoing: Vec::new(),
            in_flight: false,
            sequence: 0,
            incoming: Vec::new(),
            read: 0,
            expected: 0,
            answer: None,
        }
    }

    /// How many bytes [`Self::write`] would take.
    pub fn room(&self) -> usize {
        if self.state == State::Open && !self.in_flight {
            MAX_PAYLOAD - self.outgoing.len()
        } else {
            0
        }
    }

    /// Queues as many bytes as fit, and returns their number.
    pub fn write(&mut self, bytes: &[u8]) -> usize {
        let taken = bytes.get(..self.room()).unwrap_or(bytes);
        self.outgoing.extend_from_slice(taken).map_or(0, |()| taken.len())
    }

    /// What has arrived and has not been consumed.
    pub fn received(&self) -> &[u8] {
        self.incoming.get(self.read.into()..).unwrap_or_default()
    }

    pub fn consume(&mut self, len: usize) {
        self.read += len.min(self.received().len()) as u8;
        if !self.incoming.is_empty() && self.received().is_empty() {
            self.incoming.clear();
            (self.read, self.expected) = (0, self.expected.wrapping_add(1));
            self.answer(kind::DATA, self.connection);
        }
    }

    /// Ends the connection, or refuses to open it. What was written is still delivered first.
    pub fn close(&mut self, cause: Cause) {
        if self.is_live() {
            self.consume(MAX_PAYLOAD);
            self.state = State::Closing(cause);
            self.retry.restart();
        }
    }

    /// Whether the other end has consumed all that was written, and knows of any close.
    pub fn is_flushed(&self) -> bool {
        self.outgoing.is_empty() && !matches!(self.state, State::Closing(_))
    }

    pub(super) fn has_data(&self) -> bool {
        !self.outgoing.is_empty()
    }

    pub(super) fn is_live(&self) -> bool {
        matches!(self.state, State::Opening | State::Open)
    }

    pub(super) fn begin(&mut self, connection: u8) {
        self.abandon(Cause::CLOSED);
        (self.connection, self.state, self.sequence, self.expected) =
            (connection, State::Opening, 0, 0);
    }

    /// Drops the connection without telling the other end. Returns whether the driver still thought
    /// it live.
    pub(super) fn abandon(&mut self, cause: Cause) -> bool {
        let was_live = self.is_live();
        self.outgoing.clear();
        self.incoming.clear();
        (self.state, self.in_flight, self.read, self.answer) =
            (State::Closed(cause), false, 0, None);
        self.retry.restart();
        was_live
    }

    pub(super) fn answer(&mut self, kind: u8, connection: u8) {
        self.answer = Some((kind, connection));
    }

    /// Handles the kinds of frame that both ends send.
    pub(super) fn handle(&mut self, frame: Frame<'_>) -> Option<Ended> {
        let is_current = frame.connection == self.connection;
        match (frame.kind, frame.payload, self.state) {
            (kind::DATA, _, State::Open | State::Closing(_)) if is_current => {
                self.handle_data(frame)
            }
            (kind::DATA, _, State::Opening) if is_current => {}
            (kind::DATA, [_, ..], _) => self.answer(kind::CLOSE, frame.connection),
            (kind::CLOSE, &[cause, ..], _) => {
                let ended = is_current && self.abandon(Cause(cause));
                self.answer(kind::CLOSED, frame.connection);
                return ended.then_some(Ended::Closed(Cause(cause)));
            }
            (kind::CLOSED, _, State::Closing(cause)) if is_current => _ = self.abandon(cause),
            _ => {}
        }
        None
    }

    fn handle_data(&mut self, frame: Frame<'_>) {
        if self.in_flight && frame.ack == self.sequence.wrapping_add(1) {
            self.outgoing.clear();
            (self.sequence, self.in_flight) = (frame.ack, false);
            self.retry.restart();
        }
        if frame.payload.is_empty() {
            return;
        }
        if frame.sequence != self.expected || !self.incoming.is_empty() {
            // This is a retransmission. The answer replaces a lost acknowledgement, or shows that
            // this end is alive but full.
            return self.answer(kind::DATA, self.connection);
        }
        let _ = self.incoming.extend_from_slice(frame.payload);
        if self.state != State::Open {
            // Nobody will read it, and two ends that close at once must not wait on each other.
            self.consume(MAX_PAYLOAD);
        }
    }

    pub(super) fn handle_timeout(&mut self, now: Instant) -> Option<Ended> {
        let silent = !self.is_flushed() && self.retry.is_spent(now, MAX_TRIES);
        (silent && self.abandon(Ended::Silent.cause())).then_some(Ended::Silent)
    }

    pub(super) fn poll_timeout(&self) -> Option<Instant> {
        (!self.is_flushed()).then_some(self.retry.due())
    }

    pub(super) fn poll_frame(&mut self, now: Instant) -> Option<Frame<'_>> {
        let has_control_answer = self.answer.is_some_and(|(kind, _)| kind != kind::DATA);
        let send = !has_control_answer && !self.is_flushed() && self.retry.fire(now);
        let (kind, connection) = match self.answer {
            _ if send && self.outgoing.is_empty() => (kind::CLOSE, self.connection),
            _ if send => (kind::DATA, self.connection),
            answer => answer?,
        };
        // Data carries an acknowledgement with it, but a close does not.
        self.answer.take_if(|(pending, _)| *pending == kind);
        let payload: &[u8] = match (kind, &self.state) {
            (kind::DATA, _) if send => {
                self.in_flight = true;
                &self.outgoing
            }
            (kind::CLOSE, State::Closing(cause) | State::Closed(cause)) => {
                core::slice::from_ref(&cause.0)
            }
            (kind::CLOSE, _) => &[Cause::CLOSED.0],
            _ => &[],
        };
        let (sequence, ack) =
            if kind == kind::DATA { (self.sequence, self.expected) } else { (0, 0) };
        Some(Frame { kind, connection, sequence, ack, payload })
    }
}
