//! `pip`: Python's packages.

pub(super) mod command;
mod functions;
#[cfg(feature = "state")]
mod requirement;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("pip")
};
