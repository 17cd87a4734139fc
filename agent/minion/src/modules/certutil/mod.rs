//! `certutil`: the machine's stores of certificates on Windows.

mod functions;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("certutil") };
