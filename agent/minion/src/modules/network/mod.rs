//! `network`: interfaces, addresses, routes and probes.

mod addresses;
mod functions;
#[cfg(unix)]
mod hostname;
mod probes;
#[cfg(unix)]
mod tables;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("network") };
