//! Where the operator's socket is, and the watchdog's.

use std::{
    fs::File,
    io,
    os::{fd::AsRawFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use skosh_core::wire::Digest;
use socket2::SockAddr;

const NAME: &str = "master.sock";
/// The longest path that every Unix takes for a socket.
const MAX_LEN: usize = 103;

pub(crate) fn of(state_dir: &Path) -> PathBuf {
    state_dir.join(NAME)
}

/// Calls `act` with a path to the socket that is short enough to bind or connect to.
pub(crate) fn with<T>(state_dir: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = of(state_dir);
    if path.as_os_str().len() <= MAX_LEN || !cfg!(target_os = "linux") {
        return act(&path);
    }
    let folder = File::open(state_dir)?;
    act(Path::new(&format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd())))
}

/// The watchdog's socket is in Linux's abstract namespace, so that it can be reached while the
/// state folder hangs. Any user can connect to such a socket or take its name, so it carries no
/// request, and a command believes it only while the master itself is silent.
pub(crate) fn of_watchdog(state_dir: &Path) -> io::Result<SockAddr> {
    let path: PathBuf = std::path::absolute(state_dir)?.components().collect();
    let digest = Digest::of(&[path.as_os_str().as_bytes()]);
    SockAddr::unix(format!("\0skosh-master/{}", hex::encode(digest.0)))
}
