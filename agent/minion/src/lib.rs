//! The Skosh minion. Internal to Skosh: no stable API.
//!
//! One thread runs the protocol core and every connection. Whatever may block runs on a small pool
//! of threads, one pool for each kind of work, so a hung disk or resolver holds up nothing else.
//!
//! The layers, from the top. Each imports only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The command line, installing the service, and the launcher that picks the build to run |
//! | [`daemon`] | The running agent: connections, reloads, its own files and the schedule's clock |
//! | [`modules`] | A folder for each of Salt's modules, with its functions and its states |
//! | `apply` | Runs a plan of states: order, requisites, guards and retries |
//! | `update` | The two update slots, and the record that one run leaves for the next |
//! | `identity` | The id, the key files and the pins |
//! | `schedule` | Which entries are due. It reads no clock |
//! | `spool` | Events, and reports of local runs, that wait for a master |
//! | [`system`] | The machine's files, processes, packages, services and grains |
//! | [`job`] | What a function is given: its arguments, the settings and a way to ask its master |
//! | `build_info` | This build's version and target |

#![cfg_attr(
    not(feature = "default"),
    allow(dead_code, unused_imports, reason = "the modules that are left out share these helpers")
)]

#[cfg(feature = "state")]
mod apply;
mod build_info;
pub mod cli;
pub mod daemon;
mod identity;
pub mod job;
pub mod modules;
mod schedule;
mod spool;
pub mod system;
#[cfg(test)]
mod testing;
mod update;
