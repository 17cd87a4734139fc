//! One daemon for each state folder. The system drops the lock however its holder ends, so a start
//! after a hard kill needs no cleaning up.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    thread,
    time::Duration,
};

/// How often, and how far apart, a start tries for the lock. [`is_held`] takes it for an instant,
/// and a daemon that was just killed may need a moment to go.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);

/// Held for as long as the daemon runs.
pub struct Lock(#[expect(dead_code, reason = "closing it is what unlocks")] File);

/// Takes the lock again if nobody has it: the folder could not be made before, or has been deleted
/// and made anew.
pub fn renew(held: &mut Option<Lock>, state_dir: &Path) {
    if !is_held(state_dir) {
        *held = lock(state_dir).ok().flatten();
    }
}

/// `Ok(None)` means that another process has the folder.
pub fn lock(state_dir: &Path) -> io::Result<Option<Lock>> {
    let file = open(state_dir)?;
    for _ in 0..TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => thread::sleep(PAUSE),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// Whether a daemon is running on this folder.
pub fn is_held(state_dir: &Path) -> bool {
    open(state_dir)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The folder itself, where that can be locked: it needs no room on the disk, and no file that
/// someone could delete.
fn open(state_dir: &Path) -> io::Result<File> {
    if cfg!(unix) {
        return File::open(state_dir);
    }
    let path = state_dir.join("lock");
    File::open(&path).or_else(|_| File::create(&path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_has_one_holder_at_a_time() {
        let dir = tempfile::tempdir().unwrap();
        let first = lock(dir.path()).unwrap();
        assert!(first.is_some() && is_held(dir.path()));
        assert!(lock(dir.path()).unwrap().is_none());
        drop(first);
        assert!(lock(dir.path()).unwrap().is_some());
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_is_made_anew_is_locked_anew() {
        let dir = tempfile::tempdir().unwrap();
        let mut held = lock(dir.path()).unwrap();
        std::fs::remove_dir(dir.path()).and_then(|()| std::fs::create_dir(dir.path())).unwrap();
        assert!(!is_held(dir.path()));
        renew(&mut held, dir.path());
        assert!(is_held(dir.path()));
    }
}
