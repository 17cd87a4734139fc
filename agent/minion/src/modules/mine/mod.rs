//! `mine`: results that minions leave with their master, for other minions to read.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("mine") };
