//! Decides what is worth writing: folds repeats into counts, and keeps to the budget.

use heapless::Vec;

use super::{
    budget::{Allowance, Budget, Claim},
    entry::{Body, Count, Counts, Entry, Level, MAX_COUNT, MAX_HEAD, Message, Stamp},
};
use crate::time::{Duration, Instant};

/// The longest text of a line, in bytes. A ring under 16 KiB allows a sixteenth of its size.
pub const MAX_LINE: usize = 1024;

/// A message that stays away for longer is news again. The slowest retry is hourly.
pub const FOLD_WINDOW: Duration = Duration::from_secs(2 * 3600);

/// A count is written this long after a repeat, or after as long again as its run has lasted if
/// that is longer. So a loop takes one entry for each doubling of its age, and cannot fill a ring.
const FIRST_COUNT_AFTER: Duration = Duration::from_secs(60);

/// Where entries go.
pub trait Sink {
    /// Sets the entry's boot number, keeps it, and says how many bytes of the ring that used up.
    fn keep(&mut self, entry: Entry<'_>) -> u32;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Written,
    Folded,
    Dropped,
}

/// A recent message.
struct Run {
    count: Count,
    /// The odometer when its text was last written, unless that copy is lost.
    stated_at: Option<u32>,
    /// The ring has an older count.
    unsaved: bool,
}

/// Folds cycles of up to `RUNS` messages, at 40 bytes of RAM each.
pub struct Filter<const RUNS: usize> {
    runs: Vec<Run, RUNS>,
    budget: Budget,
    /// Bytes written in all, wrapping.
    odometer: u32,
    dropped: u32,
    dropped_saved: u32,
    counts_due: Option<Instant>,
}

impl<const RUNS: usize> Filter<RUNS> {
    /// For a ring of `size` bytes.
    pub const fn new(size: u32, allowance: Allowance) -> Self {
        Self {
            runs: Vec::new(),
            budget: Budget::new(size, allowance),
            odometer: 0,
            dropped: 0,
            dropped_saved: 0,
            counts_due: None,
        }
    }

    pub fn set_limits(&mut self, size: u32, allowance: Allowance) {
        if (size, allowance) != (self.budget.size, self.budget.allowance) {
            self.budget = Budget::new(size, allowance);
        }
    }

    pub fn write(&mut self, now: Stamp, level: Level, text: &str, sink: &mut dyn Sink) -> Outcome {
        self.budget.refill(now.uptime);
        let len = text.floor_char_boundary(MAX_LINE.min(self.budget.size as usize / 16));
        let kept = text.as_bytes().get(..len).unwrap_or_default();
        let message = Message { level, text: kept, cut: len < text.len() };
        let key = message.key();
        let repeated = self.runs.iter().position(|run| run.count.key == key && run.is_live(now));
        let outcome = match repeated {
            Some(index) => self.repeat(index, now, message, sink),
            None => self.begin(key, now, message, sink),
        };
        if self.counts_due.is_some_and(|due| due <= now.uptime) {
            self.save_counts(now, Claim::Notable, sink);
        }
        outcome
    }

    /// Writes the counts that are due. Call it about once a minute; it writes nothing when idle.
    pub fn tick(&mut self, now: Stamp, sink: &mut dyn Sink) {
        self.budget.refill(now.uptime);
        let ended = self.runs.iter().any(|run| run.unsaved && !run.is_live(now));
        if ended || self.counts_due.is_some_and(|due| due <= now.uptime) {
            self.save_counts(now, Claim::Notable, sink);
        } else if self.dropped != self.dropped_saved {
            self.save_counts(now, Claim::Ordinary, sink);
        }
    }

    /// Writes every unsaved count whatever the budget says: for a stop.
    pub fn flush(&mut self, now: Stamp, sink: &mut dyn Sink) {
        let mut buf = [[0; MAX_COUNT]; RUNS];
        if let Some(entry) = self.unsaved(now, buf.as_flattened_mut()) {
            self.emit(entry, sink);
            self.runs.iter_mut().for_each(|run| run.unsaved = false);
        }
        self.counts_due = None;
    }

