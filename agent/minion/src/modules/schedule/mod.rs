//! `schedule`: the jobs that a minion runs by itself.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("schedule") };
