//! The daemons' log. It stores what the `log` crate's macros write in one file of a fixed size, and
//! reads it back as text.

mod echo;
mod file;
mod level;
mod reader;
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
    sync::{Mutex, MutexGuard, Once, PoisonError, TryLockError},
    thread,
    time::Duration,
};

use reader::Reader;
use skosh_core::log::{Level, MAX_LINE, Stamp};
use writer::Writer;

pub use self::level::{UnknownLevel, parse_level};
use crate::clock;

const FOLLOW_EVERY: Duration = Duration::from_millis(250);
/// How many milliseconds a panic waits for the log, which its own thread may be holding.
const PANIC_WAIT_MILLIS: u32 = 500;

static WRITER: Mutex<Option<Writer>> = Mutex::new(None);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub file: PathBuf,
    /// The size of the file, in bytes.
    pub size: u64,
    pub level: log::LevelFilter,
}

/// Starts logging, panics included, or applies new settings. If the file cannot be written, the log
/// is kept in memory until it can: see [`trouble`].
pub fn start(settings: &Settings) {
    static INSTALL: Once = Once::new();
    match &mut *writer() {
        Some(writer) => writer.apply(settings, now()),
        none => *none = Some(Writer::new(settings, now(), Box::new(io::stderr()))),
    }
    INSTALL.call_once(|| {
        let _ = log::set_logger(&Logger);
        std::panic::set_hook(Box::new(|panic| log_panic(&bounded(format_args!("{panic}")))));
    });
    log::set_max_level(settings.level);
}

/// Writes out everything. Call it when the daemon stops.
pub fn flush() {
    writer().iter_mut().for_each(|writer| writer.flush(now()));
}

/// Logs why a daemon cannot go on, which shows it on standard error too. If the log is turned off,
/// the reason is handed back for the caller to show.
pub fn fatal<E: fmt::Display>(why: E) -> Result<ExitCode, E> {
    log::error!("{why}");
    if log::log_enabled!(log::Level::Error) { Ok(ExitCode::FAILURE) } else { Err(why) }
}

/// Saves the repeat counters, and repairs the file if need be. Call it about once a minute.
pub fn tick() {
    writer().iter_mut().for_each(|writer| writer.tick(now()));
}

/// Why the file cannot be written, if so.
pub fn trouble() -> Option<String> {
    writer().as_ref()?.store.trouble.clone()
}

/// Whether the file holds no earlier run.
pub fn is_new() -> bool {
    writer().as_ref().is_some_and(|writer| writer.store.boot == 1 && writer.store.trouble.is_none())
}

/// The panic that ended the previous run, if one did.
pub fn last_panic() -> Option<String> {
    writer().as_ref()?.store.last_panic.clone()
}

/// The last lines. In the daemon that writes `file`, they include what is only in memory.
pub fn tail(file: &Path, lines: usize) -> io::Result<Vec<String>> {
    if let Some(writer) = writer().as_mut().filter(|writer| writer.store.path == file) {
        return Ok(writer.tail(now(), lines));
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
        writer().iter_mut().for_each(|writer| writer.write(now(), level, &text));
    }

    fn flush(&self) {
        flush();
    }
}

fn log_panic(text: &str) {
    let text = text.replacen(":\n", ": ", 1);
    for _ in 0..PANIC_WAIT_MILLIS {
        let mut guard = match WRITER.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                thread::sleep(Duration::from_millis(1));
                continue;
            }
        };
        if let Some(writer) = guard.as_mut() {
            writer.write(now(), Level::Panic, &text);
            writer.flush(now());
        }
        return;
    }
    let echo = echo::Echo::new(Box::new(io::stderr()));
    echo.send(skosh_core::log::Escaped(text.as_bytes()).to_string());
    echo.flush();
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

fn writer() -> MutexGuard<'static, Option<Writer>> {
    WRITER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now() -> Stamp {
    Stamp { uptime: clock::now(), wall: Some(crate::clock::wall().0 / 1000) }
}
