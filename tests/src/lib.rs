//! The kit that the suites in `tests/` share.

pub mod process;
pub mod salt;
