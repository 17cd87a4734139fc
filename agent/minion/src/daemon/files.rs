//! The agent's own files. It repairs them when they are damaged, and goes on from memory when they
//! cannot be written or do not answer.

use std::{fs, io, path::PathBuf};

use skosh_core::{
    cause::Cause,
    key::{Fingerprint, SecretKey},
    ledger::{Condition, Ledger},
    pins::Succession,
    ring,
    time::{Duration, Instant},
};
use skosh_data::units::format_size;
use skosh_host::{
    clock, disk, entropy, instance,
    key_file::{Identity, KeyFiles},
    logger,
    settings::{LastGood, MinionSettings},
};

use crate::{
    daemon::{
        checkup::{Checkup, SharedLock},
        dial::Failure,
        ledger_file::LedgerFile,
        settings::Source,
        status,
        status::{StatusFile, Stored},
    },
    identity,
};

/// How many jobs the agent can hold, running or undelivered, for all its masters together.
pub(crate) const JOBS: usize = 64;
/// How long a repair, or a change that was undone, stays in the agent's reports.
const REPAIR_SHOWN_FOR: Duration = Duration::from_secs(86_400);

pub(super) type FileLedger = Ledger<LedgerFile, JOBS>;

pub(super) struct Files {
    pub status: StatusFile,
    key_files: KeyFiles,
    /// This is `None` until there is entropy for a first key.
    identity: Option<Identity>,
    /// The id that the agent chose for itself. It is stored with the key.
    chosen_id: Option<String>,
    pins: Vec<Fingerprint>,
    key_trouble: Option<io::Error>,
    state_dir: PathBuf,
    lock: SharedLock,
    last_good: Option<LastGood>,
    /// What is wrong with the settings' files, while older settings are in use.
    settings_fault: Option<String>,
    /// The bytes of the grains, if they are more than a master takes.
    pub(super) oversized_grains: Option<usize>,
    ledger_path: PathBuf,
    outbox_size: u64,
    /// The latest repair, and when it was made.
    repaired: Option<(String, Instant)>,
    /// The status of the latest change of settings, and when it got that status.
    change: (Failure, Instant),
    health: Failure,
}

/// It is boxed because a ledger is large, and a worker's stack has no room for the copies that
/// sending it back would make.
pub(super) type Opened = Box<(Files, FileLedger, Cause)>;

/// Opening the ledger is safe beside a running agent, as long as this copy is given no job.
pub(crate) fn open_ledger_to_read(settings: &MinionSettings) -> FileLedger {
    disk::blocking(|| Ledger::open(LedgerFile::new(&settings.state_dir, settings.outbox_size)).0)
}

impl Files {
    /// Opens the files, and also returns the ledger and why the last run ended. It fails only for a
    /// key that may be sound but cannot be read, since going on would mean replacing it. This may
    /// block, and no other method does for long.
    pub(super) fn open(
        settings: &MinionSettings,
        lock: Option<instance::Lock>,
    ) -> Result<Opened, super::Error> {
        let key_files = identity::files(settings);
        let found = key_files.load()?;
        let has_run_before = found.identity.is_some();
        let mut files = Self {
            status: StatusFile::new(settings),
            key_files,
            chosen_id: found.identity.as_ref().and_then(|identity| identity.id.clone()),
            pins: found.identity.as_ref().map(|identity| identity.pins.clone()).unwrap_or_default(),
            identity: found.identity,
            key_trouble: None,
            state_dir: settings.state_dir.clone(),
            lock: SharedLock::new(lock.into()),
            last_good: None,
            settings_fault: None,
            oversized_grains: None,
            ledger_path: LedgerFile::path(&settings.state_dir),
            outbox_size: settings.outbox_size,
            repaired: None,
            change: Default::default(),
            health: Failure::default(),
        };
        for path in &found.damaged {
            let repair = if has_run_before {
                "is made again from its copy"
            } else {
                "so is its copy: the minion has a new key, which its master must accept"
            };
            files.note_repair(format!("{} was missing or damaged, and {repair}", path.display()));
        }

        let last_stop = match files.status.read() {
            Stored::Sound(stored) => status::ending(&stored),
            Stored::Missing if !has_run_before => Cause::NONE,
            Stored::Missing | Stored::Damaged => {
                files.note_repair(format!(
                    "{} was missing or damaged, and is made again",
                    files.status.path().display()
                ));
                Cause::NONE
            }
        };
        if last_stop == Cause::CRASHED {
            log::warn!(
                "the last run ended: {}",
                Failure { cause: last_stop, detail: logger::last_panic().unwrap_or_default() }
            );
        }
        // This does not count as a repair, because a log that is kept in RAM is gone at every boot.
        if has_run_before && logger::is_new() {
            log::warn!("the log was missing or damaged, so it begins here");
        }
        let ledger = files.open_ledger(has_run_before);
        Ok(Box::new((files, ledger, last_stop)))
    }

