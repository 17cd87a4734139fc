//! The kit that the suites in `tests/` share.

pub mod board;
pub mod bridge;
pub mod faults;
pub mod fleet;
#[cfg(feature = "fuzz")]
pub mod fuzz;
pub mod guest;
pub mod mount;
pub mod process;
pub mod relay;
pub mod release;
pub mod remote;
pub mod runbook;
pub mod salt;
pub mod site;
pub mod sources;
pub mod terminal;
pub mod transfer;
pub mod web;
