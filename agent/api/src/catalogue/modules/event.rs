//! `event`: sending events to the master.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "event", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "event.send",
    summary: "Puts an event on the master's stream, and on Salt's bus behind a bridge.",
    parameters: &[&[
        required("tag"),
        optional("data", Nil),
        optional("preload", Nil).refused(),
        optional("with_env", Bool(false)),
        optional("with_grains", Bool(false)),
        optional("with_pillar", Bool(false)).refused(),
        optional("with_env_opts", Bool(false)).refused(),
        EXTRA,
    ]],
    needs_master: true,
    ..Function::DEFAULT
}];
