//! `config`: looking a key up in the settings, grains and pillar.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "config", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[Function {
    name: "config.get",
    summary: "Returns the first of a setting, a grain and a pillar value that has this key.",
    parameters: &[&[
        required("key"),
        optional("default", Text("")),
        optional("delimiter", Text(":")),
        optional("merge", Nil),
        optional("omit_opts", Bool(false)),
        optional("omit_pillar", Bool(false)),
        optional("omit_master", Bool(false)),
        optional("omit_grains", Bool(false)),
    ]],
    read_only: true,
    needs_master: true,
    ..Function::DEFAULT
}];
