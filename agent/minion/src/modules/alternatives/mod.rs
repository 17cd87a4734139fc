//! `alternatives`: the links by which a system chooses among programs that do the same.

mod functions;
mod group;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    states: states::BODIES,
    ..Module::named("alternatives")
};
