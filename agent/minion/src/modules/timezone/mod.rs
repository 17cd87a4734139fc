//! `timezone`: the machine's time zone, and whether its hardware clock keeps UTC.

mod functions;
mod states;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
use self::unix as zone;
#[cfg(windows)]
use self::windows as zone;
use super::registry::Module;

pub(super) const MODULE: Module =
    Module { functions: functions::BODIES, states: states::BODIES, ..Module::named("timezone") };
