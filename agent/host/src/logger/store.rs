//! Stores the daemon's entries: always in memory, and in the file whenever it can be written.

use std::{collections::VecDeque, io, path::PathBuf};

use skosh_core::{
    log::{Content, Counts, Entry, Escaped, Level, Sink, Stamp},
    time::{Duration, Instant},
};

use super::{
    echo::Echo,
    file::{EntryCallback, LogFile, encode},
    view::Live,
};

/// The most bytes of recent entries kept in memory. A small log keeps half its size.
pub(super) const MAX_MEMORY: usize = 64 << 10;
/// How long to wait before retrying a file that failed.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// Roughly what a ring adds to each entry. It is charged to the write budget while there is no
/// file.
const RECORD_OVERHEAD: u32 = 8;

pub(super) struct Store {
    pub(super) path: PathBuf,
    size: u64,
    file: Option<LogFile>,
    pub(super) boot: u32,
    /// Whether this run has taken the file over, after which `boot` does not change.
    joined: bool,
    unsynced: bool,
    /// Entries with a boot number of 0, oldest first.
    memory: VecDeque<Vec<u8>>,
    memory_bytes: usize,
    /// How many of the newest entries the file lacks. It can exceed what memory holds.
    unwritten: usize,
    retry_at: Instant,
    pub(super) trouble: Option<String>,
    pub(super) last_panic: Option<String>,
    /// Messages about the log file itself. They are logged after the current entry.
    pub(super) notes: Vec<(Level, String)>,
    /// Whether the lines that repeat counts refer to may be gone, and so must be written again.
    pub(super) lost_text: bool,
    pub(super) live: Live,
    pub(super) echo: Echo,
}

impl Store {
    pub(super) fn new(echo: Echo) -> Self {
        Self {
            path: PathBuf::new(),
            size: 0,
            file: None,
            boot: 1,
            joined: false,
            unsynced: false,
            memory: VecDeque::new(),
            memory_bytes: 0,
            unwritten: 0,
            retry_at: Instant::START,
            trouble: None,
            last_panic: None,
            notes: Vec::new(),
            lost_text: false,
            live: Live::default(),
            echo,
        }
    }

    pub(super) fn move_to(&mut self, path: PathBuf, size: u64, now: Instant) {
        if (&path, size) != (&self.path, self.size) {
            self.sync(now);
            self.lost_text = true;
            self.joined &= path == self.path;
            (self.path, self.size, self.file) = (path, size, None);
        }
        self.repair_at_once(now);
    }

    /// Repairs the file without waiting for the retry time.
    pub(super) fn repair_at_once(&mut self, now: Instant) {
        self.retry_at = now;
        self.repair(now);
    }

    /// Reopens or recreates the file if need be and brings it up to date, if the disk allows.
    pub(super) fn repair(&mut self, now: Instant) {
        if self.file.as_mut().is_some_and(|file| !file.is_intact()) {
            (self.file, self.lost_text) = (None, true);
            let note = "was deleted, replaced, cut or overwritten; recent lines were put back";
            self.note(Level::Warning, note);
        }
        if self.file.is_some() || now < self.retry_at {
            return;
        }
        match self.attach() {
            Ok(file) => {
                self.file = Some(file);
                if self.trouble.take().is_some() {
                    self.note(Level::Info, "can be written again");
                }
            }
            Err(error) => self.fail(&error, now),
        }
    }

    pub(super) fn sync(&mut self, now: Instant) {
        if std::mem::take(&mut self.unsynced)
            && let Some(Err(error)) = self.file.as_mut().map(LogFile::sync)
        {
            self.fail(&error, now);
        }
    }

    pub(super) fn write_counters(&mut self, entry: &[u8], now: Instant) {
        self.repair(now);
        if let Some(Err(error)) = self.file.as_mut().map(|file| file.write_counters(entry)) {
            self.fail(&error, now);
        }
    }

    /// Calls `each` for all that can be read of the file, then for the entries that only memory
    /// has.
    pub(super) fn scan(&mut self, each: EntryCallback<'_>) {
        let mut last = Vec::new();
        if let Ok(mut file) = LogFile::open(&self.path, self.size) {
            let _ = file.scan(None, &mut |entry| {
                last = encode(&Entry { boot: 0, ..entry });
                each(entry);
            });
        }
        self.after(&last).for_each(each);
    }

