//! The agent. Internal to Skosh: no stable API.

mod apply;
mod build_info;
pub mod cli;
pub mod daemon;
mod identity;
pub mod job;
pub mod modules;
mod schedule;
pub mod system;
#[cfg(test)]
mod testing;
mod update;
