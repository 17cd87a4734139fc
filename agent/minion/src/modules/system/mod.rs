//! `system`: stopping the machine, and naming it.

mod functions;
#[cfg(all(windows, feature = "state"))]
mod states;
#[cfg(windows)]
mod windows;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(all(windows, feature = "state"))]
    states: states::BODIES,
    ..Module::named("system")
};
