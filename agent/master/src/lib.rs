//! The master and the operator's commands. Internal to Skosh: no stable API.

pub mod target;
