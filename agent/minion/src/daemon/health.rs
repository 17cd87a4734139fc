//! The agent's upkeep of its files, and what it tells its masters of them.

use std::time::Duration;

use skosh_api::config::{DISK_ERROR, ERRORS_GRAIN, SETTINGS_ERROR};
use skosh_core::cause::Cause;
use skosh_data::value::{Map, Value};
use skosh_host::logger;

use super::{agent::Agent, settings, settings::Source};

pub(super) const UPKEEP_INTERVAL: Duration = Duration::from_secs(60);
/// Upkeep is more frequent while the disk or the settings are broken, so that their recovery is
/// soon noticed.
const AILING_UPKEEP_INTERVAL: Duration = Duration::from_secs(10);
/// How much of a fault's description goes into the grains.
const GRAIN_DETAIL_LEN: usize = 400;

impl Agent {
    pub(super) fn upkeep_interval(&self) -> Duration {
        match self.core.borrow().health() {
            Cause::DISK_DEGRADED | Cause::OLD_SETTINGS => AILING_UPKEEP_INTERVAL,
            _ => UPKEEP_INTERVAL,
        }
    }

    pub(super) fn upkeep(&self) {
        logger::tick();
        self.release_results();
        if self.files.borrow_mut().repair(self.core.borrow_mut().ledger()) {
            self.spooled.review();
        }
        self.assess_health();
    }

    /// Looks at what is known of the files. It makes no call on a disk.
    pub(super) fn assess_health(&self) {
        let (mut core, mut files) = (self.core.borrow_mut(), self.files.borrow_mut());
        let was_degraded = files.health().cause == Cause::DISK_DEGRADED;
        let health = files.assess(core.ledger());
        core.set_health(health);
        drop((core, files));
        if was_degraded && health != Cause::DISK_DEGRADED {
            // The schedule's file may have changes to catch up on.
            self.scheduled.news.notify(usize::MAX);
        }
        self.update_faults_in_grains();
        self.notify();
    }

    /// Notes where the settings now in use came from, and keeps a copy of good ones.
    pub(super) fn note_source(&self, source: Source) {
        if let Source::Files(copy) = &source {
            let settings = self.shared.settings();
            // A new `state_dir` is not in use until a restart, and the old one keeps its own copy.
            if copy.state_dir() == settings.state_dir {
                settings::save_pointer(&settings.config_dir, copy);
            }
        }
        self.files.borrow_mut().note_source(source);
        self.upkeep();
    }

    fn update_faults_in_grains(&self) {
        let grains = self.shared.grains();
        let Some(old) = grains.as_map().filter(|grains| !grains.is_empty()) else { return };
        let errors = old.get(ERRORS_GRAIN);
        if self.errors_with_faults(errors).as_ref() != errors {
            let old = old.clone();
            drop(grains);
            self.set_grains(old);
        }
    }

    /// The wire gives the agent's health only as a cause, so the path at fault travels in a grain.
    pub(super) fn add_faults(&self, grains: &mut Map) {
        match self.errors_with_faults(grains.get(ERRORS_GRAIN)) {
            Some(errors) => grains.insert(ERRORS_GRAIN, errors),
            None => drop(grains.remove(ERRORS_GRAIN)),
        }
    }

    fn errors_with_faults(&self, errors: Option<&Value>) -> Option<Value> {
        let files = self.files.borrow();
        let disk = Some(files.health()).filter(|health| health.cause == Cause::DISK_DEGRADED);
        let mut errors = errors.and_then(Value::as_map).cloned().unwrap_or_default();
        for (name, fault) in
            [(DISK_ERROR, disk.map(|it| &it.detail[..])), (SETTINGS_ERROR, files.settings_fault())]
        {
            match fault {
                Some(it) => errors.insert(name, &it[..it.floor_char_boundary(GRAIN_DETAIL_LEN)]),
                None => drop(errors.remove(name)),
            }
        }
        (!errors.is_empty()).then(|| errors.into())
    }
}
