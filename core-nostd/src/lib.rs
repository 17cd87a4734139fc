//! Skosh's protocol and all its decisions, with no I/O, no allocator and no `std`. It is internal to
//! Skosh, and has no stable API.
//!
//! A *driver* (the agent, the master, firmware or the simulator) owns the sockets, the storage and
//! the clock. It passes input to `handle_*` methods, takes output from `poll_*` methods, and sleeps
//! until the deadline that the core gives it. Each layer imports only those below it:
//!
//! | Layer | Modules |
//! |---|---|
//! | The two ends of a connection | [`minion`], with the settings [`trial`](minion::trial); [`master`]; the [`stream`]s between them |
//! | What a minion stores | [`ledger`], its jobs and undelivered results; [`log`] |
//! | Formats | [`serial`], a stream over a UART; [`wire`], the encrypted protocol; [`ring`], records that survive a power cut; [`value`], MessagePack |
//! | Shared types | [`pins`], [`backoff`], [`board`], [`job`], [`key`], [`id`], [`cause`], [`time`], [`crc`] |
//!
//! Start reading at [`minion`], which gives a driver's main loop.
//!
//! Firmware, the agent and the tests all compile the same code. The functions with large stack
//! frames are marked `inline(never)`, so that their frames do not add up on a microcontroller. Ids
//! and keys are aligned to words, because a Cortex-M0 would otherwise copy them byte by byte.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]
#![deny(clippy::indexing_slicing)]

pub mod backoff;
pub mod board;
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
pub mod stream;
#[cfg(test)]
mod testing;
pub mod time;
pub mod value;
pub mod wire;

/// The version of Skosh, for firmware, which is built in a workspace of its own.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
