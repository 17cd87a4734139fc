//! `config`: looking a key up in the settings, grains and pillar.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("config") };
