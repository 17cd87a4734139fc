//! The limit on flash wear: a token bucket that holds one ring's worth of bytes and refills at a
//! steady rate.
//!
//! Ordinary lines may use only its upper half, so one burst replaces at most half of the history,
//! and the lower half is still there when something new goes wrong.

use heapless::HistoryBuf;

use super::{Level, MAX_HEAD, Message};
use crate::{crc, time::Instant};

/// The bucket counts in bytes times this, so that refilling needs no division.
const DAY_MILLIS: i64 = 86_400_000;

/// How many floods of similar lines are remembered, to tell them from a new error.
const SHAPES: usize = 4;

/// How many times its own size a log may write in any 24 hours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Flash = 2,
    File = 16,
    /// Nothing is dropped. This is for debugging.
    Unlimited = 0,
}

/// How many eighths of the bucket a write must leave in it.
#[derive(Clone, Copy)]
pub(super) enum Claim {
    /// Optional writes must never crowd out a line.
    Spare = 5,
    Ordinary = 4,
    Notable = 3,
    Urgent = 1,
}

pub(super) struct Budget {
    pub(super) size: u32,
    pub(super) allowance: Allowance,
    /// How far the bucket is from full.
    spent: i64,
    pub(super) refilled: Instant,
    /// The [`shape`] of each line that has used the lower half since the upper half last had room.
    shapes: HistoryBuf<u32, SHAPES>,
}

impl Budget {
    pub(super) const fn new(size: u32, allowance: Allowance) -> Self {
        Self { size, allowance, spent: 0, refilled: Instant::START, shapes: HistoryBuf::new() }
    }

    pub(super) fn refill(&mut self, now: Instant) {
        let elapsed = now.since(self.refilled).as_millis().min(DAY_MILLIS as u64) as i64;
        // A day can begin with a full bucket, which counts as one ring's worth of the allowance.
        let per_day = i64::from(self.size) * (self.allowance as i64 - 1).max(0);
        self.spent = (self.spent - elapsed * per_day).max(0);
        self.refilled = self.refilled.max(now);
    }

    pub(super) fn allows(&self, claim: Claim, bytes: usize) -> bool {
        let limit = i64::from(self.size) * (8 - claim as i64) * (DAY_MILLIS / 8);
        self.allowance == Allowance::Unlimited || self.spent + bytes as i64 * DAY_MILLIS <= limit
    }

    pub(super) fn admits(&mut self, message: &Message<'_>, bytes: usize) -> bool {
        if self.allows(Claim::Ordinary, bytes) {
            self.shapes.clear();
            return true;
        }
        let claim = match message.level {
            Level::Panic => return true,
            Level::Error => Claim::Urgent,
            Level::Warning => Claim::Notable,
            Level::Info | Level::Debug | Level::Trace => return false,
        };
        let shape = shape(message.text);
        let admitted = self.allows(claim, bytes) && !self.shapes.contains(&shape);
        if admitted {
            self.shapes.write(shape);
        }
        admitted
    }

    /// Charges what an earlier run wrote. What no budget would have let through was written while
    /// debugging, and is free.
    pub(super) fn replay(&mut self, message: Option<Message<'_>>, bytes: u32, has_dropped: bool) {
        // The ring may no longer hold the entries that used up the upper half.
        if has_dropped {
            self.spent = self.spent.max(i64::from(self.size) * (DAY_MILLIS / 2));
        }
        let is_charged = match message {
            Some(message) if message.level >= Level::Debug => false,
            Some(message) if self.admits(&message, MAX_HEAD + message.text.len()) => true,
            _ => self.allows(Claim::Notable, bytes as usize),
        };
        self.spend(if is_charged { bytes } else { 0 });
    }

    pub(super) fn spend(&mut self, bytes: u32) {
        if self.allowance != Allowance::Unlimited {
            self.spent = self.spent.saturating_add(i64::from(bytes) * DAY_MILLIS);
        }
    }
}

/// A hash that is equal for lines that differ only in words with digits, as those of a flood mostly
/// do.
fn shape(text: &[u8]) -> u32 {
    let mut digest = crc::digest(&[]);
    text.split(|&byte| byte == b' ')
        .filter(|word| !word.iter().any(u8::is_ascii_digit))
        .for_each(|word| digest.update(word));
    digest.finalize()
}
