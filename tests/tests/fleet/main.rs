//! The real programs on loopback, used as an operator uses them.

mod backup;
mod beacons;
mod commands;
mod copy;
mod durability;
mod files;
mod flags;
mod keys;
#[cfg(target_os = "linux")]
mod machine;
mod masters;
mod mine;
mod pillar;
mod port;
mod queue;
mod reactor;
mod reconfigure;
mod record;
mod repair;
mod rotation;
mod runners;
mod schedules;
mod service;
mod settings;
mod signals;
mod states;
mod trial;
mod turns;
mod updates;
mod week;
