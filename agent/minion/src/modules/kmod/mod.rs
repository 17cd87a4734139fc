//! `kmod`: the kernel's modules, on Linux.

mod functions;
mod kernel;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("kmod") };
