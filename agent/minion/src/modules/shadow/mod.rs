//! `shadow`: users' passwords and their ageing.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("shadow") };
