//! Why a command fails. It is printed after the program's name.

use std::{io, path::PathBuf};

use skosh_host::settings;

use super::client::PATIENCE;
use crate::{
    backup,
    control::{FrameError, MAX_REQUEST},
    daemon,
    hub::MAX_OPEN_RUNS,
};

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Settings(#[from] settings::Error),
    #[error(transparent)]
    Daemon(#[from] daemon::Error),
    #[error(transparent)]
    Backup(#[from] backup::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    View(#[from] skosh_data::output::BadView),
    #[error("cannot read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, io::Error),
    #[error("cannot write {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),

    #[error(
        "skosh-master is not running: nothing answers at {}. Start it, or name its settings with -c DIR",
        .0.display()
    )]
    NotRunning(PathBuf),
    #[error(
        "skosh-master is running, but nothing answers at {}: it is still starting, or that was deleted. See `skosh-master log`",
        .0.display()
    )]
    NoSocket(PathBuf),
    /// It holds the watchdog's words, as the next one does.
    #[error("{0}. Nothing was done. The master goes on by itself when that answers")]
    Hangs(String),
    #[error("{0}. The request may still be carried out when that answers")]
    GaveUp(String),
    #[error(
        "the job was not queued for {0}: a minion can have {MAX_OPEN_RUNS} unfinished jobs. Send it again when some have run or lapsed"
    )]
    Busy(String),
    #[error("only the master's own user may open {}; run this as that user, with sudo", .0.display())]
    NotPermitted(PathBuf),
    #[error("cannot reach skosh-master at {}: {}", .0.display(), .1)]
    Unreachable(PathBuf, io::Error),
    #[error("lost the connection to skosh-master ({0}); see `skosh-master log`")]
    Lost(io::Error),
    #[error("skosh-master has not answered in {} seconds; see `skosh-master log`", PATIENCE.as_secs())]
    NoAnswer,
    #[error("the target and arguments take {0} bytes, and the limit is {MAX_REQUEST}")]
    RequestTooLong(usize),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error("skosh-master gave an answer that does not fit the request")]
    UnexpectedReply,
    /// The master's own words for why it refused the request.
    #[error("{0}")]
    Refused(String),

    #[error("cannot handle Ctrl-C: {0}")]
    Signal(io::Error),
    #[error("nobody answered, so nothing was changed; add -y to go ahead without asking")]
    Unconfirmed,
    /// A mistake in what was typed, as a finished sentence.
    #[error("{0}")]
    Usage(String),
}
