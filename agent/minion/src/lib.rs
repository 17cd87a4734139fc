//! The agent. Internal to Skosh: no stable API.

pub mod call;
pub mod functions;
pub mod grains;
pub mod import;
pub mod platform;
#[cfg(test)]
mod testing;
mod workers;
