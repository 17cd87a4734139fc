//! A daemon's log at work: the writer that all threads share, and the thread of its scribe.

use std::{
    io::Write,
    sync::{Arc, Condvar, Mutex, PoisonError},
    thread,
    time::{Duration, Instant},
};

use skosh_core::log::{Entry, Level, Stamp};

use super::{
    Settings,
    file::{LogFile, encode},
    now, reader,
    scribe::Scribe,
    writer::Writer,
};
use crate::disk::{self, Hung, lock};

/// The longest that a stop or a panic waits for the file.
pub(super) const MAX_FILE_WAIT: Duration = Duration::from_secs(2);
const STACK_SIZE: usize = 256 << 10;

pub(super) struct Running {
    pub(super) writer: Mutex<Writer>,
    /// This fires when the scribe is given work, and when it has none left.
    changed: Condvar,
    /// When the scribe began the task that it is at. The writer is locked first.
    busy_since: Mutex<Option<Instant>>,
}

impl Running {
    pub(super) fn start(settings: &Settings, echo: Box<dyn Write + Send>) -> Arc<Self> {
        let writer = Mutex::new(Writer::new(settings, now(), echo));
        let this = Arc::new(Self { writer, changed: Condvar::new(), busy_since: None.into() });
        let theirs = Arc::clone(&this);
        let builder = thread::Builder::new().name("log file".into()).stack_size(STACK_SIZE);
        match builder.spawn(move || theirs.serve()) {
            Ok(_) => this.settle(disk::MAX_WAIT),
            Err(error) => {
                let trouble = format!("cannot start a thread for the log file: {error}");
                this.change(&mut |writer| writer.write(now(), Level::Error, &trouble));
                lock(&this.writer).store.trouble = Some(trouble);
            }
        }
        this
    }

    fn serve(&self) {
        let mut scribe = Scribe::default();
        loop {
            let idle = |writer: &mut Writer| !writer.store.is_due;
            let woken = self.changed.wait_while(lock(&self.writer), idle);
            let mut writer = woken.unwrap_or_else(PoisonError::into_inner);
            while let Some(task) = writer.take_task() {
                *lock(&self.busy_since) = Some(Instant::now());
                drop(writer);
                scribe.perform(task, &self.writer, now());
                scribe.report(&self.writer, now());
                if !lock(&self.writer).store.is_due {
                    scribe.rest();
                }
                writer = lock(&self.writer);
            }
            *lock(&self.busy_since) = None;
            self.changed.notify_all();
        }
    }

    /// Lets `action` use the writer, and wakes the scribe if that leaves it work.
    pub(super) fn change(&self, action: &mut dyn FnMut(&mut Writer)) {
        let mut writer = lock(&self.writer);
        if let Some(trouble) = self.hang(&writer).filter(|_| writer.store.trouble.is_none()) {
            let note = (Level::Error, format!("{trouble}; keeping the log in memory"));
            writer.store.trouble = Some(trouble);
            writer.take_notes(now(), false, &[note]);
        }
        action(&mut writer);
        if writer.store.is_due {
            self.changed.notify_all();
        }
    }

    /// Says so if the scribe's task is taking too long.
    fn hang(&self, writer: &Writer) -> Option<String> {
        let since = lock(&self.busy_since).filter(|since| since.elapsed() > disk::MAX_WAIT);
        since.map(|_| format!("the log file {}", Hung(writer.store.path.clone())))
    }

    /// Waits until the scribe has nothing left to do, unless it hangs.
    pub(super) fn settle(&self, patience: Duration) {
        let writer = lock(&self.writer);
        if self.hang(&writer).is_none() {
            let busy =
                |writer: &mut Writer| writer.store.is_due || lock(&self.busy_since).is_some();
            drop(self.changed.wait_timeout_while(writer, patience, busy));
        }
    }
}

/// The last lines of all that can be read of the file, and of what only memory has.
pub(super) fn tail(writer: &Mutex<Writer>, now: Stamp, lines: usize) -> Vec<String> {
    let (path, size) = {
        let store = &lock(writer).store;
        (store.path.clone(), store.size)
    };
    let answers = disk::probe(&path).is_ok();
    reader::last_lines(lines, &mut |each| {
        let mut last = Vec::new();
        if let Some(Ok(mut file)) = answers.then(|| LogFile::open(&path, size)) {
            let _ = file.scan(None, &mut |entry| {
                last = encode(&Entry { boot: 0, ..entry });
                each(entry);
            });
        }
        let rest = lock(writer).rest_after(&last, now);
        rest.iter().filter_map(|bytes| Entry::decode(bytes)).for_each(each);
    })
}
