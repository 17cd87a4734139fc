//! `ini`: the sections and options of an INI file.

mod document;
mod functions;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("ini")
};
