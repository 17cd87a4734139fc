//! The whole master in one file: its keys, and its store, which holds the bridge's secret too.
//! Format version 1:
//!
//! ```text
//! "skosh-backup 1\n" | the key (32) | the next key (32) | the retired key's fingerprint (32) |
//! | the store, an SQLite file | SHA-256 of all that (32)
//! ```
//!
//! Zeros stand for no next key, and for no retired one.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};
use skosh_core::key::{Fingerprint, KEY_LEN, SecretKey};
use skosh_host::{durable, key_file::Identity, settings::MasterSettings};

use crate::{
    daemon::{self, state},
    store::{self, Damage, Store, free_ending, with_ending},
};

const HEADING: &[u8] = b"skosh-backup 1\n";
const HASH_LEN: usize = 32;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    State(#[from] daemon::Error),
    #[error("there is no master's key in {}, so nothing to back up", .0.display())]
    NoKey(PathBuf),
    #[error("{} exists and is not a backup; choose another name", .0.display())]
    NotABackup(PathBuf),
    #[error("cannot back up to {}: {}", .0.display(), .1)]
    Unwritable(PathBuf, Cause),
    #[error("{} exists; add --force to put the backup in its place", .0.display())]
    WouldReplace(PathBuf),
    #[error("cannot restore from {}: {}. Nothing was changed", .0.display(), .1)]
    Unusable(PathBuf, Cause),
    #[error("cannot put the backup in place: {0}. Run this again with --force")]
    HalfRestored(io::Error),
    #[error("{} is sound; add --force to set it aside, with every minion's key in it", .0.display())]
    Sound(PathBuf),
}

/// An error from the file system or from SQLite.
type Cause = Box<dyn std::error::Error>;

/// A file that is removed unless it is moved away first.
struct Draft(PathBuf);

