//! `status`: the machine's load, memory and uptime.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("status") };
