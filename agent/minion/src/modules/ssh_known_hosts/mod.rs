//! `ssh_known_hosts`: the keys by which hosts are known.

mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { states: states::BODIES, ..Module::named("ssh_known_hosts") };
