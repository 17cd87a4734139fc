//! A pseudo-terminal, for what a program does only when a person is watching.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::{ffi::OsStringExt, fs::OpenOptionsExt},
    path::PathBuf,
    process::Command,
    sync::Mutex,
};

use rustix::{
    fs::OFlags,
    pty::{self, OpenptFlags},
    termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize},
};

use crate::process::{PATIENCE, Process, wait_within};

/// Dropping it hangs up, as closing its window would.
pub struct Terminal {
    window: File,
    path: PathBuf,
    seen: Mutex<Vec<u8>>,
}

impl Terminal {
    pub fn open() -> Self {
        let window =
            pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::grantpt(&window).and_then(|()| pty::unlockpt(&window)).unwrap();
        rustix::fs::fcntl_setfl(&window, OFlags::NONBLOCK).unwrap();
        let path =
            std::ffi::OsString::from_vec(pty::ptsname(&window, Vec::new()).unwrap().into_bytes());
        Self { window: window.into(), path: path.into(), seen: Mutex::default() }
    }

    /// Its own end, which never blocks, and the name of the end that a program opens.
    pub fn into_parts(self) -> (File, PathBuf) {
        (self.window, self.path)
    }

    /// Starts `command` with both its outputs on this terminal.
    pub fn spawn(&self, command: &mut Command) -> Process {
        let open = || {
            File::options()
                .write(true)
                .custom_flags(OFlags::NOCTTY.bits() as i32)
                .open(&self.path)
                .unwrap()
        };
        Process::start(command.stdout(open()).stderr(open()), "".as_ref())
    }

    /// Starts `command` with all its streams on this terminal. It is not the command's controlling
    /// terminal, so [`resize`](Self::resize) signals nobody.
    pub fn interact(&self, command: &mut Command) -> Process {
        let mut options = File::options();
        options.read(true).write(true).custom_flags(OFlags::NOCTTY.bits() as i32);
        let open = || options.open(&self.path).unwrap();
        Process::start_with_input(command.stdin(open()).stdout(open()).stderr(open()), "".as_ref())
    }

    pub fn press(&self, keys: &str) {
        (&self.window).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        let size = Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(&self.window, size).unwrap();
    }

    /// Whether it gathers lines and echoes them, as it does unless a program has made it raw.
    pub fn is_cooked(&self) -> bool {
        tcgetattr(&self.window).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let is_there = wait_within(PATIENCE, || self.screen().contains(text)).is_some();
        assert!(is_there, "`{text}` is not on the screen: {}", self.screen());
    }

    /// All that has been written to it so far.
    pub fn screen(&self) -> String {
        let mut seen = self.seen.lock().unwrap();
        // It ends in an error once there is no more for now.
        let _ = (&self.window).read_to_end(&mut seen);
        String::from_utf8_lossy(&seen).into()
    }
}
