//! What the services make of the master's settings.

use std::{path::PathBuf, sync::Arc};

use skosh_data::{output::python_str, value::Map};
use skosh_host::settings::{MasterSettings, Unsupported};
use skosh_sls::{BadSetting, JinjaSettings, Minion, Rules};

use super::{Error, file_server::LocalTree};
use crate::{control::Packed, worker::Subject};

/// What a reload replaces. Work that has begun ends under the old one.
pub(super) struct Setup {
    pub(super) settings: MasterSettings,
    pub(super) file_roots: LocalTree,
    pub(super) pillar_roots: LocalTree,
    pub(super) gpg_keydir: PathBuf,
    tree_settings: Result<Arc<TreeSettings>, BadSetting>,
}

impl Setup {
    pub(super) fn new(settings: &MasterSettings) -> Arc<Self> {
        let key_dir = settings.written.get("gpg_keydir").map_or("gpgkeys".into(), python_str);
        Arc::new(Self {
            file_roots: LocalTree::new("file_roots", &settings.files.file_roots),
            pillar_roots: LocalTree::new("pillar_roots", &settings.files.pillar_roots),
            gpg_keydir: settings.config_dir.join(key_dir),
            tree_settings: TreeSettings::read(
                settings.written.clone(),
                settings.nodegroups.clone(),
            ),
            settings: settings.clone(),
        })
    }

    /// This master's own. A bridge uses Salt's.
    pub(super) fn tree_settings(&self) -> Result<&Arc<TreeSettings>, Error> {
        self.tree_settings.as_ref().map_err(|bad| Error::Setting(bad.clone()))
    }

    /// Fails if a setting that Skosh lacks would have changed the result of `function`.
    pub(super) fn check_support(&self, function: &str) -> Result<(), Error> {
        match Unsupported::stopping(self.settings.failing(), function) {
            Some(setting) => Err(Error::Unsupported(setting.clone())),
            None => Ok(()),
        }
    }

    /// The names of the settings that make some jobs fail.
    pub(super) fn failing_settings(&self) -> Vec<&'static str> {
        let failing = self.settings.failing().map(|setting| setting.name);
        failing.chain(self.bad_setting().map(|bad| bad.name)).collect()
    }

    pub(super) fn bad_setting(&self) -> Option<&BadSetting> {
        self.tree_settings.as_ref().err().filter(|_| !self.settings.salt.is_on())
    }
}

/// How a master, ours or Salt's, has its trees of states and pillar read.
pub(super) struct TreeSettings {
    pub(super) rules: Rules,
    pub(super) settings: Map,
    nodegroups: Packed,
}

impl TreeSettings {
    /// Fails for a setting that a worker would refuse.
    pub(super) fn read(settings: Map, nodegroups: Map) -> Result<Arc<Self>, BadSetting> {
        let rules = Rules::read(&settings)?;
        JinjaSettings::read(&settings)?;
        Ok(Arc::new(Self { rules, settings, nodegroups: Packed::new(&nodegroups.into()) }))
    }

    pub(super) fn subject(&self, minion: &Minion) -> Subject {
        Subject {
            id: minion.id.clone(),
            grains: Packed::new(&minion.grains),
            settings: Packed::new(&self.settings.clone().into()),
            nodegroups: self.nodegroups.clone(),
        }
    }
}
