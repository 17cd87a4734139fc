//! `win_path`: the machine's `PATH` on Windows.

mod folders;
mod functions;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("win_path") };
