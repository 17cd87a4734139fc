//! Everything that differs between operating systems, and the only unsafe code in Skosh's daemons.
//!
//! The private modules `unix` and `windows` offer the same names, and this file exports those of
//! the system that it is built for:
//!
//! | Subject | Names |
//! |---|---|
//! | Running commands | [`Launch`] starts one, [`Pipe`] carries its streams, [`Tree`] signals all its processes, [`words`] splits a line, [`powershell`] words one for PowerShell |
//! | This process | [`controls`] for its signals, [`Watchdog`] for what restarts it when it hangs, [`become_command`] |
//! | The machine | [`facts`] for grains, [`machine`], [`processes`] and [`usage`] for functions, [`SerialPort`] |
//! | Files | [`files`] by their paths, [`folder`] for walking and changing a tree without following links, [`halt`] to keep an abandoned thread from them |
//! | Only on Linux | `inotify` |
//! | Only on Windows | `access`, `accounts`, `certificates`, `computer`, `registry`, `services`, `own_service`, `rights`, `shortcut` |
//!
//! On Unix, system calls go through `rustix`. `libc` is used only for what that lacks: signal
//! handling, the user database, the resolver, the list of interfaces, and changing a process's ids.
//!
//! Unless a function is `async` or says otherwise it may block, and belongs on a worker thread.
#![allow(unsafe_code)]

mod entry;
mod error;
pub mod folder;
pub mod halt;
#[cfg(any(windows, test))]
#[cfg_attr(unix, expect(unreachable_pub, reason = "only its test is built here"))]
mod in_use;
mod launch;
pub mod powershell;
#[cfg(any(windows, test))]
mod smbios;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
pub mod words;

pub use os::{
    Pipe, SerialPort, Tree, connect, controls, decode_output, exit_code, facts, files, host_name,
    is_out_of_handles, is_program, machine,
    process::{Watchdog, become_command, end_with_us, take_input},
    processes, usage, user_name,
};

#[cfg(unix)]
use self::unix as os;
#[cfg(all(feature = "testing", target_os = "linux"))]
pub use self::unix::block_signals_for_a_test;
#[cfg(unix)]
pub use self::unix::{
    default_shell, login_shell,
    process::{discard, is_root, reap_inherited_children},
    zone::adopt_time_zone,
};
#[cfg(target_os = "linux")]
pub use self::unix::{inotify, linux_pages::release_program_pages};
#[cfg(windows)]
use self::windows as os;
#[cfg(windows)]
pub use self::windows::{
    View, access, accounts, certificates, computer, encode_input, own_service, registry, rights,
    services, shortcut,
};
pub use self::{
    error::Error,
    launch::{Launch, Line, Output, Signal, Started},
};

/// What a signal, or a service manager, can ask of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Reload,
    Stop,
}

pub type Controls = smol::stream::Boxed<Control>;

/// A network interface. Each address has the length of its prefix.
pub struct Interface {
    pub name: String,
    pub is_up: bool,
    pub hardware: Vec<u8>,
    pub addresses: Vec<(std::net::IpAddr, u32)>,
}

impl Interface {
    /// The hardware address as Salt writes it, such as `00:1b:21:3a:4f:5c`.
    pub fn hardware_address(&self) -> String {
        self.hardware.chunks(1).map(hex::encode).collect::<Vec<_>>().join(":")
    }
}

/// A running process. Its times are in seconds, and its sizes in bytes.
#[derive(Clone, Debug, Default)]
pub struct Process {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    /// One of psutil's words, such as `sleeping`.
    pub status: &'static str,
    pub threads: u32,
    /// When it began, counted from 1970.
    pub began: f64,
    pub user_time: f64,
    pub system_time: f64,
    pub resident: i64,
    pub virtual_size: i64,
}

/// The bytes of a file system. `available` leaves out what is kept for root.
#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    pub total: i64,
    pub used: i64,
    pub available: i64,
    pub inodes: i64,
    pub free_inodes: i64,
}

/// A mounted file system.
pub struct Mount {
    pub device: String,
    pub point: String,
    pub kind: String,
    pub options: String,
    /// Whether a disk holds it, and not memory or another machine.
    pub is_physical: bool,
}

/// Gives `Some(body)` on Windows. Elsewhere it gives `None`, and the body is not compiled.
#[macro_export]
macro_rules! windows_only {
    ($body:expr) => {
        cfg_select! { windows => Some($body), _ => None }
    };
}

/// Does as [`windows_only`], for Unix.
#[macro_export]
macro_rules! unix_only {
    ($body:expr) => {
        cfg_select! { unix => Some($body), _ => None }
    };
}

/// One item of the `osrelease_info` grain, as a number if it is one.
fn release_part(part: &str) -> skosh_data::value::Value {
    part.parse::<u32>().map_or_else(|_| part.into(), Into::into)
}

/// Takes a variable out of the environment. Call it only at the start of `main`, before any other
/// thread exists.
pub fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    // SAFETY: no other thread exists to read the environment meanwhile.
    std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) })
}
