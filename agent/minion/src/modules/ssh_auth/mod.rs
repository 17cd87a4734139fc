//! `ssh_auth`: the keys that may log in as a user.

mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("ssh_auth") };
