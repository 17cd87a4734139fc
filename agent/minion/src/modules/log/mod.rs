//! `log`: the minion's own log.

pub(super) mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("log") };
