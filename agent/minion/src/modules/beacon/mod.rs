//! `beacon`: the states that keep a minion's beacons.

mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("beacon") };
