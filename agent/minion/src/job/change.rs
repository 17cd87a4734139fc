//! A change of settings that `agent.configure` hands to the daemon.

use skosh_core::{job::StoreId, key::Fingerprint, time::Duration};
use skosh_host::{address::MasterAddress, settings::MinionSettings};

/// The settings that can be changed: those that say how the minion reaches its masters.
#[derive(Clone, PartialEq)]
pub(crate) struct Route {
    masters: Vec<MasterAddress>,
    fingers: Vec<Fingerprint>,
    id: Option<String>,
    alive_interval: Duration,
}

impl Route {
    pub(crate) fn of(settings: &MinionSettings) -> Self {
        Self {
            masters: settings.masters.clone(),
            fingers: settings.master_fingers.clone(),
            id: settings.id.clone(),
            alive_interval: settings.alive_interval,
        }
    }

    pub(crate) fn lay_over(&self, settings: &mut MinionSettings) {
        let Self { masters, fingers, id, alive_interval } = self.clone();
        (settings.masters, settings.master_fingers) = (masters, fingers);
        (settings.id, settings.alive_interval) = (id, alive_interval);
    }
}

/// A change that a job has asked for. The daemon holds it until its trial is over.
#[derive(Clone)]
pub(crate) struct Change {
    pub route: Route,
    /// The settings that were given, for messages.
    pub names: String,
    pub timeout: Duration,
    pub jid: String,
    pub master: Option<StoreId>,
}
