//! Keeps a task for each beacon. A minion that has none has no task, timer or thread for them.

use std::{cell::RefCell, rc::Rc};

use skosh_api::policy::PillarPolicy;
use skosh_data::value::Value;
use skosh_host::settings::MinionSettings;
use smol::Task;

use super::agent::Agent;

/// Each beacon's name, its options and its task.
#[derive(Default)]
pub(super) struct Beacons(RefCell<Vec<(String, Value, Task<()>)>>);

impl Agent {
    /// Reads the beacons again. One whose options are unchanged goes on undisturbed.
    #[cfg(feature = "beacons")]
    pub(super) fn arrange_beacons(
        self: &Rc<Self>,
        settings: &MinionSettings,
        policy: &PillarPolicy,
    ) {
        use crate::modules::beacons;
        let (mut old, mut tasks) = (self.beacons.0.take(), self.beacons.0.borrow_mut());
        for (name, options) in beacons::in_effect(settings, policy) {
            let before = old.iter().position(|it| (&it.0, &it.1) == (&name, &options));
            tasks.push(before.map(|index| old.swap_remove(index)).unwrap_or_else(|| {
                let (agent, entry) = (self.clone(), (name.clone(), options.clone()));
                let watch = async move {
                    let send = |event| agent.add_event(event);
                    beacons::watch(&agent.shared, &entry.0, &entry.1, &send).await;
                };
                (name, options, self.executor.spawn(watch))
            }));
        }
    }

    #[cfg(not(feature = "beacons"))]
    pub(super) fn arrange_beacons(
        self: &Rc<Self>,
        settings: &MinionSettings,
        policy: &PillarPolicy,
    ) {
        let mut given =
            [&settings.written, &policy.0].into_iter().filter_map(|it| it.get("beacons"));
        if given.any(skosh_data::output::is_truthy) {
            log::error!("`beacons` will not run: this build leaves out the module 'beacons'");
        }
    }
}
