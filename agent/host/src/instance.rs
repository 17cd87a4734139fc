//! One daemon for each state folder. The system drops the lock however its holder ends, so a start
//! after a hard kill needs no cleaning up.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    thread,
    time::Duration,
};

/// How many times a start tries for the lock, and how far apart. [`is_held`] takes the lock for an
/// instant, and a daemon that was just killed may need a moment to exit.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(20);

/// A daemon holds this for as long as it runs.
pub struct Lock(#[expect(dead_code, reason = "closing it is what unlocks")] File);

/// Takes the lock again if nobody has it. That happens when the folder could not be created
/// earlier, or was deleted and created again.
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

/// Opens the file to lock. On Unix that is the folder itself, which needs no free space and leaves
/// no lock file that someone could delete.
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