    /// Shows `to` the entry that [`Self::flush`] would write, if any, and changes nothing.
    pub fn peek(&self, now: Stamp, to: &mut dyn FnMut(Entry<'_>)) {
        let mut buf = [[0; MAX_COUNT]; RUNS];
        self.unsaved(now, buf.as_flattened_mut()).into_iter().for_each(to);
    }

    /// Charges `bytes` that the driver wants to write beside the ring, if the budget can spare them.
    pub fn spare(&mut self, bytes: u32) -> bool {
        let allowed = self.budget.allows(Claim::Spare, bytes as usize);
        if allowed {
            self.budget.spend(bytes);
        }
        allowed
    }

    /// Whether a count may yet be written for this message.
    pub fn remembers(&self, key: u32) -> bool {
        self.runs.iter().any(|run| run.count.key == key)
    }

    /// Has each repeating message written in full when it next comes, as after the loss of the ring.
    pub fn restate(&mut self) {
        self.runs.iter_mut().for_each(|run| run.stated_at = None);
    }

    fn begin(
        &mut self,
        key: u32,
        now: Stamp,
        message: Message<'_>,
        sink: &mut dyn Sink,
    ) -> Outcome {
        if !self.budget.admits(&message, MAX_HEAD + message.text.len()) {
            self.dropped = self.dropped.saturating_add(1);
            return Outcome::Dropped;
        }
        let idlest = self.runs.iter().enumerate().max_by_key(|(_, run)| run.idleness(now));
        if let Some((index, run)) = idlest.filter(|_| self.runs.is_full()) {
            if run.unsaved {
                self.flush(now, sink);
            }
            self.runs.remove(index);
        }
        let count = Count { key, times: 1, first: now.uptime, last: now.uptime };
        let _ = self.runs.push(Run { count, stated_at: Some(self.odometer), unsaved: false });
        self.emit(self.entry(now, Body::Line { message, times: 1, first: now.uptime }), sink);
        Outcome::Written
    }

    fn repeat(
        &mut self,
        index: usize,
        now: Stamp,
        message: Message<'_>,
        sink: &mut dyn Sink,
    ) -> Outcome {
        let Some(run) = self.runs.get_mut(index) else { return Outcome::Dropped };
        run.count.times = run.count.times.saturating_add(1);
        run.count.last = now.uptime;
        let Count { times, first, .. } = run.count;
        // A ring always holds the last half of its size.
        let held =
            run.stated_at.is_some_and(|at| self.odometer.wrapping_sub(at) < self.budget.size / 2);
        if !held && self.budget.allows(Claim::Notable, MAX_HEAD + message.text.len()) {
            (run.stated_at, run.unsaved) = (Some(self.odometer), false);
            self.emit(self.entry(now, Body::Line { message, times, first }), sink);
            return Outcome::Written;
        }
        run.unsaved = true;
        let due = now.uptime + now.uptime.since(first).max(FIRST_COUNT_AFTER);
        self.counts_due = Some(self.counts_due.map_or(due, |earlier| earlier.min(due)));
        Outcome::Folded
    }

    fn save_counts(&mut self, now: Stamp, claim: Claim, sink: &mut dyn Sink) {
        let unsaved = self.runs.iter().filter(|run| run.unsaved).count();
        if self.budget.allows(claim, MAX_HEAD + unsaved * MAX_COUNT) {
            self.flush(now, sink);
        }
    }

    fn unsaved<'a>(&self, now: Stamp, buf: &'a mut [u8]) -> Option<Entry<'a>> {
        let mut len = 0;
        for run in self.runs.iter().filter(|run| run.unsaved) {
            len += run.count.encode(buf.get_mut(len..)?);
        }
        let body = Body::Counts(Counts(buf.get(..len)?));
        (len > 0 || self.dropped != self.dropped_saved).then(|| self.entry(now, body))
    }

    fn entry<'a>(&self, stamp: Stamp, body: Body<'a>) -> Entry<'a> {
        Entry { boot: 0, stamp, dropped: self.dropped, body }
    }

    fn emit(&mut self, entry: Entry<'_>, sink: &mut dyn Sink) {
        let used = sink.keep(entry);
        self.budget.spend(used);
        self.odometer = self.odometer.wrapping_add(used);
        self.dropped_saved = self.dropped;
    }
}

impl Run {
    fn is_live(&self, now: Stamp) -> bool {
        now.uptime.since(self.count.last) <= FOLD_WINDOW
    }

    /// The idlest run makes way for a new one. One that has repeated ages an eighth as fast, so
    /// that the lines between the turns of a loop push out each other and not the loop.
    fn idleness(&self, now: Stamp) -> u64 {
        let idle = now.uptime.since(self.count.last).as_millis();
        if self.count.times > 1 && self.is_live(now) { idle / 8 } else { idle + 1 }
    }
}
