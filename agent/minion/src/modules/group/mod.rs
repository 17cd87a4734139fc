//! `group`: groups of users.

mod functions;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("group") };
