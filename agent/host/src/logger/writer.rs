//! A daemon's log, with the time passed in.

use std::io::Write;

use skosh_core::{
    log::{Allowance, Entry, Filter, Level, Outcome, Stamp},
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

/// The longest cycle of messages that folds.
pub(super) const MAX_CYCLE: usize = 32;

/// The slate is rewritten at a repeat, at gaps that double from the first of these to the second.
const SLATE_GAPS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(60)];

pub(super) struct Writer {
    filter: Filter<MAX_CYCLE>,
    pub(super) store: Store,
    /// There are counts that the slate lacks.
    slate_is_stale: bool,
    slate_due: Instant,
    slate_gap: Duration,
}

impl Writer {
    pub(super) fn new(settings: &Settings, now: Stamp, echo: Box<dyn Write + Send>) -> Self {
        let mut this = Self {
            filter: Filter::new(0, Allowance::File),
            store: Store::new(Echo::new(echo)),
            slate_is_stale: false,
            slate_due: Instant::START,
            slate_gap: SLATE_GAPS[0],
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
        self.settle(now);
    }

    pub(super) fn write(&mut self, now: Stamp, level: Level, text: &str) {
        if self.filter.write(now, level, text, &mut self.store) == Outcome::Written {
            self.store.live.retain(&|key| self.filter.remembers(key));
            (self.slate_due, self.slate_gap) = (now.uptime, SLATE_GAPS[0]);
        } else {
            self.slate_is_stale = true;
            if self.slate_due <= now.uptime {
                self.write_slate(now);
            }
        }
        self.settle(now);
    }

    pub(super) fn tick(&mut self, now: Stamp) {
        self.store.mend(now.uptime);
        self.filter.tick(now, &mut self.store);
        if self.slate_is_stale && self.slate_due <= now.uptime {
            self.write_slate(now);
        }
        self.store.sync(now.uptime);
        self.settle(now);
    }

    pub(super) fn flush(&mut self, now: Stamp) {
        self.store.mend_at_once(now.uptime);
        self.settle(now);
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

    fn write_slate(&mut self, now: Stamp) {
        let mut bytes = Vec::new();
        self.filter
            .peek(now, &mut |entry| bytes = encode(&Entry { boot: self.store.boot, ..entry }));
        if bytes.is_empty() {
            self.slate_is_stale = false;
        } else if self.filter.spare(LogFile::slate_cost(&bytes)) {
            self.store.write_slate(&bytes, now.uptime);
            self.slate_is_stale = false;
        }
        self.slate_due = now.uptime + self.slate_gap;
        self.slate_gap = (self.slate_gap + self.slate_gap).min(SLATE_GAPS[1]);
    }

    /// Logs what the store has to say of itself. Anything that comes of that waits for the next call.
    fn settle(&mut self, now: Stamp) {
        if std::mem::take(&mut self.store.lost_text) {
            self.filter.restate();
        }
        for (level, note) in std::mem::take(&mut self.store.notes) {
            self.filter.write(now, level, &note, &mut self.store);
        }
    }
}
