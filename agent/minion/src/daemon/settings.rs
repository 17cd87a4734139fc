//! Reads the settings for the agent: from their files, or else from the copy of the last good ones.

use std::path::Path;

use skosh_host::{
    disk,
    settings::{self, LastGood, Loaded, MinionSettings},
};

use super::Error;
use crate::identity;

/// Where the settings in use came from.
pub(crate) enum Source {
    Files(LastGood),
    /// The files have this fault, so older settings are in use.
    Older(String),
}

/// Settings that an agent could run on, from their files.
pub(super) fn read(dir: &Path) -> Result<(Loaded<MinionSettings>, LastGood), Error> {
    let own = dir.to_owned();
    let work = move || -> Result<_, Error> {
        let (loaded, copy) = LastGood::load(&own)?;
        identity::check(&loaded.settings)?;
        Ok((loaded, copy))
    };
    let (loaded, copy) = disk::call(dir, work).map_err(settings::Error::from)??;
    identity::check_new_state_dir(&loaded.settings)?;
    Ok((loaded, copy))
}

/// As [`read`], with the last good settings in place of broken ones.
pub(crate) fn read_or_recall(dir: &Path) -> Result<(Loaded<MinionSettings>, Source), Error> {
    let fault = match read(dir) {
        Ok((loaded, copy)) => return Ok((loaded, Source::Files(copy))),
        // Such files are sound, and forbid this very start.
        Err(error @ Error::Identity(identity::Error::WrongUser(_))) => return Err(error),
        Err(fault) => fault,
    };
    let recalled = LastGood::find(dir).and_then(|copy| copy.settings().ok());
    match recalled.filter(|loaded| identity::check(&loaded.settings).is_ok()) {
        Some(loaded) => Ok((loaded, Source::Older(fault.to_string()))),
        None => Err(fault),
    }
}

/// Leaves word of `state_dir` beside the settings. A failure costs little, since the settings' own
/// files mostly still lead to the copy.
pub(super) fn save_pointer(config_dir: &Path, copy: &LastGood) {
    let copy = copy.clone();
    if let Ok(Err(error)) = disk::call(config_dir, move || copy.save_pointer()) {
        log::debug!("cannot note `state_dir` in {}: {error}", config_dir.display());
    }
}
