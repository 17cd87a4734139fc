//! The master's state folder: its lock, its key and its store.

use std::path::PathBuf;

use nix::unistd::{Uid, User};
use skosh_core::{job::StoreId, key::SecretKey};
use skosh_host::{
    durable, entropy, instance,
    key_file::{Identity, KeyFiles},
    settings::MasterSettings,
};

use super::Error;
use crate::{
    hub::{KeyStorage, KeyStorageError},
    store::{self, Store},
    waiting::Waiting,
};

const STORE: &str = "store.db";
const KEY_COPY: &str = "master.key.copy";

pub(crate) fn store_path(settings: &MasterSettings) -> PathBuf {
    settings.state_dir.join(STORE)
}

pub(crate) fn key_files(settings: &MasterSettings) -> KeyFiles {
    KeyFiles([settings.master_key_file.clone(), settings.state_dir.join(KEY_COPY)])
}

/// The `user` setting is honoured by refusing to run as anyone else.
pub(super) fn check_user(settings: &MasterSettings) -> Result<(), Error> {
    let Some(wanted) = &settings.user else { return Ok(()) };
    if User::from_name(wanted).ok().flatten().is_some_and(|user| user.uid == Uid::effective()) {
        return Ok(());
    }
    Err(Error::WrongUser(wanted.clone()))
}

pub(crate) fn lock(settings: &MasterSettings) -> Result<instance::Lock, Error> {
    let dir = &settings.state_dir;
    let _waiting = Waiting::on(&**dir);
    match durable::make_private_dir(dir).and_then(|()| instance::lock(dir)) {
        Ok(Some(lock)) => Ok(lock),
        Ok(None) => Err(Error::AlreadyRunning(dir.clone())),
        Err(error) => Err(Error::StateDir(dir.clone(), error)),
    }
}

pub(super) fn open(settings: &MasterSettings) -> Result<(Identity, Store), Error> {
    let path = store_path(settings);
    if !has_run_before(settings)? {
        create_store(settings)?;
        log::info!(
            "made a new store, {}, since nothing there shows that a master has run. If one has, \
             stop this one, and mount its disk or use `skosh-master restore --force FILE`",
            path.display()
        );
    }
    let store = Store::open(&path).map_err(|error| store_fault(settings, error))?;
    Ok((key(settings)?, store))
}

/// Every master has made the copy of its key, after its store. The key itself proves nothing, since
/// a new master may be given one.
fn has_run_before(settings: &MasterSettings) -> Result<bool, Error> {
    let dir = &settings.state_dir;
    let _waiting = Waiting::on(&**dir);
    for trace in Store::paths(&store_path(settings)).iter().chain([&dir.join(KEY_COPY)]) {
        if trace.try_exists().map_err(|error| Error::StateDir(dir.clone(), error))? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) fn create_store(settings: &MasterSettings) -> Result<(), Error> {
    let id = StoreId(entropy::bytes().map_err(Error::NoEntropy)?);
    Store::create(&store_path(settings), id).map_err(|error| store_fault(settings, error))
}

pub(crate) fn store_fault(settings: &MasterSettings, error: store::Error) -> Error {
    Error::Store(store_path(settings), error)
}

/// The two files can be on different disks. So the copy is looked at first, under its own name.
fn wait_on(KeyFiles([main, copy]): &KeyFiles) -> Waiting {
    let waiting = Waiting::on(&**main);
    let _copy = Waiting::on(&**copy);
    let _ = copy.exists();
    waiting
}

fn key(settings: &MasterSettings) -> Result<Identity, Error> {
    let files = key_files(settings);
    let _waiting = wait_on(&files);
    let [main, copy] = files.0.each_ref().map(|path| path.display());
    let found = files.load().map_err(Error::KeyUnreadable)?;
    let Some(identity) = found.identity else {
        // A new key would shut out every minion, so that is the operator's decision.
        if !found.damaged.is_empty() {
            return Err(Error::KeyDamaged(files.0.clone()));
        }
        let identity = Identity::new(entropy::key().map_err(Error::NoEntropy)?);
        files.save(&identity).map_err(|error| Error::KeyUnwritable(files.0[0].clone(), error))?;
        return Ok(identity);
    };
    if found.damaged.contains(&settings.master_key_file) {
        log::warn!("{main} was missing or damaged, and is made again from {copy}");
    }
    if let Err(error) = files.save(&identity) {
        log::warn!("cannot keep the key in both {main} and {copy}: {error}");
    }
    Ok(identity)
}

impl KeyStorage for KeyFiles {
    fn load(&self) -> Result<Identity, KeyStorageError> {
        let _waiting = wait_on(self);
        let found = KeyFiles::load(self).map_err(KeyStorageError::Unreadable)?;
        let identity = found.identity.ok_or_else(|| KeyStorageError::Gone(self.0[0].clone()))?;
        // Saving again repairs whichever of the two files is missing or out of date.
        if let Err(error) = KeyFiles::save(self, &identity) {
            log::warn!("cannot keep both {} and its copy: {error}", self.0[0].display());
        }
        Ok(identity)
    }

    fn save(&self, identity: &Identity) -> Result<(), KeyStorageError> {
        let _waiting = wait_on(self);
        KeyFiles::save(self, identity)
            .map_err(|error| KeyStorageError::Unwritable(self.0[0].clone(), error))
    }

    fn generate(&self) -> Result<SecretKey, KeyStorageError> {
        entropy::key().map_err(KeyStorageError::NoEntropy)
    }
}
