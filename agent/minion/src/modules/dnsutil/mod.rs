//! `dnsutil`: names and their addresses.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("dnsutil") };
