//! Linux and macOS.

mod account;
mod command;
mod controls;
pub mod facts;
pub mod files;
pub(super) mod folder;
pub mod machine;
mod pipe;
pub(super) mod process;
pub mod processes;
mod serial;
mod tree;
pub mod usage;
pub(super) mod zone;

#[cfg(not(target_os = "macos"))]
mod distribution;
#[cfg(target_os = "linux")]
pub mod inotify;
#[cfg(not(target_os = "macos"))]
mod linux;
#[cfg(not(target_os = "macos"))]
mod linux_facts;
#[cfg(target_os = "linux")]
pub(super) mod linux_pages;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(all(target_arch = "mips", target_env = "musl", target_feature = "crt-static"))]
mod mips_dlsym;

use std::{
    ffi::{CStr, c_char, c_int},
    io,
    net::{SocketAddr, TcpStream},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
};

use async_io::Async;
use rustix::{io::Errno, system::uname};

pub(super) use self::command::command;
#[cfg(not(target_os = "macos"))]
use self::linux as kernel;
#[cfg(all(feature = "testing", target_os = "linux"))]
pub use self::linux::block_signals_for_a_test;
#[cfg(target_os = "macos")]
use self::macos as kernel;
pub use self::{
    command::{default_shell, is_program, login_shell},
    controls::controls,
    pipe::Pipe,
    serial::SerialPort,
    tree::Tree,
};

pub(super) const PATH_SEPARATOR: &str = ":";

/// What Salt sets to `C`, so that output reads the same on every machine.
pub(super) const LOCALE_VARIABLES: &str = "LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES \
    LC_PAPER LC_NAME LC_ADDRESS LC_TELEPHONE LC_MEASUREMENT LC_IDENTIFICATION LANGUAGE";

/// Opens a connection that no command inherits.
pub async fn connect(address: SocketAddr) -> io::Result<Async<TcpStream>> {
    Async::<TcpStream>::connect(address).await
}

/// Whether the system has no more sockets to give.
pub fn is_out_of_handles(error: &std::io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS))
}

/// The name that the machine was given. This never blocks.
pub fn host_name() -> String {
    c_text(uname().nodename())
}

/// The account that this process runs as, if it has a name.
pub fn user_name() -> Option<String> {
    Some(account::Account::current()?.name)
}

/// The exit code as Python reports it: death by a signal is that signal's number, negated.
pub fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| -signal)).unwrap_or(1)
}

/// Decodes a command's output. One byte becomes at most three. This never blocks.
pub fn decode_output(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Turns the C library's -1 into the error in `errno`. It is safe to call between `fork` and
/// `exec`.
fn check(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn c_text(text: &CStr) -> String {
    decode_output(text.to_bytes())
}

/// # Safety
/// `pointer` is null or points to a string that ends in a NUL.
unsafe fn pointer_text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    c_text(unsafe { CStr::from_ptr(pointer) })
}
