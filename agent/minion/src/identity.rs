//! Who this minion is: its id, its key, the masters that it trusts, and what it tells them of itself.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use skosh_core::{
    id,
    key::Fingerprint,
    minion::{Config, Pins, Policy, Slot},
    wire::{Capabilities, MAX_FRAME, Role},
};
use skosh_data::text::quoted;
use skosh_host::{
    disk, durable, instance,
    key_file::{Found, Identity, KeyFiles, Unreadable},
    settings::{LastGood, MinionSettings},
};

use crate::{
    spool::{EVENTS, REPORTS},
    system::grains,
};

/// How many unfinished jobs the agent asks of each master at a time.
const MAX_JOBS_A_MASTER: u8 = 32;

/// Why this minion cannot run as it is set up.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no master is set; add a line such as `master: skosh.example.com` to {}", .0.display())]
    NoMaster(PathBuf),
    #[error("the settings say `user: {}`; start skosh-minion as that user, or remove the line", quoted(.0))]
    WrongUser(String),
    #[error("the host's name, {}, will not do: {}; set `id`", quoted(.0), .1)]
    HostName(String, id::BadId),
    #[error(transparent)]
    Key(#[from] Unreadable),
    #[error("disk degraded: {0}; check its disk or mount")]
    Disk(#[from] disk::Hung),
    #[error("`state_dir` is now {}, which cannot be used: {}", .0.display(), .1)]
    StateDir(PathBuf, io::Error),
    #[error("skosh-minion is running; stop it first")]
    Running,
    #[error("cannot remove {}: {}", .0.display(), .1)]
    Remove(PathBuf, io::Error),
}

pub(crate) fn files(settings: &MinionSettings) -> KeyFiles {
    KeyFiles(["key", "key.copy"].map(|name| settings.state_dir.join(name)))
}

/// Reads the key for a command, which must not hang with `state_dir`.
pub(crate) fn load(settings: &MinionSettings) -> Result<Found, Error> {
    let files = files(settings);
    Ok(disk::call(&settings.state_dir, move || files.load())??)
}

/// The id in the settings, else the one chosen before, else the host's name.
pub(crate) async fn id(
    settings: &MinionSettings,
    stored: Option<&Identity>,
) -> Result<String, Error> {
    if let Some(id) = settings.id.as_ref().or(stored.and_then(|identity| identity.id.as_ref())) {
        return Ok(id.clone());
    }
    let name = grains::default_id().await;
    id::check(&name).map_err(|why| Error::HostName(name.clone(), why))?;
    Ok(name)
}

/// `master_finger` overrides the stored pins, but each entry follows its key's rotations.
pub(crate) fn pins(settings: &MinionSettings, stored: Option<&Identity>) -> Pins {
    let (kept, heirs) = stored.map_or((&[][..], &[][..]), |it| (&it.pins, &it.heirs));
    let mut all = if settings.master_fingers.is_empty() { kept.to_vec() } else { Vec::new() };
    settings.master_fingers.iter().for_each(|&finger| all.extend(heirs_of(finger, heirs)));
    let mut pins = Pins::new();
    for pin in all {
        if !pins.contains(&pin) {
            let _over_the_limit = pins.push(pin);
        }
    }
    pins
}

/// The keys that an entry of `master_finger` stands for, after any rotations.
pub(crate) fn heirs_of(
    finger: Fingerprint,
    heirs: &[(Fingerprint, Fingerprint)],
) -> Vec<Fingerprint> {
    let own: Vec<_> = heirs.iter().filter(|heir| heir.0 == finger).map(|heir| heir.1).collect();
    if own.is_empty() { vec![finger] } else { own }
}

/// `noise` picks the first master if `random_master` is set.
pub(crate) fn config(settings: &MinionSettings, id: &str, role: Role, noise: u32) -> Config {
    let masters = settings.masters.len();
    let first = Slot(if settings.random_master { noise as usize % masters.max(1) } else { 0 });
    Config {
        // Every id has been checked, so it fits.
        id: id.try_into().unwrap_or_default(),
        role,
        version: crate::build_info::version(),
        target: crate::build_info::target(),
        capabilities: Capabilities::NOTICES
            | Capabilities::RESUME
            | Capabilities::STREAMS
            | Capabilities::DEFLATE,
        max_frame: MAX_FRAME as u16,
        max_call: crate::job::requests::MAX_CALL,
        max_jobs: MAX_JOBS_A_MASTER,
        heartbeat: settings.alive_interval,
        masters,
        policy: if settings.failover {
            Policy::Failover { first, failback: settings.failback }
        } else {
            Policy::All
        },
    }
}

/// `skosh-minion reset-identity`: removes all that would make copies of this disk clones.
pub(crate) fn reset(settings: &MinionSettings, out: &mut dyn Write) -> Result<(), Error> {
    if instance::is_held(&settings.state_dir) {
        return Err(Error::Running);
    }
    let own = [
        "ledger",
        "ledger.damaged",
        "status",
        crate::schedule::stored::FILE,
        EVENTS.file,
        REPORTS.file,
    ]
    .map(|name| settings.state_dir.join(name));
    let plan = crate::system::files::kept::folder(settings);
    if plan.exists() {
        fs::remove_dir_all(&plan).map_err(|error| Error::Remove(plan, error))?;
    }
    // The key is removed last, so that a reset that fails half way leaves a minion that can still
    // be reached.
    let ids = LastGood::paths(settings).into_iter().chain([settings.config_dir.join("minion_id")]);
    for path in own.into_iter().chain(ids).chain(files(settings).0) {
        // A link stays, so that the next key goes where this one was.
        let path = durable::stored_at(&path).unwrap_or(path);
        match fs::remove_file(&path) {
            Ok(()) => drop(writeln!(out, "Removed {}", path.display())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(Error::Remove(path, error)),
        }
    }
    if let Some(id) =
        MinionSettings::load(&settings.config_dir).ok().and_then(|loaded| loaded.settings.id)
    {
        let _ = writeln!(
            out,
            "The settings still set `id: {id}`. Remove that line, or every copy will claim it."
        );
    }
    Ok(())
}

/// The `user` setting is honoured by refusing to run as anyone else.
pub(crate) fn check_user(settings: &MinionSettings) -> Result<(), Error> {
    match &settings.user {
        Some(wanted) if skosh_os::user_name().as_ref() != Some(wanted) => {
            Err(Error::WrongUser(wanted.clone()))
        }
        _ => Ok(()),
    }
}

/// Whether an agent could start with these settings.
pub(crate) fn check(settings: &MinionSettings) -> Result<(), Error> {
    check_master(settings).and_then(|()| check_user(settings))
}

/// A minion that moved to a folder where it can keep no key would come back as a stranger.
pub(crate) fn check_new_state_dir(settings: &MinionSettings) -> Result<(), Error> {
    let dir = settings.state_dir.clone();
    if LastGood::find(&settings.config_dir).is_none_or(|last| last.state_dir() == dir) {
        return Ok(());
    }
    let made = disk::call(&settings.state_dir, move || durable::make_private_dir(&dir));
    let made = made.unwrap_or_else(|hung| Err(hung.into()));
    made.map_err(|error| Error::StateDir(settings.state_dir.clone(), error))
}

pub(crate) fn check_master(settings: &MinionSettings) -> Result<(), Error> {
    if settings.masters.is_empty() {
        return Err(Error::NoMaster(settings.config_dir.join("minion")));
    }
    Ok(())
}
