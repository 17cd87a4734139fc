//! `remote`: the minion's end of `skosh-remote`. A session is a job, so it has a job's history,
//! blackout and signals, and it lasts for as long as its stream does.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, ..Module::named("remote") };
