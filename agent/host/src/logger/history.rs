//! What a run takes over from the entries of earlier ones, so that restarts do not escape the write
//! budget or the folding of repeats.
//!
//! The budget is always taken over. Counts belong to one boot number, so a run that is part of a
//! loop of restarts continues the last boot, and its lines fold into those of that boot.

use std::collections::VecDeque;

use skosh_core::{
    log::{Allowance, Entry, FOLD_WINDOW, Filter, Level, Message, Stamp},
    time::{Duration, Instant},
};

use super::{file::encode, store::RECORD_OVERHEAD, writer::MAX_CYCLE};

/// After this many boots within [`FOLD_WINDOW`], further runs continue the last.
pub(super) const MAX_QUICK_BOOTS: usize = 5;
/// Each run of a loop logs this, so its count is their number.
pub(super) const LOOPING: &str = "starts again and again, so its runs share one boot number and their repeated lines are counted";
/// What a step back of the calendar between two runs counts as. Such a machine has no clock of its
/// own, and may have been off for any time.
const UNKNOWN_PAUSE: Duration = Duration::from_secs(86_400);

pub(super) struct History {
    filter: Filter<MAX_CYCLE>,
    /// The time of the last entry, on a steady clock that runs through all boots.
    clock: Instant,
    last: Option<(u32, Stamp)>,
    /// When the latest boots began, oldest first.
    boots: VecDeque<Instant>,
    /// When a run last said that it is part of a loop.
    looped: Option<Instant>,
}

pub(super) struct Inheritance {
    pub(super) filter: Filter<MAX_CYCLE>,
    /// If this run continues the last boot, how far that boot's uptime is ahead of this run's.
    pub(super) head_start: Option<Duration>,
}

impl History {
    pub(super) fn new(size: u64) -> Self {
        let filter = Filter::new(size as u32, Allowance::File);
        Self { filter, clock: Instant::START, last: None, boots: VecDeque::new(), looped: None }
    }

    /// Takes the next entry of the ring, or else the repeat counters that follow it.
    pub(super) fn add(&mut self, entry: &Entry<'_>, is_in_ring: bool) {
        match self.last {
            Some((boot, last)) if boot == entry.boot => {
                self.clock = self.clock + entry.stamp.uptime.since(last.uptime);
            }
            _ => self.begin_boot(entry.stamp),
        }
        self.last = Some((entry.boot, entry.stamp));
        let key = Message { level: Level::Warning, text: LOOPING.as_bytes(), cut: false }.key();
        if let Some(count) = entry.counts().find(|count| count.key == key) {
            let ago = entry.stamp.uptime.since(count.last).as_millis();
            self.looped = Some(Instant::from_millis(self.clock.as_millis().saturating_sub(ago)));
        }
        let used = is_in_ring.then(|| encode(entry).len() as u32 + RECORD_OVERHEAD);
        self.filter.replay(entry, self.clock, used);
    }

    fn begin_boot(&mut self, stamp: Stamp) {
        self.clock = self.clock + self.pause_before(stamp);
        self.boots.push_back(self.clock);
        if self.boots.len() > MAX_QUICK_BOOTS {
            self.boots.pop_front();
        }
        self.looped = None;
        self.filter.forget();
    }

    fn pause_before(&self, next: Stamp) -> Duration {
        let pause = self.last.and_then(|(_, last)| next.wall?.checked_sub(last.wall?));
        pause.map_or(UNKNOWN_PAUSE, Duration::from_millis)
    }

    pub(super) fn finish(mut self, now: Stamp) -> Inheritance {
        let pause = self.pause_before(now);
        let clock = self.clock + pause;
        let first = self.boots.front().filter(|_| self.boots.len() == MAX_QUICK_BOOTS);
        let is_loop = self.looped.iter().chain(first).any(|&at| clock.since(at) <= FOLD_WINDOW);
        let last = self.last.filter(|_| is_loop);
        let head_start = last.map(|(_, last)| (last.uptime + pause).since(now.uptime));
        if head_start.is_none() {
            self.filter.forget();
        }
        self.filter.resume(clock, now.uptime + head_start.unwrap_or(Duration::ZERO));
        Inheritance { filter: self.filter, head_start }
    }
}
