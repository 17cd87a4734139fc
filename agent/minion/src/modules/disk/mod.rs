//! `disk`: file systems.

mod details;
mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("disk") };
