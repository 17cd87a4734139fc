//! `status`: the machine's load, memory and uptime.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "status", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "status.loadavg",
        summary: "Returns the load over 1, 5 and 15 minutes. Not on Windows.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.meminfo",
        summary: "Returns the system's figures of memory.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "status.uptime",
        summary: "Returns how long the machine has been up.",
        read_only: true,
        ..Function::DEFAULT
    },
];
