//! `ps`: processes, and the use of processors, memory and disks.

mod functions;
pub(super) mod machine;
pub(super) mod processes;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("ps") };
