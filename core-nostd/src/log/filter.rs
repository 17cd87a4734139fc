//! Decides what is worth writing: folds repeats into counts, and keeps to the budget.

use heapless::Vec;

use super::{
    budget::{Allowance, Budget, Claim},
    entry::{Content, Count, Counts, Entry, Level, MAX_COUNT, MAX_HEAD, Message, Stamp},
};
use crate::time::{Duration, Instant};

/// The longest text of a line, in bytes. A ring under 16 KiB allows a sixteenth of its size.
pub const MAX_LINE: usize = 1024;

/// A message that does not recur within this time counts as new again. It exceeds the slowest
/// retry, which is hourly.
pub const FOLD_WINDOW: Duration = Duration::from_secs(2 * 3600);

/// A count is written this long after a repeat, or after as long as the message has been repeating
/// if that is longer. A loop therefore takes one entry each time its age doubles, and cannot fill a
/// ring.
const FIRST_COUNT_AFTER: Duration = Duration::from_secs(60);

/// Where entries go.
pub trait Sink {
    /// Sets the entry's boot number and stores it. Returns how many bytes of the ring that used up.
    fn keep(&mut self, entry: Entry<'_>) -> u32;
}

/// What became of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    Written,
    Folded,
    Dropped,
}

/// A recent message, whose repeats are counted.
struct Recent {
    count: Count,
    /// The value of `bytes_written` when its text was last written, or `None` if that copy is lost.
    stated_at: Option<u32>,
    /// Whether the count in the ring is out of date.
    unsaved: bool,
}

/// Folds cycles of up to `TRACKED` messages, at 40 bytes of RAM each.
pub struct Filter<const TRACKED: usize> {
    recent: Vec<Recent, TRACKED>,
    budget: Budget,
    /// The total of bytes written. It wraps.
    bytes_written: u32,
    dropped: u32,
    dropped_saved: u32,
    counts_due: Option<Instant>,
}

