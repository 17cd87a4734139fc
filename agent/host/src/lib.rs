//! What both daemons need from an operating system. This crate has no stable API.
//!
//! From the bottom up:
//!
//! - [`clock`] and [`entropy`] supply the time and the randomness that the core takes as input.
//! - [`disk`] bounds the wait for a disk that may never answer.
//! - [`durable`] replaces small files atomically. [`key_file`] keeps a daemon's key with it, and
//!   [`instance`] keeps a second daemon out of the state folder.
//! - [`address`] parses and resolves a master's address. [`proxy`] asks an HTTP proxy for a tunnel.
//! - [`relay`] joins a TCP connection to a stream.
//! - [`ring_file`] makes a file act like flash for the core's ring. [`logger`] keeps the log in one.
//! - [`terminal`] decides whether output is coloured.
//! - [`settings`] reads and checks both daemons' settings files.

pub mod address;
pub mod clock;
pub mod disk;
pub mod durable;
pub mod entropy;
pub mod instance;
pub mod key_file;
pub mod logger;
pub mod proxy;
pub mod relay;
pub mod ring_file;
pub mod settings;
pub mod terminal;
