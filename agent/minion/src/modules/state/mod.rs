//! `state`: applying and showing states.

pub(super) mod functions;
mod settings;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("state") };
