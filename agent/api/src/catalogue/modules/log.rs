//! `log`: the minion's own log.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "log", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "log.tail",
    summary: "Returns the last lines of the minion's own log. Salt has no such function.",
    parameters: &[&[optional("lines", Int(50))]],
    read_only: true,
    ..Function::DEFAULT
}];