    /// The entries in memory that come after `last`: all, if it is not among them.
    fn after(&self, last: &[u8]) -> impl Iterator<Item = Entry<'_>> {
        let known =
            self.memory.iter().rposition(|bytes| bytes == last).map_or(0, |index| index + 1);
        let entries = self.memory.iter().skip(known).filter_map(|bytes| Entry::decode(bytes));
        entries.map(|entry| Entry { boot: self.boot, ..entry })
    }

    fn attach(&mut self) -> io::Result<LogFile> {
        let mut file = LogFile::open(&self.path, self.size)?;
        // A file that cannot be written still tells the boot number and the last panic.
        let claimed = file.claim();
        let last_run = self.read_last_run(&mut file);
        let (last_boot, last) = claimed.and(last_run)?;
        if !self.joined {
            self.join(&mut file, last_boot)?;
        }
        let old_size = file.size();
        if old_size != self.size {
            let change = format!("from {old_size} to {} bytes", self.size);
            let (level, note) = match file.resize(&self.path, self.size) {
                Ok(0) => (Level::Info, format!("was resized {change}")),
                Ok(lost) => {
                    (Level::Warning, format!("was resized {change}; oldest entries lost: {lost}"))
                }
                Err(error) => (Level::Warning, format!("could not be resized {change}: {error}")),
            };
            self.note(level, &note);
            drop(file);
            file = LogFile::open(&self.path, self.size)?;
            file.claim()?;
        }
        for entry in self.after(&last) {
            file.append(&entry)?;
        }
        if let lost @ 1.. = std::mem::take(&mut self.unwritten).saturating_sub(self.memory.len()) {
            self.note(
                Level::Warning,
                &format!("lacks entries that memory had no room for: {lost}"),
            );
        }
        self.unsynced = true;
        Ok(file)
    }

    /// Finds out whether the run that last wrote the file panicked. Returns that run's boot number
    /// and its last entry, encoded as it would be in memory.
    fn read_last_run(&mut self, file: &mut LogFile) -> io::Result<(u32, Vec<u8>)> {
        let (mut boot, mut last, mut panic) = (0, Vec::new(), None);
        file.scan_newest(&mut |entry| {
            match entry.body {
                Content::Line { message, .. } if message.level == Level::Panic => {
                    panic = Some(Escaped(message.text).to_string());
                }
                _ if entry.boot != boot => panic = None,
                _ => {}
            }
            (boot, last) = (entry.boot, encode(&Entry { boot: 0, ..entry }));
        })?;
        if !self.joined {
            (self.boot, self.last_panic) = (self.boot.max(boot.saturating_add(1)), panic);
        }
        Ok((boot, last))
    }

    /// Takes over from the run that last wrote the file.
    fn join(&mut self, file: &mut LogFile, last_boot: u32) -> io::Result<()> {
        // A run that was killed left its last counts only in the repeat counters.
        let counters = file.counters();
        if let Some(entry) = Entry::decode(&counters) {
            if entry.boot == last_boot {
                file.append(&entry)?;
            }
            file.write_counters(&[])?;
        }
        if self.last_panic.is_some() {
            // Even if this run logs nothing, the next must not take the panic for this one's.
            let (stamp, body) = (Stamp::from(Instant::START), Content::Counts(Counts::NONE));
            file.append(&Entry { boot: self.boot, stamp, dropped: 0, body })?;
        }
        self.joined = true;
        Ok(())
    }

    fn fail(&mut self, error: &io::Error, now: Instant) {
        let trouble = format!("cannot write the log file {}: {error}", self.path.display());
        if self.trouble.as_ref() != Some(&trouble) {
            self.notes.push((Level::Error, format!("{trouble}; keeping the log in memory")));
        }
        (self.file, self.trouble, self.retry_at) = (None, Some(trouble), now + RETRY_AFTER);
    }

    fn note(&mut self, level: Level, what: &str) {
        self.notes.push((level, format!("the log file {} {what}", self.path.display())));
    }

    fn remember(&mut self, bytes: Vec<u8>) {
        self.memory_bytes += bytes.len();
        self.memory.push_back(bytes);
        while self.memory_bytes > MAX_MEMORY.min(self.size as usize / 2) {
            self.memory_bytes -= self.memory.pop_front().map_or(self.memory_bytes, |old| old.len());
        }
    }
}

impl Sink for Store {
    fn keep(&mut self, entry: Entry<'_>) -> u32 {
        let now = entry.stamp.uptime;
        self.repair(now);
        let bytes = encode(&Entry { boot: 0, ..entry });
        let entry = Entry { boot: self.boot, ..entry };
        self.live.show(&entry, &mut |_| None, &mut |line| self.echo.send(line));
        let used = match self.file.as_mut().map(|file| file.append(&entry)) {
            Some(Ok(used)) => used,
            failure => {
                if let Some(Err(error)) = failure {
                    self.fail(&error, now);
                }
                self.unwritten += 1;
                bytes.len() as u32 + RECORD_OVERHEAD
            }
        };
        self.unsynced = true;
        self.remember(bytes);
        used
    }
}
