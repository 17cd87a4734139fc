//! `disk`: file systems.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "disk", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "disk.usage",
    summary: "Returns the size and use of each mounted file system.",
    parameters: &[&[optional("args", Nil).refused()]],
    ..Function::DEFAULT
}];
