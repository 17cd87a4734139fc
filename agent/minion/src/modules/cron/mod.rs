//! `cron`: crontabs.

mod crontab;
mod states;

use super::registry::Module;

pub(super) const MODULE: Module = Module { states: states::BODIES, ..Module::named("cron") };
