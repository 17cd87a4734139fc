//! The master and the operator's commands. Internal to Skosh: no stable API.
//!
//! [`hub`] decides, [`store`] remembers, and [`daemon`] joins them to sockets. The commands in
//! [`cli`] reach the daemon through [`control`], and [`bridge`] joins it to Salt.

pub mod backup;
pub mod bridge;
pub mod cli;
pub mod control;
pub mod daemon;
pub mod hub;
mod services;
mod socket_path;
pub mod store;
pub mod target;
