//! `http`: queries of web servers. The minion speaks plain HTTP itself, and its master speaks HTTPS for it.

mod functions;
mod plain;
pub(super) mod request;
#[cfg(feature = "state")]
mod states;
mod url;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("http")
};
