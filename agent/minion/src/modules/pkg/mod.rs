//! `pkg`: packages.

mod arguments;
mod functions;
mod holds;
mod manager;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("pkg")
};
