//! `ssh`: the keys that may log in, and those of known hosts. `ssh_auth` and `ssh_known_hosts`
//! have the states.

pub(super) mod authorized;
mod functions;
mod key;
mod key_file;
pub(super) mod known_hosts;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("ssh") };
