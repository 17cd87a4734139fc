//! The master's own key, and its rotation.
//!
//! ```text
//! one key --begin--> old and next: each minion is told of the next --retire--> one key
//! ```
//!
//! The key file is the whole state, so copying it carries a rotation to another master.

use std::{io, path::PathBuf, rc::Rc};

use skosh_core::{
    job::StoreId,
    key::{Fingerprint, SecretKey},
    master::Connection,
    pins::{Hints, Succession},
    time::Instant,
};
use skosh_host::key_file::{Identity, Unreadable};

use super::Keys;
use crate::{
    control::{KeyState, Rotation, RotationStep},
    hub::Error,
};

/// The driver's access to the key file, and to entropy for a new key.
pub trait KeyStorage {
    /// Reads the keys again, since another master may have changed them.
    fn load(&self) -> Result<Identity, KeyStorageError>;
    /// Returns only once the keys would survive a power cut.
    fn save(&self, identity: &Identity) -> Result<(), KeyStorageError>;
    fn generate(&self) -> Result<SecretKey, KeyStorageError>;
}

#[derive(Debug, thiserror::Error)]
pub enum KeyStorageError {
    #[error("{0}")]
    Unreadable(Unreadable),
    #[error("the key in {} is gone or damaged", .0.display())]
    Gone(PathBuf),
    #[error("cannot write {} and its copy: {}", .0.display(), .1)]
    Unwritable(PathBuf, io::Error),
    #[error("the system's random generator fails: {0}")]
    NoEntropy(io::Error),
}

pub(in crate::hub) struct Keyring {
    key: SecretKey,
    fingerprint: Fingerprint,
    next: Option<(SecretKey, Fingerprint)>,
    retired: Option<Fingerprint>,
    storage: Option<Rc<dyn KeyStorage>>,
}

impl Keyring {
    pub(in crate::hub) fn new(key: SecretKey) -> Self {
        let fingerprint = key.public().fingerprint();
        Self { key, fingerprint, next: None, retired: None, storage: None }
    }

    pub(in crate::hub) fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    /// Begins a handshake in which the minion may ask for the present key or the next.
    pub(in crate::hub) fn accept(
        &self,
        ephemeral: SecretKey,
        store: StoreId,
        now: Instant,
    ) -> Connection {
        Connection::with_next_key(&self.key, self.next.as_ref(), ephemeral, store, now)
    }

    pub(in crate::hub) fn set_storage(&mut self, storage: Rc<dyn KeyStorage>) {
        self.storage = Some(storage);
    }

    fn storage(&self) -> Result<&dyn KeyStorage, Error> {
        self.storage.as_deref().ok_or(Error::NoKeyFile)
    }

    pub(in crate::hub) fn load(&self) -> Result<Identity, Error> {
        Ok(self.storage()?.load()?)
    }

    pub(in crate::hub) fn set(&mut self, Identity { key, next, retired, .. }: Identity) {
        let (before, own) = ((self.fingerprint, self.successions()), key.public().fingerprint());
        self.next = next.map(|next| (next.clone(), next.public().fingerprint()));
        (self.key, self.fingerprint, self.retired) = (key, own, retired);
        if before != (own, self.successions()) {
            match &self.next {
                Some((_, next)) => log::info!("the master's key is {own}, and its next is {next}"),
                None => log::info!("the master's only key is {own}"),
            }
        }
    }

    pub(in crate::hub) fn is_rotating(&self) -> bool {
        self.next.is_some()
    }

    /// Applies `step` to the keys that were just loaded, and saves them. No minion may hear of a
    /// key before that, since a power cut could lose it.
    pub(in crate::hub) fn advance(
        &self,
        mut identity: Identity,
        step: RotationStep,
        was_rotating: bool,
        keys: &Keys,
    ) -> Result<Identity, Error> {
        match (step, identity.next.take()) {
            (RotationStep::Retire { force }, Some(next)) => {
                if let (count @ 1.., false) = (self.stale(keys).len(), force) {
                    return Err(Error::StaleMinions(count));
                }
                (identity.key, identity.retired) = (next, Some(self.fingerprint));
            }
            // Another master that shares the file has retired the old key already.
            (RotationStep::Retire { .. }, None) if was_rotating => {}
            (RotationStep::Retire { .. }, None) => return Err(Error::NotRotating),
            (_, Some(next)) => identity.next = Some(next),
            (_, None) => identity.next = Some(self.make_key()?),
        }
        self.storage()?.save(&identity)?;
        Ok(identity)
    }

    /// Minions name keys by short hints, so the new key's hint must differ from the earlier keys'.
    fn make_key(&self) -> Result<SecretKey, Error> {
        let taken = Hints::of(&[self.fingerprint, self.retired.unwrap_or(self.fingerprint)]);
        loop {
            let key = self.storage()?.generate()?;
            if !taken.include(&key.public().fingerprint()) {
                return Ok(key);
            }
        }
    }

    pub(in crate::hub) fn report(&self, keys: &Keys) -> Rotation {
        let next = self.next.as_ref().map(|(_, next)| next.0);
        Rotation { key: self.fingerprint.0, next, stale: self.stale(keys) }
    }

    /// The ids that are not known to trust the newest key: accepted, pending, or still expected.
    fn stale(&self, keys: &Keys) -> Vec<String> {
        let Some(latest) = self.successions().into_iter().flatten().last() else {
            return Vec::new();
        };
        let known = keys.iter().filter(|(_, key)| {
            matches!(key.record.state, KeyState::Accepted | KeyState::Pending)
                && !key.record.pins.include(&latest.new)
        });
        let awaited = keys.awaited().filter(|_| self.is_rotating()).map(|(id, _)| id);
        known.map(|(name, _)| &name.id).chain(awaited).map(|id| id.to_string()).collect()
    }

    /// The changes of key that a minion with these pins has not heard of, in order.
    pub(in crate::hub) fn news_for(&self, pins: Hints) -> impl Iterator<Item = Succession> {
        self.successions().into_iter().flatten().filter(move |news| {
            if news.retired { pins.include(&news.old) } else { !pins.include(&news.new) }
        })
    }

    fn successions(&self) -> [Option<Succession>; 2] {
        let own = self.fingerprint;
        [
            self.retired.map(|old| Succession { old, new: own, retired: true }),
            self.next.as_ref().map(|&(_, new)| Succession { old: own, new, retired: false }),
        ]
    }
}
