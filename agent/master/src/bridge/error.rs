//! What can go wrong on this side of the bridge, or at a Salt master.

use std::{io, path::PathBuf};

use skosh_data::{text::quoted, units::BadAmount};

use crate::{hub, store};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    /// It holds the Salt master's address.
    #[error("Salt master {0}: {1}")]
    Salt(String, skosh_salt::Error),
    #[error("no Salt master has accepted {0}; see `skosh-run manage.why {0}`")]
    NotAccepted(String),
    #[error("the metadata has `queue: {}`: {}", quoted(.0), .1)]
    BadQueueTime(String, BadAmount),
    #[error("`module_executors` is not supported, and the job names {}", quoted(.0))]
    Executor(String),
    #[error(transparent)]
    Hub(#[from] hub::Error),
    #[error("cannot read the bridge's part of the store: {0}")]
    Store(#[from] store::Error),
    #[error(
        "the bridge's secret in {} is damaged; copy it again, or delete it to go back to the one in the store",
        .0.display()
    )]
    SecretDamaged(PathBuf),
    #[error("cannot make the bridge's secret in {}: {}", .0.display(), .1)]
    SecretUnwritable(PathBuf, io::Error),
    #[error("cannot read the bridge's secret in {}: {}", .0.display(), .1)]
    SecretUnreadable(PathBuf, io::Error),
}
