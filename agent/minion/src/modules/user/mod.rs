//! `user`: user accounts.

mod functions;
#[cfg(all(unix, feature = "state"))]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(all(unix, feature = "state"))]
    states: states::BODIES,
    ..Module::named("user")
};
