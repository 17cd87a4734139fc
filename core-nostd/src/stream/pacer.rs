//! How much data a connection may have on its way.
//!
//! TCP takes all that it is given, and a ping then waits behind it, for minutes on a slow link. So
//! the sender measures the link's rate, and its round trip with nothing queued, and keeps their
//! product times 1.75 on its way. While the link has more to give, the window grows by that
//! factor in each round trip. Once it is full, the queue is three quarters of a round trip long.

use crate::{
    cause::Cause,
    time::{Duration, Instant},
};

pub const MIN_WINDOW: usize = 4 << 10;
pub const MAX_WINDOW: usize = 4 << 20;
const FIRST_WINDOW: usize = 32 << 10;
/// The frame that times the empty link is this short, so that its own length hardly counts.
const PROBE_LEN: usize = 256;
/// A queue of this many milliseconds is always allowed, since a peer can be that slow to answer.
const SLACK_MILLIS: u64 = 20;
/// How long a measured round trip is trusted. Routes change, and so does others' traffic.
const ROUND_TRIP_LIFETIME: Duration = Duration::from_secs(30);

pub(super) struct Pacer {
    window: usize,
    in_flight: usize,
    round_trip: RoundTrip,
    sample: Option<Sample>,
}

/// The round trip of the link while none of this side's data is queued on it.
#[derive(Clone, Copy)]
enum RoundTrip {
    /// It is measured once all that is on its way has arrived.
    Unknown,
    Probing {
        sent: Instant,
    },
    Known {
        millis: u64,
        measured: Instant,
    },
}

/// Times the bytes that were on their way at one moment.
#[derive(Clone, Copy)]
struct Sample {
    began: Instant,
    bytes: usize,
    /// How many of them have yet to arrive.
    left: usize,
    /// Whether they filled the window. If not, they may show less than the link can carry.
    is_full: bool,
}

impl Pacer {
    pub(super) fn new() -> Self {
        Self { window: FIRST_WINDOW, in_flight: 0, round_trip: RoundTrip::Unknown, sample: None }
    }

    pub(super) fn window(&self) -> usize {
        self.window
    }

    /// The most bytes that the next frame may carry.
    pub(super) fn room(&mut self, now: Instant) -> usize {
        if let RoundTrip::Known { measured, .. } = self.round_trip
            && now.since(measured) >= ROUND_TRIP_LIFETIME
        {
            self.round_trip = RoundTrip::Unknown;
        }
        match self.round_trip {
            RoundTrip::Unknown if self.in_flight == 0 => PROBE_LEN,
            RoundTrip::Unknown => 0,
            // Several frames make a window, so that the link stays busy between acknowledgements.
            _ if self.in_flight < self.window => self.window / 8,
            _ => 0,
        }
    }

    pub(super) fn handle_sent(&mut self, len: usize, now: Instant) {
        if let RoundTrip::Unknown = self.round_trip {
            self.round_trip = RoundTrip::Probing { sent: now };
        }
        self.in_flight += len;
        let (bytes, is_full) = (self.in_flight, self.in_flight >= self.window);
        if bytes >= MIN_WINDOW && self.sample.is_none_or(|sample| is_full && !sample.is_full) {
            self.sample = Some(Sample { began: now, bytes, left: bytes, is_full });
        }
    }

    pub(super) fn handle_received(&mut self, len: usize, now: Instant) -> Result<(), Cause> {
        self.in_flight = self.in_flight.checked_sub(len).ok_or(Cause::GARBLED)?;
        if let RoundTrip::Probing { sent } = self.round_trip {
            self.round_trip =
                RoundTrip::Known { millis: now.since(sent).as_millis(), measured: now };
        }
        self.sample.iter_mut().for_each(|sample| sample.left = sample.left.saturating_sub(len));
        let sample = self.sample.take_if(|sample| sample.left == 0);
        if let (Some(sample), RoundTrip::Known { millis, .. }) = (sample, self.round_trip) {
            self.resize(sample, millis, now);
        }
        Ok(())
    }

    fn resize(&mut self, sample: Sample, round_trip_millis: u64, now: Instant) {
        let taken = now.since(sample.began).as_millis().max(1);
        let allowed = round_trip_millis.saturating_mul(7) / 4 + SLACK_MILLIS;
        let fitting = (sample.bytes as u64).saturating_mul(allowed) / taken;
        let fitting = fitting.clamp(MIN_WINDOW as u64, MAX_WINDOW as u64) as usize;
        // The queue may be others', which a smaller window would not shorten.
        if taken > allowed && fitting < self.window / 4 * 3 {
            self.round_trip = RoundTrip::Unknown;
        }
        self.window = if taken > allowed { fitting } else { fitting.max(self.window) };
    }
}
