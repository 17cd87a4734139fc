//! The real programs on loopback, used as an operator uses them.

mod backup;
mod commands;
mod durability;
mod files;
mod keys;
#[cfg(target_os = "linux")]
mod machine;
mod masters;
mod pillar;
mod port;
mod reconfigure;
mod rotation;
mod schedules;
mod service;
mod settings;
mod signals;
mod states;
mod turns;
mod updates;
