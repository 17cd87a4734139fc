//! `host`: the states for the machine's hosts file. The functions for it are `hosts`.

mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("host") };
