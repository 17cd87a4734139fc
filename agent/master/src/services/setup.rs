//! What the services make of the master's settings.

use std::sync::Arc;

use skosh_data::{
    output::python_str,
    value::{Map, Value},
};
use skosh_host::settings::{MasterSettings, Unsupported};
use skosh_sls::{
    BadSetting, CallbackError, Files, JinjaSettings, Keyring, Matcher, Minion, Roots, Rules, Site,
};

use super::{Error, gpg::Gpg};
use crate::target::{Kind, Target};

/// What a reload replaces. Work that has begun ends under the old one.
pub(super) struct Setup {
    pub(super) settings: MasterSettings,
    pub(super) file_roots: Arc<Roots>,
    pub(super) pillar_roots: Arc<Roots>,
    pub(super) keyring: Arc<dyn Keyring>,
    tree_settings: Result<TreeSettings, BadSetting>,
}

impl Setup {
    pub(super) fn new(settings: &MasterSettings) -> Arc<Self> {
        let key_dir = settings.written.get("gpg_keydir").map_or("gpgkeys".into(), python_str);
        Arc::new(Self {
            file_roots: Roots::new(settings.files.file_roots.clone()).into(),
            pillar_roots: Roots::new(settings.files.pillar_roots.clone()).into(),
            keyring: Arc::new(Gpg { key_dir: settings.config_dir.join(key_dir) }),
            tree_settings: TreeSettings::read(&settings.written, settings.nodegroups.clone()),
            settings: settings.clone(),
        })
    }

    /// This master's own. A bridge uses Salt's.
    pub(super) fn tree_settings(&self) -> Result<&TreeSettings, Error> {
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
#[derive(Clone)]
pub(super) struct TreeSettings {
    pub(super) rules: Arc<Rules>,
    pub(super) jinja: JinjaSettings,
    targets: Arc<Targets>,
}

impl TreeSettings {
    pub(super) fn read(settings: &Map, nodegroups: Map) -> Result<Self, BadSetting> {
        Ok(Self {
            rules: Rules::read(settings)?.into(),
            jinja: JinjaSettings::read(settings)?,
            targets: Targets(nodegroups).into(),
        })
    }

    pub(super) fn site(&self, files: Arc<dyn Files>, minion: Minion) -> Site {
        Site { rules: self.rules.clone(), ..Site::new(files, self.targets.clone(), minion) }
    }
}

/// Matches the targets of top files, with the master's nodegroups.
struct Targets(Map);

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        let parsed = kind
            .parse::<Kind>()
            .and_then(|kind| Target::parse_leniently(kind, expression, &self.0));
        let (target, mistakes) = parsed.map_err(|error| Error::Hub(error.into()))?;
        for mistake in mistakes {
            log::warn!("in a top file or a template, {mistake}, so that matches no minion");
        }
        Ok(target.matches(&minion.id, &minion.grains, pillar))
    }
}
