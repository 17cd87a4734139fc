//! Writes a daemon's log to memory, and leaves the file to the scribe. It touches no disk. The
//! caller passes the time in, so that tests can control it.

use std::{io::Write, path::PathBuf};

use skosh_core::{
    log::{Allowance, Content, Disposition, Entry, Filter, Level, MAX_LINE, Message, Stamp},
    time::{Duration, Instant},
};

use super::{
    Settings,
    echo::Echo,
    file::{LogFile, encode},
    history::{Inheritance, LOOPING},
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
    allowance: Allowance,
    pub(super) store: Store,
    task: Task,
    /// If this run continues an earlier boot, how far that boot's uptime is ahead of this run's.
    head_start: Option<Duration>,
    /// Whether there are repeats that the file's counters do not show yet.
    counters_are_stale: bool,
    counters_due: Instant,
    counters_gap: Duration,
    /// Whether the write budget dropped the latest line.
    pub(super) has_dropped: bool,
}

/// What the scribe is to do besides copying the new entries.
#[derive(Default)]
pub(super) struct Task {
    pub(super) path: PathBuf,
    pub(super) size: u64,
    /// The repeat counters, as an encoded entry.
    pub(super) counters: Option<Vec<u8>>,
    pub(super) syncs: bool,
    pub(super) retries_at_once: bool,
}

impl Writer {
    pub(super) fn new(settings: &Settings, now: Stamp, echo: Box<dyn Write + Send>) -> Self {
        let mut this = Self {
            filter: Filter::new(0, Allowance::File),
            allowance: Allowance::File,
            store: Store::new(Echo::new(echo)),
            task: Task::default(),
            head_start: None,
            counters_are_stale: false,
            counters_due: Instant::START,
            counters_gap: COUNTERS_GAPS[0],
            has_dropped: false,
        };
        this.apply(settings, now);
        this
    }

    pub(super) fn apply(&mut self, settings: &Settings, now: Stamp) {
        let size = settings.size.clamp(MIN_SIZE, MAX_SIZE);
        let debugging = settings.level >= log::LevelFilter::Debug;
        self.allowance = if debugging { Allowance::Unlimited } else { Allowance::File };
        if settings.file != self.store.path {
            self.filter.flush(self.in_boot(now), &mut self.store);
        }
        self.filter.set_limits(size as u32, self.allowance);
        (self.store.path, self.store.size) = (settings.file.clone(), size);
        (self.task.retries_at_once, self.store.is_due) = (true, true);
    }

    /// Takes over the budget of earlier runs, unless this one has logged already. Returns whether
    /// it also continues `last_boot`.
    pub(super) fn inherit(&mut self, from: Inheritance, last_boot: u32, now: Stamp) -> bool {
        if self.store.kept > 0 || self.allowance == Allowance::Unlimited {
            return false;
        }
        (self.filter, self.head_start) = (from.filter, from.head_start);
        if self.head_start.is_some() {
            self.store.boot = last_boot;
            self.write(now, Level::Warning, LOOPING);
        }
        self.head_start.is_some()
    }

    fn in_boot(&self, now: Stamp) -> Stamp {
        Stamp { uptime: now.uptime + self.head_start.unwrap_or(Duration::ZERO), ..now }
    }

    pub(super) fn write(&mut self, now: Stamp, level: Level, text: &str) {
        let now = self.in_boot(now);
        let disposition = self.filter.write(now, level, text, &mut self.store);
        self.has_dropped = disposition == Disposition::Dropped;
        if disposition == Disposition::Written {
            self.store.live.retain(&|key| self.filter.remembers(key));
            (self.counters_due, self.counters_gap) = (now.uptime, COUNTERS_GAPS[0]);
            return;
        }
        self.counters_are_stale = true;
        if self.head_start.is_some() && !self.has_dropped && self.show_if_new(now, level, text) {
            // A run of a loop may be killed at any moment.
            self.save_counters(self.counts(now));
        } else if self.counters_due <= now.uptime {
            self.refresh_counters(now);
        }
    }

    /// Copies a line to standard error if only earlier runs have, and returns whether that is so.
    fn show_if_new(&mut self, now: Stamp, level: Level, text: &str) -> bool {
        let kept = &text[..text.floor_char_boundary(MAX_LINE)];
        let message = Message { level, text: kept.as_bytes(), cut: kept.len() < text.len() };
        let is_new = !self.store.live.knows(message.key());
        if is_new {
            let body = Content::Line { message, times: 1, first: now.uptime };
            self.store.show(Entry { boot: 0, stamp: now, dropped: 0, body });
        }
        is_new
    }

    pub(super) fn tick(&mut self, now: Stamp) {
        let now = self.in_boot(now);
        self.filter.tick(now, &mut self.store);
        if self.counters_are_stale && self.counters_due <= now.uptime {
            self.refresh_counters(now);
        }
        (self.task.syncs, self.store.is_due) = (true, true);
    }

    pub(super) fn flush(&mut self, now: Stamp) {
        let now = self.in_boot(now);
        match self.head_start {
            // An entry for each stop would fill the ring as surely as the lines themselves.
            Some(_) => self.save_counters(self.counts(now)),
            None => self.filter.flush(now, &mut self.store),
        }
        (self.task.syncs, self.task.retries_at_once, self.store.is_due) = (true, true, true);
    }

    /// The entries that come after the file's `last`, and then the latest counts.
    pub(super) fn rest_after(&self, last: &[u8], now: Stamp) -> Vec<Vec<u8>> {
        let mut entries = self.store.after(last).entries;
        entries.push(self.counts(self.in_boot(now)));
        entries
    }

    pub(super) fn take_task(&mut self) -> Option<Task> {
        std::mem::take(&mut self.store.is_due).then(|| Task {
            path: self.store.path.clone(),
            size: self.store.size,
            ..std::mem::take(&mut self.task)
        })
    }

    /// Logs what there is to say of the file itself.
    pub(super) fn take_notes(&mut self, now: Stamp, lost_text: bool, notes: &[(Level, String)]) {
        if lost_text {
            self.filter.restate();
        }
        for (level, note) in notes {
            self.filter.write(self.in_boot(now), *level, note, &mut self.store);
        }
    }

    /// The encoded entry of the counts that the ring lacks. It is empty if there are none.
    fn counts(&self, now: Stamp) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.filter
            .peek(now, &mut |entry| bytes = encode(&Entry { boot: self.store.boot, ..entry }));
        bytes
    }

    fn refresh_counters(&mut self, now: Stamp) {
        let counts = self.counts(now);
        if counts.is_empty() || self.filter.spare(LogFile::counters_cost(&counts)) {
            self.save_counters(counts);
        }
        self.counters_due = now.uptime + self.counters_gap;
        self.counters_gap = (self.counters_gap + self.counters_gap).min(COUNTERS_GAPS[1]);
    }

    fn save_counters(&mut self, counts: Vec<u8>) {
        self.counters_are_stale = false;
        if !counts.is_empty() {
            (self.task.counters, self.store.is_due) = (Some(counts), true);
        }
    }
}
