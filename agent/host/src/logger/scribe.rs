//! Copies the log from memory to its file, and repairs that file. This is the only part of a
//! daemon's log that writes to the disk, and it holds the writer's lock only between its calls.

use std::{io, path::PathBuf, sync::Mutex};

use skosh_core::{
    log::{Content, Counts, Entry, Escaped, Level, Stamp},
    time::{Duration, Instant},
};

use super::{
    file::{LogFile, encode},
    history::History,
    store::Batch,
    writer::{Task, Writer},
};
use crate::disk::lock;

/// How long to wait before retrying a file that failed.
const RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Scribe {
    path: PathBuf,
    size: u64,
    file: Option<LogFile>,
    /// Whether this run has taken the file over, after which its boot number does not change.
    joined: bool,
    unsynced: bool,
    retry_at: Option<Instant>,
    /// Messages about the log file itself. They are logged after the current task.
    notes: Vec<(Level, String)>,
    /// Whether the lines that repeat counts refer to may be gone, and so must be written again.
    lost_text: bool,
}

/// How the run that last wrote the file ended.
#[derive(Default)]
struct LastRun {
    boot: u32,
    /// Its last entry, encoded as it would be in memory.
    entry: Vec<u8>,
    panic: Option<String>,
}

impl Scribe {
    pub(super) fn perform(&mut self, task: Task, writer: &Mutex<Writer>, now: Stamp) {
        if (&task.path, task.size) != (&self.path, self.size) {
            // A failure of the old file no longer matters, since the new one gets all of memory.
            let _ = self.check().and_then(|()| self.write(None, true, writer));
            self.lost_text |= self.size > 0;
            self.joined &= task.path == self.path;
            (self.path, self.size, self.file) = (task.path, task.size, None);
        }
        self.retry_at = self.retry_at.filter(|&due| now.uptime < due && !task.retries_at_once);
        let outcome = self
            .repair(writer, now)
            .and_then(|()| self.write(task.counters.as_deref(), task.syncs, writer));
        if let Err(error) = outcome {
            self.fail(&error, writer, now.uptime);
        } else if self.file.is_some() && lock(writer).store.trouble.take().is_some() {
            self.note(Level::Info, "can be written again");
        }
    }

    /// Logs what the last task gave it to say of the file.
    pub(super) fn report(&mut self, writer: &Mutex<Writer>, now: Stamp) {
        let (lost_text, notes) = (std::mem::take(&mut self.lost_text), self.notes.drain(..));
        lock(writer).take_notes(now, lost_text, notes.as_slice());
    }

    /// Closes the file until the next task. See [`LogFile::rest`].
    pub(super) fn rest(&mut self) {
        self.file.iter_mut().for_each(LogFile::rest);
    }

    /// Lets go of the file if it is no longer as it was left.
    fn check(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        file.wake()?;
        if !file.is_intact() {
            (self.file, self.lost_text) = (None, true);
            let note = "was deleted, replaced, cut or overwritten; recent lines were put back";
            self.note(Level::Warning, note);
        }
        Ok(())
    }

    /// Reopens or recreates the file if need be, unless it failed only a moment ago.
    fn repair(&mut self, writer: &Mutex<Writer>, now: Stamp) -> io::Result<()> {
        self.check()?;
        if self.file.is_none() && self.retry_at.is_none() {
            self.attach(writer, now)?;
        }
        Ok(())
    }

    fn write(
        &mut self,
        counters: Option<&[u8]>,
        syncs: bool,
        writer: &Mutex<Writer>,
    ) -> io::Result<()> {
        if self.file.is_some() {
            let batch = lock(writer).store.unwritten();
            self.append(&batch, writer)?;
        }
        let Some(file) = &mut self.file else { return Ok(()) };
        if let Some(entry) = counters.and_then(Entry::decode) {
            let boot = lock(writer).store.boot;
            file.write_counters(&encode(&Entry { boot, ..entry }))?;
        }
        if syncs && std::mem::take(&mut self.unsynced) { file.sync() } else { Ok(()) }
    }