    fn open_ledger(&mut self, has_run_before: bool) -> FileLedger {
        let (mut ledger, recovery) = Ledger::open(self.ledger_file());
        let path = self.ledger_path.clone();
        match recovery.condition {
            Condition::Sound | Condition::Unreadable(ring::Error::Storage) => {}
            Condition::Blank if !has_run_before => ledger.checkpoint(),
            Condition::Blank | Condition::Damaged => {
                self.note_repair(format!(
                    "{} was missing or damaged; results that it held may be lost",
                    path.display()
                ));
                ledger.checkpoint();
            }
            Condition::Unreadable(error) => {
                let aside = path.with_extension("damaged");
                if fs::rename(&path, &aside).is_ok() {
                    self.note_repair(format!(
                        "{} is moved to {}: {error}",
                        path.display(),
                        aside.display()
                    ));
                    ledger.move_to(self.ledger_file());
                }
            }
        }
        if recovery.undelivered > 0 {
            log::info!(
                "{} results wait for their masters; {} of those jobs were interrupted",
                recovery.undelivered,
                recovery.interrupted
            );
        }
        let size = ledger.storage().size();
        if size.abs_diff(self.outbox_size) >= ledger_sector(&mut ledger) {
            if recovery.undelivered == 0 && fs::remove_file(&path).is_ok() {
                ledger.move_to(self.ledger_file());
            } else {
                log::warn!(
                    "the outbox stays at {} until a start at which it is empty",
                    format_size(size)
                );
            }
        }
        ledger
    }

    fn ledger_file(&self) -> LedgerFile {
        LedgerFile::new(&self.state_dir, self.outbox_size)
    }

    pub(super) fn identity(&self) -> Option<&Identity> {
        self.identity.as_ref()
    }

    /// Keeps an id that the agent chose for itself, and the pins in `master_finger`: without the
    /// latter, removing that setting would let the minion trust whoever came next.
    pub(super) fn adopt(&mut self, settings: &MinionSettings, id: &str) {
        if settings.id.is_none() {
            self.chosen_id = Some(id.into());
        }
        if let Some(identity) = &mut self.identity {
            identity.heirs.retain(|(finger, _)| settings.master_fingers.contains(finger));
        }
        if !settings.master_fingers.is_empty() {
            self.pins = identity::pins(settings, self.identity()).to_vec();
        }
        self.save_key();
    }

    pub(super) fn pin(&mut self, fingerprint: Fingerprint) {
        self.pins = vec![fingerprint];
        self.save_key();
    }

    /// Stores the `pins` that follow from a master's new key. If that fails, nothing has changed.
    pub(super) fn learn(
        &mut self,
        succession: &Succession,
        pins: &[Fingerprint],
        fingers: &[Fingerprint],
    ) -> io::Result<()> {
        let mut identity = self.identity.clone().ok_or(io::ErrorKind::NotFound)?;
        identity.pins = pins.into();
        for &finger in fingers {
            if let Some(heirs) = succession.apply(&identity::heirs_of(finger, &identity.heirs)) {
                identity.heirs.retain(|heir| heir.0 != finger);
                identity.heirs.extend(heirs.iter().map(|&heir| (finger, heir)));
            }
        }
        self.write_key(identity.clone())?;
        (self.pins, self.identity) = (pins.into(), Some(identity));
        Ok(())
    }

    /// The key, which is made now if there is none yet.
    pub(super) fn key(&mut self) -> io::Result<SecretKey> {
        if let Some(identity) = &self.identity {
            return Ok(identity.key.clone());
        }
        let key = entropy::key()?;
        log::info!("made a new key: {}", key.public().fingerprint());
        self.identity = Some(Identity::new(key.clone()));
        self.save_key();
        Ok(key)
    }

    fn save_key(&mut self) {
        let Some(identity) = &mut self.identity else { return };
        identity.id.clone_from(&self.chosen_id);
        identity.pins.clone_from(&self.pins);
        let identity = identity.clone();
        self.key_trouble = self.write_key(identity).err();
    }

