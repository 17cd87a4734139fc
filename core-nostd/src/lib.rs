//! Skosh's protocol and all its decisions. Internal to Skosh: no stable API.
//!
//! Firmware, the agent and the tests all compile the same code. The functions with large stack
//! frames are marked `inline(never)`, so that their frames do not add up on a microcontroller. Ids
//! and keys are aligned to words, because a Cortex-M0 would otherwise copy them byte by byte.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing)]

pub mod backoff;
pub mod cause;
pub mod crc;
pub mod id;
pub mod job;
pub mod key;
pub mod ledger;
pub mod log;
pub mod master;
pub mod minion;
pub mod pins;
pub mod ring;
pub mod serial;
#[cfg(test)]
mod testing;
pub mod time;
pub mod value;
pub mod wire;

/// The version of Skosh, for firmware, which is built in a workspace of its own.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
