//! Why the master cannot start, or cannot reload its settings.

use std::{io, net::SocketAddr, path::PathBuf};

use skosh_data::text::quoted;
use skosh_host::{key_file, settings};

use crate::{bridge, store};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Settings(#[from] settings::Error),
    #[error("cannot handle signals: {0}")]
    Signals(io::Error),
    #[error("cannot start a thread: {0}")]
    Thread(io::Error),
    #[error(
        "the settings say `user: {}`; start skosh-master as that user, or remove the line",
        quoted(.0)
    )]
    WrongUser(String),
    #[error("another skosh-master is running on {}; stop it, or set another `state_dir`", .0.display())]
    AlreadyRunning(PathBuf),
    #[error(
        "cannot use {}: {}; run as its owner, or set `root_dir` to a folder of your own",
        .0.display(), .1
    )]
    StateDir(PathBuf, io::Error),
    #[error("cannot use the store {}: {}", .0.display(), .1)]
    Store(PathBuf, store::Error),
    #[error("{0}")]
    KeyUnreadable(key_file::Unreadable),
    #[error(
        "the master's key is damaged, both in {} and in {}; put back a copy, or delete both to make a new key",
        .0[0].display(), .0[1].display()
    )]
    KeyDamaged([PathBuf; 2]),
    #[error("cannot save a new key in {}: {}", .0.display(), .1)]
    KeyUnwritable(PathBuf, io::Error),
    #[error("the system's random generator fails: {0}")]
    NoEntropy(io::Error),
    #[error("{}", explain_listen(*.0, .1))]
    Listen(SocketAddr, io::Error),
    #[error("cannot make the socket {}: {}", .0.display(), .1)]
    Socket(PathBuf, io::Error),
    #[error(transparent)]
    Bridge(#[from] bridge::Error),
}

fn explain_listen(address: SocketAddr, error: &io::Error) -> String {
    let port = address.port();
    match error.kind() {
        io::ErrorKind::AddrInUse => format!(
            "port {port} is taken by another program; stop that one, or set `ret_port` here and `master_port` on the minions"
        ),
        io::ErrorKind::AddrNotAvailable => format!(
            "{} is not an address of this machine; correct or remove `interface`",
            address.ip()
        ),
        io::ErrorKind::PermissionDenied => {
            format!("this user may not listen on port {port}; set a `ret_port` above 1023")
        }
        _ => format!("cannot listen on {address}: {error}"),
    }
}
