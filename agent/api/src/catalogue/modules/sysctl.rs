//! `sysctl`: kernel settings.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "sysctl", functions: &[], states: STATES };

const STATES: &[State] = &[State {
    name: "sysctl.present",
    summary: "Sets a kernel setting, now and at boot.",
    arguments: &[Honoured(&["value", "config"])],
    systems: Systems::Unix,
    ..State::DEFAULT
}];
