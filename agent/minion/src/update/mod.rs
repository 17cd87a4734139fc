//! Updates that undo themselves, and restarts that return a result.
//!
//! The installed program is never replaced: it is the fallback and the launcher. A job downloads
//! a build into the free one of two slots, leaves a [`record`] and has the agent restart. The next
//! run, of whichever version, finds the record and gives the job its result: see [`Handover`].

pub(crate) mod record;
pub(crate) mod running;
mod slot;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use skosh_data::{map, value::Value};
use skosh_host::{disk, settings::MinionSettings};

use self::record::{Build, Record, Stage};
pub(crate) use self::slot::Download;
use crate::{build_info, identity, job::requests::RequestError};

/// Why an update or a restart did not begin.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "only the running minion can do this; send the job from the master, or use `skosh-minion service`"
    )]
    NotTheAgent,
    #[error("the installed program, {}, is gone; put it back first", .0.display())]
    NotInstalled(PathBuf),
    #[error(transparent)]
    Settings(#[from] skosh_host::settings::Error),
    #[error(transparent)]
    Identity(#[from] identity::Error),
    /// The next run could not read its key.
    #[error("{0}, so the minion would not come back from a restart")]
    Disk(#[from] disk::Hung),
    #[error("another update or restart is under way")]
    Busy,
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("the master sent less than it offered")]
    CutShort,
    #[error("the program that arrived does not have the hash that was offered")]
    WrongHash,
    #[error("cannot store the update in {}: {}", .0.display(), .1)]
    Store(PathBuf, io::Error),
    #[error("cannot write in {}: {}", .0.display(), .1)]
    Record(PathBuf, io::Error),
}

pub(crate) fn dir(state_dir: &Path) -> PathBuf {
    state_dir.join("update")
}

/// Drops every update, so that the installed program runs.
pub(crate) fn forget(state_dir: &Path) -> io::Result<()> {
    fs::remove_dir_all(dir(state_dir))
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// A launcher that gets no answer from `state_dir` runs the installed program. Once there is an
/// answer, this asks for a restart if another build should have run, and returns whether it did.
pub(crate) fn restart_if_passed_over(state_dir: &Path) -> bool {
    let record = Record::read(&dir(state_dir));
    let has_other = record.stage == Stage::Staged
        || record.proven().is_some() && record.installed == build_info::version();
    let is_due = has_other && running::origin().is_some_and(|origin| origin.slot.is_none());
    if is_due {
        running::restart();
    }
    is_due
}

/// Whether this process is an update that no master has accepted yet.
pub(crate) fn is_on_trial(state_dir: &Path) -> bool {
    running::origin().is_some_and(|origin| origin.is_on_trial(&Record::read(&dir(state_dir))))
}

/// The right to restart the agent, which one job holds at a time.
pub(crate) struct RestartLock {
    dir: PathBuf,
    record: Record,
}

static IS_LOCKED: AtomicBool = AtomicBool::new(false);

impl RestartLock {
    pub(crate) fn take(settings: &MinionSettings) -> Result<Self, Error> {
        let origin = running::origin().ok_or(Error::NotTheAgent)?;
        if !disk::call(&origin.installed, || origin.installed.is_file())? {
            return Err(Error::NotInstalled(origin.installed.clone()));
        }
        // The running agent outlives a bad edit of its settings, but the next would not start on them.
        let next = MinionSettings::load_in_time(&settings.config_dir)?;
        identity::check(&next.settings)?;
        identity::check_new_state_dir(&next.settings)?;
        let dir = dir(&settings.state_dir);
        let stored = Record::read(&dir);
        disk::check(&settings.state_dir)?;
        if origin.is_on_trial(&stored) || IS_LOCKED.swap(true, Ordering::Relaxed) {
            return Err(Error::Busy);
        }
        let record = Record {
            active: origin.slot.and(stored.proven().cloned()),
            installed: origin.slot.map_or(build_info::version().into(), |_| stored.installed),
            timeout_secs: next.settings.trial_timeout.as_secs() as u32,
            ..Record::default()
        };
        Ok(Self { dir, record })
    }

    /// Ends this run. The next one gives job `jid` its result, after trying `download` if there is one.
    pub(crate) fn restart(&mut self, jid: &str, download: Option<Download>) -> Result<(), Error> {
        self.record.job = jid.into();
        self.record.stage = if download.is_some() { Stage::Staged } else { Stage::Restarting };
        self.record.candidate = download.map(|download| download.build);
        if let Err(error) = self.record.write(&self.dir) {
            self.record.candidate.iter().for_each(|build| build.remove(&self.dir));
            return Err(Error::Record(self.dir.clone(), error));
        }
        running::restart();
        Ok(())
    }
}

impl Drop for RestartLock {
    fn drop(&mut self) {
        IS_LOCKED.store(false, Ordering::Relaxed);
    }
}

/// A job that the last run left for this one to finish.
pub(crate) struct Handover {
    dir: PathBuf,
    record: Record,
    /// Whether the result has to wait until a master accepts this run.
    pub is_on_trial: bool,
}

impl Handover {
    pub(crate) fn find(state_dir: &Path) -> Option<Self> {
        let (origin, dir) = (running::origin()?, dir(state_dir));
        let record = Record::read(&dir);
        let is_on_trial = origin.is_on_trial(&record);
        if let (None, Some(Build { version, .. })) = (origin.slot, record.proven()) {
            log::warn!(
                "the installed program runs in place of the update to {version}, \
                 which is damaged or was made for another installation"
            );
        }
        (record.stage != Stage::Idle).then_some(Self { dir, record, is_on_trial })
    }

    pub(crate) fn jid(&self) -> &str {
        &self.record.job
    }

    /// Records that this version has passed its trial.
    pub(crate) fn keep(&mut self) -> io::Result<()> {
        Record { stage: Stage::Kept, ..self.record.clone() }.write(&self.dir)?;
        self.record.stage = Stage::Kept;
        Ok(())
    }

    /// The job's result.
    pub(crate) fn result(&self) -> Value {
        let Record { installed, active, candidate, stage, .. } = &self.record;
        let old = active.as_ref().map_or(installed, |build| &build.version);
        let tried = candidate.as_ref().map_or("", |build| &build.version);
        let why = match stage {
            Stage::Idle | Stage::Restarting => return report(true, old, "Restarted.".into()),
            Stage::Kept => return report(true, old, format!("Updated from {old} to {tried}.")),
            Stage::Staged => "its trial could not be recorded; see whether the disk is full",
            Stage::Trying => "its trial was cut short, by a power cut or a kill",
            Stage::Undone(why) => why,
        };
        report(false, old, format!("The update to {tried} was undone: {why}."))
    }

    /// Clears the record and the slot that is no longer needed. The ledger must have the result
    /// first.
    pub(crate) fn close(self) {
        let Self { dir, mut record, .. } = self;
        if std::mem::take(&mut record.stage) == Stage::Kept {
            std::mem::swap(&mut record.active, &mut record.candidate);
        }
        let spare = record.candidate.take();
        record.job.clear();
        match record.write(&dir) {
            Ok(()) => spare.iter().for_each(|build| build.remove(&dir)),
            Err(error) => log::warn!("cannot write in {}: {error}", dir.display()),
        }
    }
}

/// What `agent.update` and `agent.restart` return. `new` is the version that runs now.
pub(crate) fn report(result: bool, old: &str, comment: String) -> Value {
    map! { "result" => result, "comment" => comment, "old" => old, "new" => build_info::version() }
}
