//! `schedule`: the jobs that a minion runs by itself.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "schedule", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "schedule.list",
    summary: "Returns the schedule from the settings and the pillar, with the fault of each wrong entry.",
    parameters: &[&[
        optional("show_all", Bool(false)),
        optional("show_disabled", Bool(true)),
        optional("where", Nil),
        optional("return_yaml", Bool(true)),
        optional("offline", Bool(false)).refused(),
    ]],
    read_only: true,
    ..Function::DEFAULT
}];
