//! `environ`: the minion's environment variables.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "environ", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "environ.get",
    summary: "Returns one of the minion's environment variables.",
    parameters: &[&[required("key"), optional("default", Text(""))]],
    read_only: true,
    ..Function::DEFAULT
}];