impl Draft {
    fn create(path: PathBuf) -> io::Result<(Self, File)> {
        let _ = fs::remove_file(&path);
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        Ok((Self(path), file))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

/// Copies to `to`, and returns the hash of `before` and all that was copied.
fn copy_hashed(before: &[u8], from: &mut dyn Read, to: &mut File) -> io::Result<[u8; HASH_LEN]> {
    let (mut hash, mut buffer) = (Sha256::new_with_prefix(before), vec![0; 64 << 10]);
    while let len @ 1.. = from.read(&mut buffer)? {
        hash.update(&buffer[..len]);
        to.write_all(&buffer[..len])?;
    }
    Ok(hash.finalize().into())
}

/// Writes a backup. The master may be running: the copy is of one moment, and holds up no write.
pub(crate) fn take(settings: &MasterSettings, path: &Path) -> Result<(), Error> {
    let identity =
        state::key_files(settings).load().map_err(daemon::Error::KeyUnreadable)?.identity;
    let identity = identity.ok_or_else(|| Error::NoKey(settings.master_key_file.clone()))?;
    let mut heading = [0; HEADING.len()];
    if File::open(path)
        .is_ok_and(|mut file| file.read_exact(&mut heading).is_err() || heading != HEADING)
    {
        return Err(Error::NotABackup(path.into()));
    }
    let unwritable = |error| Error::Unwritable(path.into(), error);
    let (snapshot, mut source) =
        Draft::create(with_ending(path, ".store")).map_err(|error| unwritable(error.into()))?;
    // A backup of a damaged store would take the place of the one that can mend it.
    Store::copy(&state::store_path(settings), &snapshot.0).map_err(|error| match error {
        store::Error::Damaged(_) => state::store_fault(settings, error).into(),
        store::Error::Full => unwritable(io::Error::from(io::ErrorKind::StorageFull).into()),
        error => unwritable(error.into()),
    })?;
    let mut write = || -> Result<(), Cause> {
        let next = identity.next.as_ref().map_or([0; KEY_LEN], |next| *next.as_bytes());
        let retired = identity.retired.map_or([0; KEY_LEN], |retired| retired.0);
        let head = [HEADING, identity.key.as_bytes(), &next, &retired].concat();
        Ok(durable::replace(path, &mut |draft| {
            let mut file = File::options().write(true).create_new(true).mode(0o600).open(draft)?;
            file.write_all(&head)?;
            let hash = copy_hashed(&head, &mut source, &mut file)?;
            file.write_all(&hash).and_then(|()| file.sync_all())
        })?)
    };
    write().map_err(unwritable)
}

/// Nothing is replaced until the whole backup has been checked. Replacing files takes `force`, and
/// they are kept with the ending `.replaced`.
pub(crate) fn restore(settings: &MasterSettings, path: &Path, force: bool) -> Result<(), Error> {
    let _lock = state::lock(settings)?;
    let (store_path, key_files) = (state::store_path(settings), state::key_files(settings));
    let others = key_files.0.iter().chain([&settings.salt.secret_file]).cloned();
    let all: Vec<_> = Store::paths(&store_path).into_iter().chain(others).collect();
    if let (Some(first), false) = (all.iter().find(|path| path.exists()), force) {
        return Err(Error::WouldReplace(first.clone()));
    }

    let refused = |why: Cause| Error::Unusable(path.into(), why);
    let (draft, mut file) = Draft::create(with_ending(&store_path, ".restored"))
        .map_err(|error| refused(error.into()))?;
    let identity = unpack(path, &mut file).map_err(|error| refused(error.into()))?;
    declare_restored(&draft.0).map_err(|error| match error {
        store::Error::Damaged(damage) => refused(format!("as for its store, {damage}").into()),
        error => refused(error.into()),
    })?;

    let swap = || {
        set_aside(&all)?;
        key_files.save(&identity)?;
        durable::replace(&store_path, &mut |new| fs::rename(&draft.0, new))
    };
    swap().map_err(Error::HalfRestored)
}

fn declare_restored(path: &Path) -> store::Result<()> {
    let mut store = Store::open_unmarked(path)?;
    store.declare_restored();
    store.commit()?;
    store.close()
}

/// Gives the files an ending that none has had. A log keeps its own, so that it stays with its store.
fn set_aside(paths: &[PathBuf]) -> io::Result<()> {
    let ending = free_ending(paths);
    paths.iter().filter(|path| path.exists()).try_for_each(|path| {
        match path.to_string_lossy().strip_suffix("-wal") {
            Some(store) => fs::rename(path, format!("{store}{ending}-wal")),
            None => fs::rename(path, with_ending(path, &ending)),
        }
    })
}

/// Sets the store aside, and makes an empty one. The master's key stays. A store that the master
/// would start on takes `force`.
pub(crate) fn new_store(settings: &MasterSettings, force: bool) -> Result<(), Error> {
    let (_lock, path) = (state::lock(settings)?, state::store_path(settings));
    match Store::open(&path) {
        Ok(_) if !force => return Err(Error::Sound(path)),
        Ok(_) | Err(store::Error::Damaged(_)) => {}
        Err(_) if force => {}
        Err(error) => return Err(state::store_fault(settings, error).into()),
    }
    set_aside(&Store::paths(&path)).map_err(|error| state::store_fault(settings, error.into()))?;
    Ok(state::create_store(settings)?)
}

/// Has the master go on with a store that is whole, but is not the one that it last wrote. As with
/// a backup, the jobs that are unfinished in it may have run.
pub(crate) fn accept_store(settings: &MasterSettings) -> Result<(), Error> {
    let (_lock, path) = (state::lock(settings)?, state::store_path(settings));
    let accept = || match Store::open(&path) {
        Err(store::Error::Damaged(Damage::Behind(_) | Damage::OtherStore)) => {
            let [.., mark] = Store::paths(&path);
            declare_restored(&path).and_then(|()| Ok(fs::remove_file(mark)?))
        }
        opened => opened.map(drop),
    };
    Ok(accept().map_err(|error| state::store_fault(settings, error))?)
}

/// Writes the backup's store to `store`, and returns its keys.
fn unpack(path: &Path, store: &mut File) -> io::Result<Identity> {
    let mut file = File::open(path)?;
    let (mut heading, mut keys, mut hash) = ([0; HEADING.len()], [[0; KEY_LEN]; 3], [0; HASH_LEN]);
    if file.read_exact(&mut heading).is_err() || heading != HEADING {
        return Err(io::Error::other(
            "it is not a backup that this version of skosh-master can read",
        ));
    }
    // If the keys are cut short, reading the hash fails below.
    let _ = file.read_exact(keys.as_flattened_mut());
    let head = [HEADING, keys.as_flattened()].concat();
    let store_len = file.metadata()?.len().saturating_sub((head.len() + HASH_LEN) as u64);
    let found = copy_hashed(&head, &mut (&mut file).take(store_len), store)?;
    if file.read_exact(&mut hash).is_err() || found != hash {
        return Err(io::Error::other("it is cut short or damaged"));
    }
    store.sync_all()?;
    let [key, next, retired] = keys;
    let given = |bytes| Some(bytes).filter(|&bytes| bytes != [0; KEY_LEN]);
    Ok(Identity {
        next: given(next).map(SecretKey::from_bytes),
        retired: given(retired).map(Fingerprint),
        ..Identity::new(SecretKey::from_bytes(key))
    })
}
