//! `module`: calling execution functions from a state.

pub(super) mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("module") };
