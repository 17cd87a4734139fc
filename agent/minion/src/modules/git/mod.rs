//! `git`: repositories and their settings.
//!
//! `repository` runs git and reads its answers, and `config` does so for its settings.

mod config;
mod functions;
mod repository;
#[cfg(feature = "state")]
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("git")
};
