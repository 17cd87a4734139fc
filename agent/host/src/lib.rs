//! What both daemons need from an operating system. Internal to Skosh: no stable API.

pub mod address;
pub mod clock;
pub mod durable;
pub mod entropy;
pub mod instance;
pub mod key_file;
pub mod logger;
pub mod ring_file;
pub mod settings;
pub mod terminal;
