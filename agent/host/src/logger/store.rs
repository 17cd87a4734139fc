//! Keeps the daemon's recent entries in memory, from where the scribe copies them to the file.

use std::{collections::VecDeque, path::PathBuf};

use skosh_core::log::{Entry, Sink};

use super::{echo::Echo, file::encode, view::Live};

/// The most bytes of recent entries kept in memory. A small log keeps half its size.
pub(super) const MAX_MEMORY: usize = 64 << 10;
/// The most bytes of entries that wait for a file that is slow, and has not failed.
pub(super) const MAX_WAITING: usize = 1 << 20;
/// What a ring adds to each entry, which the write budget is charged for.
pub(super) const RECORD_OVERHEAD: u32 = 8;

pub(super) struct Store {
    pub(super) path: PathBuf,
    pub(super) size: u64,
    pub(super) boot: u32,
    /// Whether the file was found to hold no earlier run.
    pub(super) is_new: bool,
    /// Entries with a boot number of 0, oldest first.
    memory: VecDeque<Vec<u8>>,
    memory_bytes: usize,
    /// How many entries this run has kept, and how many of those the file has been given.
    pub(super) kept: u64,
    pub(super) written: u64,
    /// Whether there is work for the scribe.
    pub(super) is_due: bool,
    pub(super) trouble: Option<String>,
    pub(super) last_panic: Option<String>,
    pub(super) live: Live,
    pub(super) echo: Echo,
}

/// Entries for the file, copied so that no lock is held while they are written.
pub(super) struct Batch {
    pub(super) entries: Vec<Vec<u8>>,
    /// How many entries before these left memory unwritten.
    pub(super) lost: u64,
    /// What [`Store::written`] becomes once they are written.
    pub(super) end: u64,
}

impl Store {
    pub(super) fn new(echo: Echo) -> Self {
        Self {
            path: PathBuf::new(),
            size: 0,
            boot: 1,
            is_new: false,
            memory: VecDeque::new(),
            memory_bytes: 0,
            kept: 0,
            written: 0,
            is_due: false,
            trouble: None,
            last_panic: None,
            live: Live::default(),
            echo,
        }
    }

    /// The entries that the file has not been given.
    pub(super) fn unwritten(&self) -> Batch {
        self.batch(self.memory.len().saturating_sub((self.kept - self.written) as usize))
    }

    /// The entries that come after `last`: all, if it is not among them.
    pub(super) fn after(&self, last: &[u8]) -> Batch {
        self.batch(self.memory.iter().rposition(|bytes| bytes == last).map_or(0, |index| index + 1))
    }

    fn batch(&self, skipped: usize) -> Batch {
        let stamped =
            |bytes: &Vec<u8>| Some(encode(&Entry { boot: self.boot, ..Entry::decode(bytes)? }));
        Batch {
            entries: self.memory.iter().skip(skipped).filter_map(stamped).collect(),
            lost: (self.kept - self.written).saturating_sub(self.memory.len() as u64),
            end: self.kept,
        }
    }

    /// Copies an entry to standard error.
    pub(super) fn show(&mut self, entry: Entry<'_>) {
        let entry = Entry { boot: self.boot, ..entry };
        self.live.show(&entry, &mut |_| None, &mut |line| self.echo.send(line));
    }

    fn room(&self) -> usize {
        let is_oldest_unwritten = self.kept - self.written >= self.memory.len() as u64;
        match is_oldest_unwritten && self.trouble.is_none() {
            true => MAX_WAITING,
            false => MAX_MEMORY.min(self.size as usize / 2),
        }
    }
}

impl Sink for Store {
    fn keep(&mut self, entry: Entry<'_>) -> u32 {
        self.show(entry);
        let bytes = encode(&Entry { boot: 0, ..entry });
        let used = bytes.len() as u32 + RECORD_OVERHEAD;
        self.memory_bytes += bytes.len();
        self.memory.push_back(bytes);
        (self.kept, self.is_due) = (self.kept + 1, true);
        while self.memory_bytes > self.room() {
            self.memory_bytes -= self.memory.pop_front().map_or(self.memory_bytes, |old| old.len());
        }
        used
    }
}
