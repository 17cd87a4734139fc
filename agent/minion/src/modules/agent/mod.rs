//! `agent`: updating, restarting and reconfiguring the minion itself. The result of an
//! update or a restart is sent by the next run of the program.

mod functions;

use super::registry::Module;

pub(super) const MODULE: Module = Module { functions: functions::BODIES, ..Module::named("agent") };
