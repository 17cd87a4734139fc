//! This process as one that is started and watched by another: systemd, or the launcher.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File, Permissions},
    io,
    os::{
        fd::AsFd,
        unix::{
            fs::PermissionsExt,
            net::{SocketAddr, UnixDatagram},
            process::CommandExt,
        },
    },
    path::Path,
    process::{Command, ExitCode},
    time::Duration,
};

use crate::take_variable;

const SOCKET: &str = "NOTIFY_SOCKET";
const MICROSECONDS: &str = "WATCHDOG_USEC";
/// How often readiness is said again where no watchdog is set.
const SELDOM: Duration = Duration::from_secs(3600);

/// The line to systemd, if it started us with one.
pub struct Watchdog {
    socket: Option<OsString>,
    microseconds: Option<OsString>,
}

impl Watchdog {
    /// See [`take_variable`].
    pub fn take() -> Self {
        take_variable("WATCHDOG_PID");
        Self { socket: take_variable(SOCKET), microseconds: take_variable(MICROSECONDS) }
    }

    /// A third of systemd's patience.
    pub fn interval(&self) -> Option<Duration> {
        let patience = self.microseconds.as_ref().and_then(|text| text.to_str()?.parse().ok());
        let third = patience.filter(|&micros| micros >= 3000).map(|it: u64| it / 3);
        self.socket.as_ref().map(|_| third.map_or(SELDOM, Duration::from_micros))
    }

    /// Says "ready, and alive". Never blocks; a message that is lost is made up for by the next.
    pub fn feed(&self) {
        let send = |name: &OsStr| {
            let socket = UnixDatagram::unbound()?;
            socket.set_nonblocking(true)?;
            socket.send_to_addr(b"READY=1\nWATCHDOG=1\n", &address(name)?)
        };
        self.socket.as_deref().map(send);
    }

    pub fn pass_to(&self, command: &mut Command) {
        for (name, value) in [(SOCKET, &self.socket), (MICROSECONDS, &self.microseconds)] {
            if let Some(value) = value {
                command.env(name, value);
            }
        }
    }
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    #[cfg(target_os = "linux")]
    if let Some(name) = name.as_encoded_bytes().strip_prefix(b"@") {
        use std::os::linux::net::SocketAddrExt;
        return SocketAddr::from_abstract_name(name);
    }
    SocketAddr::from_pathname(name)
}

/// Has the command take this process's place. It returns only if that fails.
pub fn become_command(mut command: Command) -> io::Result<ExitCode> {
    Err(command.exec())
}

/// On Linux a child that hangs cannot outlive this process. One that is well needs no such help.
pub fn end_with_us(command: &mut Command) {
    let ask = || {
        // SAFETY: a plain system call.
        #[cfg(target_os = "linux")]
        super::check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) })?;
        Ok(())
    };
    // SAFETY: `ask` neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}

/// Standard input, for one reader that may block on it for good.
pub fn take_input() -> io::Result<File> {
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn is_root() -> bool {
    // SAFETY: a plain system call.
    unsafe { libc::geteuid() == 0 }
}
