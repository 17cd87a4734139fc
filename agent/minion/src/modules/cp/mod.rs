//! `cp`: copying files to and from the master. Memory use does not grow with a file's size.

pub(super) mod cache;
pub(super) mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("cp") };
