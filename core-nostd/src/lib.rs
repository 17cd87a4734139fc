//! Skosh's protocol and all its decisions. Internal to Skosh: no stable API.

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
pub mod ring;
pub mod serial;
#[cfg(test)]
mod testing;
pub mod time;
pub mod value;
pub mod wire;
