//! `sys`: the list of functions and their help.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "sys", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "sys.argspec",
        summary: "Returns the parameters of all functions, or of a module, name or glob.",
        parameters: &[&[optional("module", Text(""))]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.doc",
        summary: "Returns the help of all functions, or of the given modules, names or globs.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.list_functions",
        summary: "Returns the names of all functions, or of the given modules, names or globs. A program in `modules.d` is `NAME.*`.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.list_modules",
        summary: "Returns the names of the modules that have functions.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.list_state_functions",
        summary: "Returns the names of all states, or of the given modules, names or globs.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.list_state_modules",
        summary: "Returns the names of the modules that have states.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.reload_modules",
        summary: "Does nothing: `modules.d` is read anew for each call.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "sys.state_doc",
        summary: "Returns the help of all states, or of the given modules, names or globs.",
        parameters: &[&[REST]],
        read_only: true,
        ..Function::DEFAULT
    },
];
