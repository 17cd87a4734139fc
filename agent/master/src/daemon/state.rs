//! The master's state folder: its lock, its key and its store.

use std::path::PathBuf;

use nix::unistd::{Uid, User};
use skosh_core::job::StoreId;
use skosh_data::text::quoted;
use skosh_host::{
    durable, entropy, instance,
    key_file::{Identity, KeyFiles},
    settings::MasterSettings,
};

use crate::store::{self, Store};

const STORE: &str = "store.db";
const KEY_COPY: &str = "master.key.copy";

pub(crate) fn store_path(settings: &MasterSettings) -> PathBuf {
    settings.state_dir.join(STORE)
}

pub(crate) fn key_files(settings: &MasterSettings) -> KeyFiles {
    KeyFiles([settings.master_key_file.clone(), settings.state_dir.join(KEY_COPY)])
}

/// The `user` setting is honoured by refusing to run as anyone else.
pub(super) fn check_user(settings: &MasterSettings) -> Result<(), String> {
    let Some(wanted) = &settings.user else { return Ok(()) };
    if User::from_name(wanted).ok().flatten().is_some_and(|user| user.uid == Uid::effective()) {
        return Ok(());
    }
    Err(format!(
        "the settings say `user: {}`; start skosh-master as that user, or remove the line",
        quoted(wanted)
    ))
}

pub(crate) fn lock(settings: &MasterSettings) -> Result<instance::Lock, String> {
    let dir = &settings.state_dir;
    match durable::make_private_dir(dir).and_then(|()| instance::lock(dir)) {
        Ok(Some(lock)) => Ok(lock),
        Ok(None) => Err(format!(
            "another skosh-master is running on {}; stop it, or set another `state_dir`",
            dir.display()
        )),
        Err(error) => Err(format!(
            "cannot use {}: {error}; run as its owner, or set `root_dir` to a folder of your own",
            dir.display()
        )),
    }
}

pub(super) fn open(settings: &MasterSettings) -> Result<(Identity, Store), String> {
    let fresh_id = StoreId(entropy::bytes().map_err(no_entropy)?);
    let store = Store::open(&store_path(settings), fresh_id)
        .map_err(|error| store_fault(settings, &error))?;
    Ok((key(settings)?, store))
}

pub(super) fn store_fault(settings: &MasterSettings, error: &store::Error) -> String {
    let path = store_path(settings);
    format!(
        "cannot use the store {}: {error}. If the disk is full, free some space. If the file is damaged, \
         use `skosh-master restore`, or move it aside and accept the keys again",
        path.display()
    )
}

fn key(settings: &MasterSettings) -> Result<Identity, String> {
    let files = key_files(settings);
    let [main, copy] = files.0.each_ref().map(|path| path.display());
    let found = files.load().map_err(|error| error.to_string())?;
    let Some(identity) = found.identity else {
        // A new key would shut out every minion, so that is the operator's decision.
        if !found.damaged.is_empty() {
            return Err(format!(
                "the master's key is damaged, both in {main} and in {copy}; put back a copy, or delete both to make a new key"
            ));
        }
        let identity = Identity::new(entropy::key().map_err(no_entropy)?);
        files
            .save(&identity)
            .map_err(|error| format!("cannot save a new key in {main}: {error}"))?;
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

fn no_entropy(error: std::io::Error) -> String {
    format!("the system's random generator fails: {error}")
}
