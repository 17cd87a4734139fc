//! `sys`: the list of functions and their help.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "sys", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "sys.doc",
        summary: "Returns the help of all functions, or of the given modules, names or globs.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.list_functions",
        summary: "Returns the names of all functions, or of the given modules, names or globs.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
];
