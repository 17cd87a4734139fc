//! `state`: applying and showing states.

pub(super) mod functions;
mod kept_plan;
mod settings;
pub(crate) mod trial;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("state") };
