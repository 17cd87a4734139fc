//! `system`: rebooting the machine.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "system", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "system.reboot",
    summary: "Reboots the machine in so many minutes: by default at once, or on Windows in 5.",
    parameters: &[&[
        optional("at_time", Nil),
        NAMED_ONLY,
        optional("timeout", Nil),
        optional("in_seconds", Bool(false)),
    ]],
    restarts: true,
    ..Function::DEFAULT
}];
