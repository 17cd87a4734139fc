//! Why a command of `skosh-minion` failed.

use std::io;

use skosh_host::settings;

use crate::{daemon, identity};

#[cfg(unix)]
pub(super) const AS_ADMINISTRATOR: &str = "run this as root, with sudo for example";
#[cfg(windows)]
pub(super) const AS_ADMINISTRATOR: &str =
    "run this from a prompt opened with \"Run as administrator\"";

/// Its text goes to standard error, and names a remedy where there is one.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Settings(#[from] settings::Error),
    #[error(transparent)]
    Identity(#[from] identity::Error),
    #[error(transparent)]
    Daemon(#[from] daemon::Error),
    #[error(transparent)]
    Address(#[from] skosh_host::address::BadAddress),
    #[error(transparent)]
    Os(#[from] skosh_os::Error),
    /// A step of installing or controlling the service. `action` follows the word "cannot".
    #[error("cannot {action}: {error}{}", remedy(error))]
    Service { action: String, error: io::Error },
    /// The command cannot be carried out as things are.
    #[error("{0}")]
    Refused(String),
}

fn remedy(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied => format!("; {AS_ADMINISTRATOR}"),
        io::ErrorKind::ReadOnlyFilesystem => "; mount it writable".into(),
        _ => String::new(),
    }
}

impl From<String> for Error {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

impl From<&str> for Error {
    fn from(why: &str) -> Self {
        Self::Refused(why.into())
    }
}
