//! Everything that differs between operating systems, and the only unsafe code in Skosh.
//!
//! `unix` and `windows` offer the same names. Unless a function is `async` or says otherwise it may
//! block, and belongs on a worker thread.
#![allow(unsafe_code)]

mod launch;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use os::{
    Pipe, SerialPort, Tree, controls, decode_output, exit_code, facts, files, host_name,
    is_out_of_handles, machine,
    process::{Watchdog, become_command, end_with_us, set_mode, take_input},
    user_name,
};
#[cfg(windows)]
pub use {
    self::windows::NativeView, self::windows::own_service, self::windows::registry,
    self::windows::rights, self::windows::services, self::windows::shortcut,
};

pub use self::launch::{Launch, Line, Output, Signal, Started};
#[cfg(unix)]
use self::unix as os;
#[cfg(all(feature = "testing", target_os = "linux"))]
pub use self::unix::block_signals_for_a_test;
#[cfg(unix)]
pub use self::unix::process::is_root;
#[cfg(windows)]
use self::windows as os;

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

/// For a table's row: elsewhere there is no body, and the row is only for the manual.
#[macro_export]
macro_rules! windows_only {
    ($body:expr) => {
        cfg_select! { windows => Some($body), _ => None }
    };
}

/// As [`windows_only`].
#[macro_export]
macro_rules! unix_only {
    ($body:expr) => {
        cfg_select! { unix => Some($body), _ => None }
    };
}

/// One item of the `osrelease_info` grain: a number where it is one.
fn release_part(part: &str) -> skosh_data::value::Value {
    part.parse::<u32>().map_or_else(|_| part.into(), Into::into)
}

/// Takes a variable out of the environment. Only for the start of `main`, before any other thread.
pub fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    // SAFETY: no other thread exists to read the environment meanwhile.
    std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) })
}
