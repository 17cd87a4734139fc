//! The regular look at all the files in `state_dir`. It is one call on the disk, so that an idle
//! agent wakes one thread for it.

use std::{
    io,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use skosh_host::{
    instance,
    key_file::{Identity, KeyFiles},
    settings::LastGood,
};

use super::{ledger_file::Handle, status::StatusFile};

/// The lock on `state_dir`, if it is held.
pub(super) type SharedLock = Arc<Mutex<Option<instance::Lock>>>;

pub(super) struct Checkup {
    pub state_dir: PathBuf,
    pub key_files: KeyFiles,
    pub identity: Option<Identity>,
    pub ledger: Handle,
    pub status: StatusFile,
    pub last_good: Option<LastGood>,
    pub lock: SharedLock,
}

pub(super) struct Findings {
    /// The key's files that were missing or damaged.
    pub damaged: Vec<PathBuf>,
    pub key_trouble: Option<io::Error>,
    pub is_ledger_in_place: bool,
    pub is_ledger_writable: bool,
    /// Whether something waits in a spool, as `skosh-minion call` may have left it.
    pub has_spooled: bool,
}

impl Checkup {
    /// Makes each small file again if need be. This may block.
    pub(super) fn run(self) -> Findings {
        let damaged = self.key_files.load().map_or(Vec::new(), |found| found.damaged);
        let key_trouble = self.identity.and_then(|identity| self.key_files.save(&identity).err());
        let (is_ledger_in_place, is_ledger_writable) = self.ledger.with(|file| {
            let is_in_place = file.is_in_place();
            if !is_in_place {
                file.close();
            }
            (is_in_place, is_in_place && file.claim().is_ok())
        });
        self.status.refresh();
        if let Some(Err(error)) = self.last_good.map(|copy| copy.save()) {
            log::warn!(
                "cannot keep a copy of the settings in {}: {error}",
                self.state_dir.display()
            );
        }
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        instance::renew(&mut lock, &self.state_dir);
        let has_spooled = crate::spool::is_in_use(&self.state_dir);
        Findings { damaged, key_trouble, is_ledger_in_place, is_ledger_writable, has_spooled }
    }
}
