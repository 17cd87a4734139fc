//! `locale`: the machine's locales.

mod functions;
mod locales;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("locale") };
