//! Why the agent, or a relay, does not start.

use std::{io, path::PathBuf};

use crate::identity;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] skosh_host::settings::Error),
    #[error(transparent)]
    Identity(#[from] identity::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    /// The key may be sound, so going on with a new one would lose it.
    #[error(transparent)]
    KeyUnreadable(#[from] skosh_host::key_file::Unreadable),
    #[error("another skosh-minion is running on {}; stop it, or set another `state_dir`", .0.display())]
    AlreadyRunning(PathBuf),
    #[error("another skosh-minion is running on {}", .0.display())]
    RelayBesideAgent(PathBuf),
    #[error("there is nothing to relay; set `relay_ports`")]
    NothingToRelay,
    #[error("cannot handle signals: {0}")]
    Signals(io::Error),
}
