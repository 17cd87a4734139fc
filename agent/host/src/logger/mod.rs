//! The daemons' log. It stores what the `log` crate's macros write in one file of a fixed size, and
//! reads it back as text.
//!
//! Logging never waits for a disk. A line goes to the `writer`, which keeps it in memory, and the
//! `scribe` copies it to the file on a thread of its own.

mod echo;
mod file;
mod history;
mod level;
mod reader;
mod running;
mod scribe;
mod store;
#[cfg(test)]
mod tests;
mod view;
mod writer;

use std::{
    fmt::{self, Write as _},
    io::{self, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{Arc, OnceLock, TryLockError},
    thread,
    time::Duration,
};

use reader::Reader;
use running::Running;
use skosh_core::log::{Level, MAX_LINE, Stamp};
use writer::Writer;

pub use self::level::{UnknownLevel, parse_level};
use crate::{clock, disk};

const FOLLOW_EVERY: Duration = Duration::from_millis(250);
/// How many milliseconds a panic waits for the log, which its own thread may be holding.
const PANIC_WAIT_MILLIS: usize = 500;

static RUNNING: OnceLock<Arc<Running>> = OnceLock::new();

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub file: PathBuf,
    /// The size of the file, in bytes.
    pub size: u64,
    pub level: log::LevelFilter,
}

/// Starts logging, panics included, or applies new settings. If the file cannot be written, the log
/// is kept in memory until it can: see [`trouble`].
///
/// Only the first call waits for the file, briefly, to learn of earlier runs.
pub fn start(settings: &Settings) {
    change(&mut |writer| writer.apply(settings, now()));
    RUNNING.get_or_init(|| {
        let running = Running::start(settings, Box::new(io::stderr()));
        let _ = log::set_logger(&Logger);
        std::panic::set_hook(Box::new(|panic| log_panic(&bounded(format_args!("{panic}")))));
        running
    });
    log::set_max_level(settings.level);
}

/// Writes out everything, and waits briefly for that. Call it when the daemon stops.
pub fn flush() {
    change(&mut |writer| writer.flush(now()));
    RUNNING.get().inspect(|running| running.settle(running::MAX_FILE_WAIT));
    look(|writer| Some(writer.store.echo.waiter())).inspect(|waiter| waiter());
}

/// Logs why a daemon cannot go on, which shows it on standard error too. If the log leaves it out,
/// the reason is handed back for the caller to show.
pub fn fatal<E: fmt::Display>(why: E) -> Result<ExitCode, E> {
    log::error!("{why}");
    let is_shown = log::log_enabled!(log::Level::Error)
        && look(|writer| Some(writer.has_dropped)) == Some(false);
    if is_shown { Ok(ExitCode::FAILURE) } else { Err(why) }
}

/// Has the repeat counters saved, and the file repaired if need be. Call it about once a minute.
pub fn tick() {
    change(&mut |writer| writer.tick(now()));
}

/// Why the file cannot be written, if so.
pub fn trouble() -> Option<String> {
    look(|writer| writer.store.trouble.clone())
}

/// Whether the file is known to hold no earlier run.
pub fn is_new() -> bool {
    look(|writer| Some(writer.store.is_new)) == Some(true)
}

/// The panic that ended the previous run, if one did.
pub fn last_panic() -> Option<String> {
    look(|writer| writer.store.last_panic.clone())
}

/// The last lines. In the daemon that writes `file`, they include what is only in memory. This
/// reads the file, and so may block.
pub fn tail(file: &Path, lines: usize) -> io::Result<Vec<String>> {
    if let Some(running) = RUNNING.get().filter(|it| disk::lock(&it.writer).store.path == file) {
        return Ok(running::tail(&running.writer, now(), lines));
    }
    let mut last = Vec::new();
    Reader::show(file, Some(lines), false, &mut |line| last.push(line))?;
    Ok(last)
}

/// Prints the last `lines` lines, or all. With `follow` it goes on until `out` is closed.
pub fn print(
    file: &Path,
    lines: Option<usize>,
    follow: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    disk::probe(file)?;
    let mut reader = None;
    loop {
        let mut result = Ok(());
        let mut print = |line: String| {
            if result.is_ok() {
                result = writeln!(out, "{line}");
            }
        };
        match &mut reader {
            None => reader = Some(Reader::show(file, lines, follow, &mut print)?),
            Some(reader) => reader.poll(&mut print),
        }
        match result.and_then(|()| out.flush()) {
            Ok(()) if follow => thread::sleep(FOLLOW_EVERY),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(()),
            result => return result,
        }
    }
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record<'_>) {
        let level = match record.level() {
            log::Level::Error => Level::Error,
            log::Level::Warn => Level::Warning,
            log::Level::Info => Level::Info,
            log::Level::Debug => Level::Debug,
            log::Level::Trace => Level::Trace,
        };
        // Formatting runs the caller's code, which may log or panic, so it comes before the lock.
        let text = bounded(*record.args());
        change(&mut |writer| writer.write(now(), level, &text));
    }

    fn flush(&self) {
        flush();
    }
}

fn log_panic(text: &str) {
    let text = text.replacen(":\n", ": ", 1);
    for running in RUNNING.get().into_iter().cycle().take(PANIC_WAIT_MILLIS) {
        if !matches!(running.writer.try_lock(), Err(TryLockError::WouldBlock)) {
            change(&mut |writer| writer.write(now(), Level::Panic, &text));
            return flush();
        }
        thread::sleep(Duration::from_millis(1));
    }
    let echo = echo::Echo::new(Box::new(io::stderr()));
    echo.send(skosh_core::log::Escaped(text.as_bytes()).to_string());
    echo.waiter()();
}

/// Formats only a little more than a line can hold, which is enough for the line to be marked as
/// truncated.
fn bounded(arguments: fmt::Arguments<'_>) -> String {
    struct Bounded(String);

    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            let room = (MAX_LINE + 1).saturating_sub(self.0.len());
            self.0.push_str(&text[..text.ceil_char_boundary(room)]);
            if self.0.len() > MAX_LINE { Err(fmt::Error) } else { Ok(()) }
        }
    }

    let mut text = Bounded(String::new());
    let _ = text.write_fmt(arguments);
    text.0
}

fn change(action: &mut dyn FnMut(&mut Writer)) {
    RUNNING.get().inspect(|running| running.change(action));
}

fn look<T>(read: fn(&Writer) -> Option<T>) -> Option<T> {
    let mut found = None;
    change(&mut |writer| found = read(writer));
    found
}

fn now() -> Stamp {
    Stamp { uptime: clock::now(), wall: Some(crate::clock::wall().0 / 1000) }
}
