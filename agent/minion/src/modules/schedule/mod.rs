//! `schedule`: the jobs that a minion runs by itself.

mod edit;
mod file;
mod functions;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("schedule")
};