    fn append(&mut self, batch: &Batch, writer: &Mutex<Writer>) -> io::Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        for entry in batch.entries.iter().filter_map(|bytes| Entry::decode(bytes)) {
            file.append(&entry)?;
            self.unsynced = true;
        }
        lock(writer).store.written = batch.end;
        if batch.lost > 0 {
            let note = format!("lacks entries that memory had no room for: {}", batch.lost);
            self.note(Level::Warning, &note);
        }
        Ok(())
    }

    fn attach(&mut self, writer: &Mutex<Writer>, now: Stamp) -> io::Result<()> {
        let mut file = LogFile::open(&self.path, self.size)?;
        // A file that cannot be written still tells the boot number and the last panic.
        let claimed = file.claim();
        let last = read_last_run(&mut file);
        if let (false, Ok(last)) = (self.joined, &last) {
            let store = &mut lock(writer).store;
            store.boot = store.boot.max(last.boot.saturating_add(1));
            store.last_panic.clone_from(&last.panic);
        }
        let last = claimed.and(last)?;
        if !self.joined {
            self.join(&mut file, &last, writer, now)?;
            self.joined = true;
            lock(writer).store.is_new = last.boot == 0;
        }
        self.file = Some(if file.size() == self.size { file } else { self.resize(file)? });
        self.unsynced = true;
        let batch = lock(writer).store.after(&last.entry);
        self.append(&batch, writer)
    }

    /// Takes over from the run that last wrote the file.
    fn join(
        &self,
        file: &mut LogFile,
        last: &LastRun,
        writer: &Mutex<Writer>,
        now: Stamp,
    ) -> io::Result<()> {
        // A run that was killed left its last counts only in the repeat counters.
        let counters = file.counters();
        let counts = Entry::decode(&counters).filter(|entry| entry.boot == last.boot);
        if file.size() == self.size {
            let mut history = History::new(self.size);
            file.scan_history(&mut |entry| history.add(&entry, true))?;
            counts.iter().for_each(|entry| history.add(entry, false));
            if lock(writer).inherit(history.finish(now), last.boot, now) {
                return Ok(());
            }
        }
        if let Some(entry) = counts {
            file.append(&entry)?;
        }
        if !counters.is_empty() {
            file.write_counters(&[])?;
        }
        if last.panic.is_some() {
            // Even if this run logs nothing, the next must not take the panic for this one's.
            let (stamp, body) = (now.back_to(Instant::START), Content::Counts(Counts::NONE));
            let boot = lock(writer).store.boot;
            file.append(&Entry { boot, stamp, dropped: 0, body })?;
        }
        Ok(())
    }

    fn resize(&mut self, mut file: LogFile) -> io::Result<LogFile> {
        let change = format!("from {} to {} bytes", file.size(), self.size);
        let (level, note) = match file.resize(&self.path, self.size) {
            Ok(0) => (Level::Info, format!("was resized {change}")),
            Ok(lost) => {
                (Level::Warning, format!("was resized {change}; oldest entries lost: {lost}"))
            }
            Err(error) => (Level::Warning, format!("could not be resized {change}: {error}")),
        };
        self.note(level, &note);
        drop(file);
        let mut file = LogFile::open(&self.path, self.size)?;
        file.claim().map(|()| file)
    }

    fn fail(&mut self, error: &io::Error, writer: &Mutex<Writer>, now: Instant) {
        let trouble = format!("cannot write the log file {}: {error}", self.path.display());
        let note = format!("{trouble}; keeping the log in memory");
        if lock(writer).store.trouble.replace(trouble.clone()) != Some(trouble) {
            self.notes.push((Level::Error, note));
        }
        (self.file, self.retry_at) = (None, Some(now + RETRY_AFTER));
    }

    fn note(&mut self, level: Level, what: &str) {
        self.notes.push((level, format!("the log file {} {what}", self.path.display())));
    }
}

fn read_last_run(file: &mut LogFile) -> io::Result<LastRun> {
    let mut last = LastRun::default();
    file.scan_newest(2, &mut |entry| {
        match entry.body {
            Content::Line { message, .. } if message.level == Level::Panic => {
                last.panic = Some(Escaped(message.text).to_string());
            }
            _ if entry.boot != last.boot => last.panic = None,
            _ => {}
        }
        (last.boot, last.entry) = (entry.boot, encode(&Entry { boot: 0, ..entry }));
    })?;
    Ok(last)
}
