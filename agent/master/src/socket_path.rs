//! Where the operator's socket is.

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    path::{Path, PathBuf},
};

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
