//! `http`: queries of web servers. The master sends those that go over HTTPS to a public address.

mod functions;
pub(super) mod request;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("http")
};
