//! Writes a daemon's log. The caller passes the time in, so that tests can control it.

use std::io::Write;

use skosh_core::{
    log::{Allowance, Disposition, Entry, Filter, Level, Stamp},
    time::{Duration, Instant},
};

use super::{
    Settings,
    echo::Echo,
    file::{LogFile, encode},
    reader,
    store::Store,
};
use crate::ring_file::{MAX_SIZE, MIN_SIZE};

/// The longest repeating cycle of messages that is folded into counts.
pub(super) const MAX_CYCLE: usize = 32;

/// The repeat counters are rewritten when a message repeats, at gaps that double from the first of
/// these to the second.
const COUNTERS_GAPS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(60)];

pub(super) struct Writer {
    filter: Filter<MAX_CYCLE>,
    pub(super) store: Store,
    /// Whether there are repeats that the file's counters do not show yet.
    counters_are_stale: bool,
    counters_due: Instant,
    counters_gap: Duration,
}

impl Writer {
    pub(super) fn new(settings: &Settings, now: Stamp, echo: Box<dyn Write + Send>) -> Self {
        let mut this = Self {
            filter: Filter::new(0, Allowance::File),
            store: Store::new(Echo::new(echo)),
            counters_are_stale: false,
            counters_due: Instant::START,
            counters_gap: COUNTERS_GAPS[0],
        };
        this.apply(settings, now);
        this
    }

    pub(super) fn apply(&mut self, settings: &Settings, now: Stamp) {
        let size = settings.size.clamp(MIN_SIZE, MAX_SIZE);
        let debugging = settings.level >= log::LevelFilter::Debug;
        let allowance = if debugging { Allowance::Unlimited } else { Allowance::File };
        if settings.file != self.store.path {
            self.filter.flush(now, &mut self.store);
        }
        self.filter.set_limits(size as u32, allowance);
        self.store.move_to(settings.file.clone(), size, now.uptime);
        self.log_notes(now);
    }

    pub(super) fn write(&mut self, now: Stamp, level: Level, text: &str) {
        if self.filter.write(now, level, text, &mut self.store) == Disposition::Written {
            self.store.live.retain(&|key| self.filter.remembers(key));
            (self.counters_due, self.counters_gap) = (now.uptime, COUNTERS_GAPS[0]);
        } else {
            self.counters_are_stale = true;
            if self.counters_due <= now.uptime {
                self.write_counters(now);
            }
        }
        self.log_notes(now);
    }

    pub(super) fn tick(&mut self, now: Stamp) {
        self.store.repair(now.uptime);
        self.filter.tick(now, &mut self.store);
        if self.counters_are_stale && self.counters_due <= now.uptime {
            self.write_counters(now);
        }
        self.store.sync(now.uptime);
        self.log_notes(now);
    }

    pub(super) fn flush(&mut self, now: Stamp) {
        self.store.repair_at_once(now.uptime);
        self.log_notes(now);
        self.filter.flush(now, &mut self.store);
        self.store.sync(now.uptime);
        self.store.echo.flush();
    }

    pub(super) fn tail(&mut self, now: Stamp, lines: usize) -> Vec<String> {
        reader::last_lines(lines, &mut |each| {
            self.store.scan(each);
            self.filter.peek(now, &mut |entry| each(Entry { boot: self.store.boot, ..entry }));
        })
    }

    fn write_counters(&mut self, now: Stamp) {
        let mut bytes = Vec::new();
        self.filter
            .peek(now, &mut |entry| bytes = encode(&Entry { boot: self.store.boot, ..entry }));
        if bytes.is_empty() {
            self.counters_are_stale = false;
        } else if self.filter.spare(LogFile::counters_cost(&bytes)) {
            self.store.write_counters(&bytes, now.uptime);
            self.counters_are_stale = false;
        }
        self.counters_due = now.uptime + self.counters_gap;
        self.counters_gap = (self.counters_gap + self.counters_gap).min(COUNTERS_GAPS[1]);
    }

    /// Logs the store's notes about its own file. Any notes that this causes wait for the next
    /// call.
    fn log_notes(&mut self, now: Stamp) {
        if std::mem::take(&mut self.store.lost_text) {
            self.filter.restate();
        }
        for (level, note) in std::mem::take(&mut self.store.notes) {
            self.filter.write(now, level, &note, &mut self.store);
        }
    }
}
