//! `grains`: facts about the machine.

mod edit;
mod file;
pub(super) mod functions;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("grains")
};
