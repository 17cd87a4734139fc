//! `cmd`: running commands and scripts.

mod functions;
#[cfg(feature = "state")]
mod stateful;
#[cfg(feature = "state")]
pub(super) mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("cmd")
};
