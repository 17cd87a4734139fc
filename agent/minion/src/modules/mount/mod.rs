//! `mount`: file systems and swap, on Linux.

mod active;
mod fstab;
mod functions;
mod options;
mod states;
mod tools;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("mount") };