impl<const TRACKED: usize> Filter<TRACKED> {
    /// Makes a filter for a ring of `size` bytes.
    pub const fn new(size: u32, allowance: Allowance) -> Self {
        Self {
            recent: Vec::new(),
            budget: Budget::new(size, allowance),
            bytes_written: 0,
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

    pub fn write(
        &mut self,
        now: Stamp,
        level: Level,
        text: &str,
        sink: &mut dyn Sink,
    ) -> Disposition {
        self.budget.refill(now.uptime);
        let len = text.floor_char_boundary(MAX_LINE.min(self.budget.size as usize / 16));
        let kept = text.as_bytes().get(..len).unwrap_or_default();
        let message = Message { level, text: kept, cut: len < text.len() };
        let key = message.key();
        let repeated =
            self.recent.iter().position(|recent| recent.count.key == key && recent.is_live(now));
        let disposition = match repeated {
            Some(index) => self.repeat(index, now, message, sink),
            None => self.begin(key, now, message, sink),
        };
        if self.counts_due.is_some_and(|due| due <= now.uptime) {
            self.save_counts(now, Claim::Notable, sink);
        }
        disposition
    }

    /// Writes the counts that are due. Call it about once a minute; it writes nothing when idle.
    pub fn tick(&mut self, now: Stamp, sink: &mut dyn Sink) {
        self.budget.refill(now.uptime);
        let ended = self.recent.iter().any(|recent| recent.unsaved && !recent.is_live(now));
        if ended || self.counts_due.is_some_and(|due| due <= now.uptime) {
            self.save_counts(now, Claim::Notable, sink);
        } else if self.dropped != self.dropped_saved {
            self.save_counts(now, Claim::Ordinary, sink);
        }
    }

    /// Writes every unsaved count regardless of the budget. Call it before stopping.
    pub fn flush(&mut self, now: Stamp, sink: &mut dyn Sink) {
        let mut buf = [[0; MAX_COUNT]; TRACKED];
        if let Some(entry) = self.unsaved(now, buf.as_flattened_mut()) {
            self.emit(entry, sink);
            self.recent.iter_mut().for_each(|recent| recent.unsaved = false);
        }
        self.counts_due = None;
    }

    /// Shows `to` the entry that [`Self::flush`] would write, if any, and changes nothing.
    pub fn peek(&self, now: Stamp, to: &mut dyn FnMut(Entry<'_>)) {
        let mut buf = [[0; MAX_COUNT]; TRACKED];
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
        self.recent.iter().any(|recent| recent.count.key == key)
    }

    /// Causes each repeating message to be written in full when it next recurs. Call it when the
    /// ring was lost.
    pub fn restate(&mut self) {
        self.recent.iter_mut().for_each(|recent| recent.stated_at = None);
    }

    /// Takes in an entry that an earlier run wrote, as if this filter had. `clock` is its time on a
    /// clock that runs through all boots, and `used` is what it took of the ring, if it is there.
    pub fn replay(&mut self, entry: &Entry<'_>, clock: Instant, used: Option<u32>) {
        self.budget.refill(clock);
        let message = match entry.body {
            Content::Line { message, .. } => Some(message),
            Content::Counts(_) => None,
        };
        self.budget.replay(message, used.unwrap_or(0), entry.dropped > self.dropped);
        for count in entry.counts() {
            let known = self.recent.iter().position(|recent| recent.count.key == count.key);
            let stated_at = known.and_then(|index| self.recent.remove(index).stated_at);
            let stated_at = message.map_or(stated_at, |_| Some(self.bytes_written));
            if self.recent.is_full() {
                self.recent.remove(0);
            }
            let _ = self.recent.push(Recent { count, stated_at, unsaved: used.is_none() });
        }
        self.bytes_written = self.bytes_written.wrapping_add(used.unwrap_or(0));
        self.dropped = entry.dropped;
        self.dropped_saved = used.map_or(self.dropped_saved, |_| self.dropped);
    }

    /// Forgets what belongs to one boot, which is all but the budget.
    pub fn forget(&mut self) {
        self.recent.clear();
        (self.dropped, self.dropped_saved) = (0, 0);
    }

    /// Ends a [replay](Self::replay), whose `clock` has come to the moment that is `uptime` now.
    pub fn resume(&mut self, clock: Instant, uptime: Instant) {
        self.budget.refill(clock);
        self.budget.refilled = uptime;
    }

    fn begin(
        &mut self,
        key: u32,
        now: Stamp,
        message: Message<'_>,
        sink: &mut dyn Sink,
    ) -> Disposition {
        if !self.budget.admits(&message, MAX_HEAD + message.text.len()) {
            self.dropped = self.dropped.saturating_add(1);
            return Disposition::Dropped;
        }
        let idlest = self.recent.iter().enumerate().max_by_key(|(_, recent)| recent.idleness(now));
        if let Some((index, recent)) = idlest.filter(|_| self.recent.is_full()) {
            if recent.unsaved {
                self.flush(now, sink);
            }
            self.recent.remove(index);
        }
        let count = Count { key, times: 1, first: now.uptime, last: now.uptime };
        let _ =
            self.recent.push(Recent { count, stated_at: Some(self.bytes_written), unsaved: false });
        self.emit(self.entry(now, Content::Line { message, times: 1, first: now.uptime }), sink);
        Disposition::Written
    }

    fn repeat(
        &mut self,
        index: usize,
        now: Stamp,
        message: Message<'_>,
        sink: &mut dyn Sink,
    ) -> Disposition {
        let Some(recent) = self.recent.get_mut(index) else { return Disposition::Dropped };
        recent.count.times = recent.count.times.saturating_add(1);
        recent.count.last = now.uptime;
        let Count { times, first, .. } = recent.count;
        // A ring always holds the last half of its size.
        let held = recent
            .stated_at
            .is_some_and(|at| self.bytes_written.wrapping_sub(at) < self.budget.size / 2);
        if !held && self.budget.allows(Claim::Notable, MAX_HEAD + message.text.len()) {
            (recent.stated_at, recent.unsaved) = (Some(self.bytes_written), false);
            self.emit(self.entry(now, Content::Line { message, times, first }), sink);
            return Disposition::Written;
        }
        recent.unsaved = true;
        let due = now.uptime + now.uptime.since(first).max(FIRST_COUNT_AFTER);
        self.counts_due = Some(self.counts_due.map_or(due, |earlier| earlier.min(due)));
        Disposition::Folded
    }

    fn save_counts(&mut self, now: Stamp, claim: Claim, sink: &mut dyn Sink) {
        let unsaved = self.recent.iter().filter(|recent| recent.unsaved).count();
        if self.budget.allows(claim, MAX_HEAD + unsaved * MAX_COUNT) {
            self.flush(now, sink);
        }
    }

    fn unsaved<'a>(&self, now: Stamp, buf: &'a mut [u8]) -> Option<Entry<'a>> {
        let mut len = 0;
        for recent in self.recent.iter().filter(|recent| recent.unsaved) {
            len += recent.count.encode(buf.get_mut(len..)?);
        }
        let body = Content::Counts(Counts(buf.get(..len)?));
        (len > 0 || self.dropped != self.dropped_saved).then(|| self.entry(now, body))
    }

    fn entry<'a>(&self, stamp: Stamp, body: Content<'a>) -> Entry<'a> {
        Entry { boot: 0, stamp, dropped: self.dropped, body }
    }

    fn emit(&mut self, entry: Entry<'_>, sink: &mut dyn Sink) {
        let used = sink.keep(entry);
        self.budget.spend(used);
        self.bytes_written = self.bytes_written.wrapping_add(used);
        self.dropped_saved = self.dropped;
    }
}

impl Recent {
    fn is_live(&self, now: Stamp) -> bool {
        now.uptime.since(self.count.last) <= FOLD_WINDOW
    }

    /// The idlest message is evicted for a new one. One that has repeated ages an eighth as fast,
    /// so that the lines between the repeats of a loop evict each other and not the loop.
    fn idleness(&self, now: Stamp) -> u64 {
        let idle = now.uptime.since(self.count.last).as_millis();
        if self.count.times > 1 && self.is_live(now) { idle / 8 } else { idle + 1 }
    }
}
