//! Everything that differs between operating systems, and the only unsafe code in Skosh.
//!
//! `unix` and `windows` offer the same names. Unless a function is `async` or says otherwise it may
//! block, and belongs on a worker thread.
#![allow(unsafe_code)]

mod launch;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use unix as os;
#[cfg(windows)]
use windows as os;

pub(crate) use launch::{Launch, Line, Output, Signal, Started};
pub(crate) use os::process::{Watchdog, become_command, end_with_us, set_mode, take_input};
pub(crate) use os::{
    Pipe, SerialPort, Tree, decode_output, exit_code, facts, is_out_of_handles, orders,
};
pub(crate) use os::{files, machine};
pub use os::{host_name, user_name};
#[cfg(all(test, target_os = "linux"))]
pub(crate) use unix::block_signals_for_a_test;
#[cfg(unix)]
pub(crate) use unix::process::is_root;
#[cfg(windows)]
pub(crate) use windows::{NativeView, own_service, registry, rights, services, shortcut};

/// What a signal, or a service manager, can ask of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Reload,
    Stop,
}

pub(crate) type Orders = smol::stream::Boxed<Order>;

/// A network interface. Each address has the length of its prefix.
pub(crate) struct Interface {
    pub name: String,
    pub is_up: bool,
    pub hardware: Vec<u8>,
    pub addresses: Vec<(std::net::IpAddr, u32)>,
}

/// For a table's row: elsewhere there is no body, and the row is only for the manual.
macro_rules! windows_only {
    ($body:expr) => {
        cfg_select! { windows => Some($body), _ => None }
    };
}

/// As [`windows_only`].
macro_rules! unix_only {
    ($body:expr) => {
        cfg_select! { unix => Some($body), _ => None }
    };
}

pub(crate) use {unix_only, windows_only};

/// One item of the `osrelease_info` grain: a number where it is one.
fn release_part(part: &str) -> skosh_host::value::Value {
    part.parse::<u32>().map_or_else(|_| part.into(), Into::into)
}

/// Takes a variable out of the environment. Only for the start of `main`, before any other thread.
pub(crate) fn take_variable(name: &str) -> Option<std::ffi::OsString> {
    // SAFETY: no other thread exists to read the environment meanwhile.
    std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) })
}
