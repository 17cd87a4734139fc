//! `hosts`: the names in the machine's hosts file. The states for it are `host`.

pub(super) mod file;
mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("hosts") };
