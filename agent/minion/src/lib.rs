//! The agent. Internal to Skosh: no stable API.

pub mod call;
pub mod cli;
pub mod daemon;
pub mod dial;
mod doctor;
mod files;
pub mod functions;
pub mod grains;
mod identity;
pub mod import;
mod packages;
pub mod platform;
mod relay;
mod requests;
mod schedule;
mod service;
mod services;
mod stamp;
mod states;
mod status;
#[cfg(test)]
mod testing;
mod update;
mod visit;
mod workers;
