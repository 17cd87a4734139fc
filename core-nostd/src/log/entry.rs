//! What the log keeps in a ring record. Numbers are postcard's variable-length ones.
//!
//! ```text
//! entry        | kind: 1 | boot | uptime | wall time | dropped | body |
//! kind 1 body  | level: 1 | cut: 1 | times | span | text, to the end |
//! kind 2 body  any number of | key: 4 | times | first uptime | span |
//! ```
//!
//! Times are in milliseconds, and a wall time of 0 is unknown. The kind is the version: a layout
//! never changes, and a reader skips the body of a kind it does not know. `dropped` and `times` are
//! running totals, so the latest entry is enough, and no entry depends on its place in the ring.

use crate::{
    crc,
    time::{Duration, Instant},
};

const LINE: u8 = 1;
const COUNTS: u8 = 2;

/// The most bytes that an entry takes besides its text or its counts.
pub const MAX_HEAD: usize = 48;
pub(super) const MAX_COUNT: usize = 29;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Panic = 0,
    Error = 1,
    Warning = 2,
    Info = 3,
    Debug = 4,
    Trace = 5,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Panic => "PANIC",
            Self::Error => "ERROR",
            Self::Warning => "WARNING",
            Self::Info => "INFO",
            Self::Debug => "DEBUG",
            Self::Trace => "TRACE",
        }
    }

    fn from_code(code: u8) -> Self {
        let levels = [Self::Panic, Self::Error, Self::Warning, Self::Info, Self::Debug];
        levels.get(usize::from(code)).copied().unwrap_or(Self::Trace)
    }
}

/// A moment within one boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub uptime: Instant,
    /// Milliseconds since 1970, where there is a clock. Firmware has none.
    pub wall: Option<u64>,
}

impl Stamp {
    /// Returns the timestamp of an earlier moment, using this one's wall clock.
    pub fn back_to(self, uptime: Instant) -> Self {
        let ago = self.uptime.since(uptime).as_millis();
        Self { uptime, wall: self.wall.and_then(|wall| wall.checked_sub(ago)) }
    }
}

impl From<Instant> for Stamp {
    fn from(uptime: Instant) -> Self {
        Self { uptime, wall: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Message<'a> {
    pub level: Level,
    /// The text as it was logged. It must be escaped before a terminal shows it.
    pub text: &'a [u8],
    /// The text was longer than a line may be.
    pub cut: bool,
}

impl Message<'_> {
    /// The hash by which a [`Count`] refers to this message.
    pub fn key(&self) -> u32 {
        crc::checksum(&[&[self.level as u8], self.text])
    }
}

/// How often a message was logged. Within a boot, `key` and `first` identify one series of repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Count {
    pub key: u32,
    pub times: u32,
    pub first: Instant,
    pub last: Instant,
}

impl Count {
    pub(super) fn encode(&self, buf: &mut [u8]) -> usize {
        let span = self.last.since(self.first).as_millis();
        let fields = (self.key.to_le_bytes(), self.times, self.first.as_millis(), span);
        postcard::to_slice(&fields, buf).map_or(0, |written| written.len())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts<'a>(pub(super) &'a [u8]);

impl Counts<'_> {
    pub const NONE: Self = Self(&[]);
}

impl Iterator for Counts<'_> {
    type Item = Count;

    fn next(&mut self) -> Option<Count> {
        let ((key, times, first, span), rest) = postcard::take_from_bytes(self.0).ok()?;
        self.0 = rest;
        let first = Instant::from_millis(first);
        let last = first + Duration::from_millis(span);
        Some(Count { key: u32::from_le_bytes(key), times, first, last })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content<'a> {
    /// `times` exceeds 1 when a repeating message is written again so that the ring does not lose
    /// its text.
    Line {
        message: Message<'a>,
        times: u32,
        first: Instant,
    },
    Counts(Counts<'a>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub boot: u32,
    pub stamp: Stamp,
    /// How many lines the write budget has dropped in this boot.
    pub dropped: u32,
    pub body: Content<'a>,
}

impl<'a> Entry<'a> {
    /// Returns the two parts of the entry's record: its head, and its text or counts.
    pub fn encode<'b>(&'b self, head: &'b mut [u8; MAX_HEAD]) -> [&'b [u8]; 2] {
        let (uptime, wall) = (self.stamp.uptime, self.stamp.wall);
        let (kind, tail) = match self.body {
            Content::Line { message, .. } => (LINE, message.text),
            Content::Counts(counts) => (COUNTS, counts.0),
        };
        let common = (kind, self.boot, uptime.as_millis(), wall.unwrap_or(0), self.dropped);
        let mut len = postcard::to_slice(&common, head).map_or(0, |written| written.len());
        if let Content::Line { message, times, first } = self.body {
            let line = (message.level as u8, message.cut, times, uptime.since(first).as_millis());
            let rest = head.get_mut(len..).unwrap_or_default();
            len += postcard::to_slice(&line, rest).map_or(0, |written| written.len());
        }
        [head.get(..len).unwrap_or_default(), tail]
    }

    /// Returns `None` if the bytes are not an entry.
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        let ((kind, boot, uptime, wall, dropped), rest) = postcard::take_from_bytes(bytes).ok()?;
        let body = match kind {
            LINE => {
                let ((level, cut, times, span), text) = postcard::take_from_bytes(rest).ok()?;
                let message = Message { level: Level::from_code(level), text, cut };
                let first = Instant::from_millis(u64::saturating_sub(uptime, span));
                Content::Line { message, times, first }
            }
            COUNTS => Content::Counts(Counts(rest)),
            _ => Content::Counts(Counts::NONE),
        };
        let wall = Some(wall).filter(|&wall| wall != 0);
        let stamp = Stamp { uptime: Instant::from_millis(uptime), wall };
        Some(Self { boot, stamp, dropped, body })
    }

    /// Returns every count in the entry. A line has one, for its own message.
    pub fn counts(&self) -> impl Iterator<Item = Count> + use<'a> {
        let (own, others) = match self.body {
            Content::Line { message, times, first } => {
                let last = self.stamp.uptime;
                (Some(Count { key: message.key(), times, first, last }), Counts::NONE)
            }
            Content::Counts(counts) => (None, counts),
        };
        own.into_iter().chain(others)
    }
}
