//! `file`: files, folders and links.
//!
//! The work that a function and a state share is beside them: in `edit` for text files, and in
//! `backups`, `empty_folders`, `patching` and `times`.

pub(super) mod backups;
#[cfg(feature = "state")]
mod edit;
mod empty_folders;
mod functions;
#[cfg(feature = "state")]
mod given;
mod patching;
mod paths;
#[cfg(feature = "state")]
pub(super) mod states;
mod times;

use super::registry::Module;

pub(super) const MODULE: Module = Module {
    functions: functions::BODIES,
    #[cfg(feature = "state")]
    states: states::BODIES,
    ..Module::named("file")
};
