//! `pillar`: the data that the master holds for a minion. Each call asks the master, since the
//! minion keeps only the pillar's policy.

pub(super) mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("pillar") };
