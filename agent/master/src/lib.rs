//! The master and the operator's commands. This crate is internal to Skosh, and has no stable API.
//!
//! The layers, from the top. Each imports only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | [`cli`] | The six programs: they parse flags, talk to the master's socket, and print |
//! | `backup` | Writes and restores the whole master as one file, and replaces a damaged store |
//! | `daemon` | The master as a process: start, signals, minions' sockets, and the flush loop |
//! | `front` | The ways in for operators. The Unix socket is the only one |
//! | `reactor` | Acts on events, as the files in the `reactor` setting say |
//! | `runners` | The functions of `skosh-run`, which return values and never print |
//! | `services` | What minions ask for: plans, pillar, files, downloads and updates |
//! | `worker` | The processes that render templates, under limits |
//! | `bridge` | Signs in to Salt masters on each device's behalf |
//! | `driver` | Shares the hub among the tasks above, and gives it the clock and its bytes |
//! | [`hub`] | Every decision about keys, connections and jobs, with no I/O of its own |
//! | [`store`] | The SQLite database |
//! | [`target`] | Salt's ways to select minions |
//! | [`control`] | The messages between the commands and the master |
//! | `waiting` | Notes which file the master waits for, so that a hang can be named |
//!
//! The daemon runs all of these on one thread. Work that blocks goes to other threads, and
//! templates to other processes. The store is the exception, and a watchdog says when its disk hangs.

mod backup;
mod bridge;
pub mod cli;
pub mod control;
mod daemon;
mod driver;
mod front;
pub mod hub;
mod reactor;
mod runners;
mod services;
mod socket_path;
pub mod store;
pub mod target;
mod waiting;
mod worker;
