//! `beacons`: watches on the machine that send events, with Salt's options, tags and data.
//!
//! `entry` reads one beacon's options into a probe, which is one of `figures`, `services`, `lines`
//! and `inotify`. The agent gives each beacon a task, which runs [`watch`].

mod entry;
mod figures;
mod functions;
#[cfg(target_os = "linux")]
mod inotify;
mod lines;
mod services;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;
mod watch;

use skosh_api::{
    policy::{BEACONS, PillarPolicy},
    schedule::ENABLED,
};
use skosh_data::{
    output::is_truthy,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

pub(crate) use self::watch::watch;
use super::registry::Module;
use crate::job::arguments::text;

/// How many beacons run. Later ones are named in the log.
const MAX_BEACONS: usize = 64;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("beacons") };

/// The beacons of the settings, with the changes that jobs have made.
fn own(settings: &MinionSettings) -> Map {
    settings.written.get(BEACONS).and_then(Value::as_map).cloned().unwrap_or_default()
}

/// As in Salt, the settings win over the pillar, name by name.
fn merged(mut pillar: Map, own: Map) -> Map {
    own.0.into_iter().for_each(|(name, options)| pillar.insert(name, options));
    pillar
}

/// The name and the options of each beacon, unless all are switched off.
pub(crate) fn in_effect(settings: &MinionSettings, policy: &PillarPolicy) -> Vec<(String, Value)> {
    let pillar = policy.beacons().unwrap_or_else(|why| {
        log::error!("the pillar's beacons will not run: {why}");
        Map::new()
    });
    if settings.written.get(BEACONS).is_some_and(|it| is_truthy(it) && it.as_map().is_none()) {
        log::error!("the settings' beacons will not run: expected a map");
    }
    let (mut all, mut entries) = (merged(pillar, own(settings)), Vec::new());
    if all.remove(ENABLED).is_none_or(|is_on| is_truthy(&is_on)) {
        for (name, options) in all.0 {
            match entries.len() {
                MAX_BEACONS => entry::complain(&text(&name), &too_many()),
                _ => entries.push((text(&name), options)),
            }
        }
    }
    entries
}

fn too_many() -> crate::job::Failure {
    format!("there can be at most {MAX_BEACONS} beacons").into()
}
