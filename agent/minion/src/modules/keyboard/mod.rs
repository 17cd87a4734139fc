//! `keyboard`: the layout of the machine's keyboard.

mod functions;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("keyboard") };
