//! `service`: the machine's services.

mod functions;
#[cfg(all(unix, feature = "state"))]
mod masks;
#[cfg(feature = "state")]
mod states;
#[cfg(unix)]
mod units;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("service")
};