    fn write_key(&self, identity: Identity) -> io::Result<()> {
        let files = self.key_files.clone();
        disk::call(&self.state_dir, move || files.save(&identity))?
    }

    /// Repairs whatever has been damaged since the start, or could not be written before. Returns
    /// whether anything waits in a spool.
    pub(super) fn repair(&mut self, ledger: &mut FileLedger) -> bool {
        let checkup = Checkup {
            state_dir: self.state_dir.clone(),
            key_files: self.key_files.clone(),
            identity: self.identity.clone(),
            ledger: ledger.storage().handle(),
            status: self.status.clone(),
            last_good: self.last_good.clone(),
            lock: self.lock.clone(),
        };
        let Ok(found) = disk::call(&self.state_dir, move || checkup.run()) else { return false };
        self.status.catch_up();
        if self.identity.is_some() && self.key_trouble.is_none() {
            for path in &found.damaged {
                let path = path.display();
                self.note_repair(format!("{path} was missing or damaged, and is made again"));
            }
        }
        self.key_trouble = found.key_trouble;
        if !found.is_ledger_in_place {
            self.replace_ledger(ledger);
        } else if !found.is_ledger_writable || ledger.is_degraded() {
            ledger.checkpoint();
        }
        found.has_spooled
    }

    fn replace_ledger(&mut self, ledger: &mut FileLedger) {
        let (dir, size) = (self.state_dir.clone(), self.outbox_size);
        if let Ok(file) = disk::call(&self.state_dir, move || LedgerFile::new(&dir, size)) {
            let path = self.ledger_path.display();
            self.note_repair(format!("{path} was deleted or cut, and is made again"));
            ledger.move_to(file);
        }
    }

    /// The next repair writes the copy of good settings.
    pub(super) fn note_source(&mut self, source: Source) {
        self.settings_fault = None;
        match source {
            Source::Files(copy) if copy.state_dir() == self.state_dir => {
                self.last_good = Some(copy)
            }
            Source::Files(_) => {}
            Source::Older(fault) => self.settings_fault = Some(fault),
        }
    }

    pub(super) fn settings_fault(&self) -> Option<&str> {
        self.settings_fault.as_deref()
    }

    pub(super) fn note_change(&mut self, status: Failure) {
        self.change = (status, clock::now());
    }

    fn note_repair(&mut self, what: String) {
        log::warn!("{what}");
        self.repaired = Some((what, clock::now()));
    }

    /// Returns the health of the files, and logs any change in it.
    pub(super) fn assess(&mut self, ledger: &mut FileLedger) -> Cause {
        let hang = disk::check(&self.state_dir).err().map(|hung| hung.to_string());
        let ledger_trouble = ledger.is_degraded().then(|| {
            let why = ledger.storage().last_error().unwrap_or("it cannot be used");
            format!("{}: {why}", self.ledger_path.display())
        });
        let key_trouble = self
            .key_trouble
            .as_ref()
            .map(|error| format!("{}: {error}", self.key_files.0[0].display()));
        let trouble = hang.or(key_trouble).or(ledger_trouble).or_else(logger::trouble);
        let repaired =
            self.repaired.clone().filter(|&(_, when)| clock::now().since(when) < REPAIR_SHOWN_FOR);
        let (change, since) = &self.change;
        let has_changed =
            change.cause != Cause::NONE && clock::now().since(*since) < REPAIR_SHOWN_FOR;
        let health = match (trouble, self.settings_fault.clone(), self.oversized_grains, repaired) {
            (Some(detail), ..) => Failure { cause: Cause::DISK_DEGRADED, detail },
            (_, Some(detail), ..) => Failure { cause: Cause::OLD_SETTINGS, detail },
            (.., Some(len), _) => {
                Failure::new(Cause::GRAINS_TOO_LARGE, &format_args!("{len} bytes"))
            }
            _ if has_changed => change.clone(),
            (.., Some((detail, _))) => Failure { cause: Cause::FILES_REPAIRED, detail },
            (.., None) => Failure::default(),
        };
        match [self.health.cause, health.cause].map(|cause| cause == Cause::DISK_DEGRADED) {
            [false, true] => log::error!("{health}"),
            [true, false] => log::info!("the disk can be written again"),
            _ => {}
        }
        self.health = health;
        self.health.cause
    }

    pub(super) fn health(&self) -> &Failure {
        &self.health
    }
}

/// A ring is a whole number of sectors, so it can differ from its setting by less than this.
fn ledger_sector(ledger: &mut FileLedger) -> u64 {
    ring::Storage::geometry(ledger.storage()).sector_size.into()
}
