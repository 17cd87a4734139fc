//! `remote`: the jobs behind `skosh-remote`. Salt has no such module.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "remote", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "remote.forward",
        summary: "Carries the connections of `skosh-remote forward` to host and port.",
        parameters: &[&[required("host"), required("port")]],
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "remote.shell",
        summary: "Runs the shell of `skosh-remote shell`, in a terminal of the kind `term` if given.",
        parameters: &[&[
            NAMED_ONLY,
            optional("term", Nil),
            optional("rows", Nil),
            optional("columns", Nil),
        ]],
        urgent: true,
        ..Function::DEFAULT
    },
];
