//! `sysctl`: kernel settings, on Linux.

mod functions;
mod setting;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("sysctl") };
