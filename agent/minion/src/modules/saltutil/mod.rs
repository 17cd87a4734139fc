//! `saltutil`: watching and ending jobs, and refreshing grains and pillar.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("saltutil") };
