//! `log`: the minion's own log.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "log", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    writer("log.critical"),
    writer("log.debug"),
    writer("log.error"),
    writer("log.exception"),
    writer("log.info"),
    Function {
        name: "log.tail",
        summary: "Returns the last lines of the minion's own log. Salt has no such function.",
        parameters: &[&[optional("lines", Int(50))]],
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    writer("log.warning"),
];

const fn writer(name: &'static str) -> Function {
    const PARAMETERS: &[Parameter] = &[required("message")];
    let summary = "Writes a message to the minion's log, at this level.";
    Function { name, summary, parameters: &[PARAMETERS], ..Function::DEFAULT }
}
