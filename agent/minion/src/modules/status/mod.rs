//! `status`: the machine's load, counters, processes and masters.

mod functions;
#[cfg(unix)]
mod kernel;
mod masters;
mod running;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("status") };
