//! Asking a master's watchdog why the master is silent.

use std::{
    io::{self, Read},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use skosh_data::text::printable;
use socket2::{Domain, Socket, Type};

use crate::socket_path;

/// How long the watchdog has to answer, and how often a command that waits asks it.
const PATIENCE: Duration = Duration::from_secs(1);
/// How much of its answer is read. It is one line with a path in it.
const LINE_ROOM: usize = 8192;

pub(super) struct Watchdog {
    state_dir: PathBuf,
    asked: Instant,
    /// What it said last time, if the master hung then.
    hang: Option<String>,
}

impl Watchdog {
    pub(super) fn of(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.into(), asked: Instant::now(), hang: None }
    }

    /// Whether a master has been started on the folder, and has not ended.
    pub(super) fn is_there(&self) -> bool {
        self.read().is_ok()
    }

    /// Which file the master hangs on, and for how long it has.
    pub(super) fn ask(&mut self) -> Option<String> {
        self.hang = self.read().ok().filter(|text| !text.is_empty());
        self.asked = Instant::now();
        self.hang.clone()
    }

    /// As [`ask`](Self::ask), for a command that waits. It gives each hang once.
    pub(super) fn news(&mut self) -> Option<String> {
        let is_new = self.hang.is_none();
        (self.asked.elapsed() >= PATIENCE).then(|| self.ask())?.filter(|_| is_new)
    }

    fn read(&self) -> io::Result<String> {
        let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
        socket.set_write_timeout(Some(PATIENCE))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.connect(&socket_path::of_watchdog(&self.state_dir)?)?;
        let mut line = [0; LINE_ROOM];
        let len = UnixStream::from(socket).read(&mut line)?;
        Ok(printable(&String::from_utf8_lossy(&line[..len])).to_string())
    }
}
