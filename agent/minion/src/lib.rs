//! The agent. Internal to Skosh: no stable API.

pub mod import;
