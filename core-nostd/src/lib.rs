//! Skosh's protocol and all its decisions. Internal to Skosh: no stable API.
//!
//! Some functions are kept out of line in firmware, where that saves flash or stack. Ids and keys
//! are aligned to words, since a Cortex-M0 would else take each apart into bytes to move it.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing)]

pub mod backoff;
pub mod cause;
mod codec;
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
