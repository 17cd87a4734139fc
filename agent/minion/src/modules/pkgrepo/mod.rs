//! `pkgrepo`: package repositories.

mod key;
mod source;
mod source_files;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("pkgrepo") };
