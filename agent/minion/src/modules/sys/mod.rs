//! `sys`: the list of functions and their help.

pub(super) mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("sys") };
