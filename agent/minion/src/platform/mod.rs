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
pub(crate) use os::{Pipe, Tree, decode_output, exit_code, facts, is_out_of_handles, orders};
pub use os::{host_name, user_name};
#[cfg(all(test, target_os = "linux"))]
pub(crate) use unix::block_signals_for_a_test;
#[cfg(windows)]
pub(crate) use windows::registry;

/// What a signal, or a service manager, can ask of the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Reload,
    Stop,
}

pub(crate) type Orders = smol::stream::Boxed<Order>;

/// One item of the `osrelease_info` grain: a number where it is one.
fn release_part(part: &str) -> skosh_host::value::Value {
    part.parse::<u32>().map_or_else(|_| part.into(), Into::into)
}
