//! The folder `kept-plan` in `state_dir`, as far as others than a state run need to know it. It has
//! the last highstate's plan, and each of that plan's files under its SHA-256 in hexadecimal.

use std::{fs, path::PathBuf};

use skosh_api::plan::Hash;
use skosh_host::settings::MinionSettings;

use super::{Content, hash};
use crate::job::JobContext;

/// The name of the plan in the folder.
pub(crate) const PLAN: &str = "plan";

pub(crate) fn folder(settings: &MinionSettings) -> PathBuf {
    settings.state_dir.join("kept-plan")
}

pub(crate) fn path_of(settings: &MinionSettings, hash: &Hash) -> PathBuf {
    folder(settings).join(hex::encode(hash))
}

impl Content {
    /// The kept copy of a file that is on the master, if there is a sound one.
    pub(super) fn kept(&self, job: &JobContext) -> Option<Self> {
        let Self::Remote { file, .. } = self else { return None };
        job.settings.runs.kept_plan_size.and(job.state_dir().ok())?;
        let path = path_of(&job.settings, &file.hash);
        if hash::of_file(job, &path, "sha256").ok()? == file.hash {
            return Some(Self::Local(path));
        }
        log::warn!("{} is damaged, and is fetched again with the next highstate", path.display());
        drop(fs::remove_file(path));
        None
    }
}
