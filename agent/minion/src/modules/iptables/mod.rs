//! `iptables`: the rules of Linux's packet filter.

mod functions;
mod listing;
mod rule;
#[cfg(feature = "state")]
mod states;
mod tool;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("iptables")
};
