//! What both daemons need from an operating system. Internal to Skosh: no stable API.

pub mod call;
pub mod clock;
pub mod durable;
pub mod logger;
pub mod ring_file;
pub mod value;
