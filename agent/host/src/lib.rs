//! What both daemons need from an operating system. Internal to Skosh: no stable API.

pub mod call;
pub mod value;
