//! `cron`: crontabs.

mod crontab;
mod functions;
mod jobs;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("cron") };
