//! `pillar`: the data that the master holds for a minion.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pillar", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pillar.get",
        summary: "Returns a pillar value by a path such as site:rack.",
        parameters: &[&[
            required("key"),
            optional("default", Text("")),
            optional("merge", Bool(false)),
            optional("merge_nested_lists", Nil),
            optional("delimiter", Text(":")),
            optional("pillarenv", Nil),
            optional("saltenv", Nil),
            optional("unmask", Nil),
        ]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.item",
        summary: "Returns the named pillar values as a map.",
        parameters: &[&[
            REST,
            optional("default", Nil),
            optional("delimiter", Nil),
            optional("pillarenv", Nil),
            optional("saltenv", Nil),
            optional("unmask", Nil),
        ]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.items",
        summary: "Returns this minion's pillar, fresh from the master.",
        parameters: &[&[
            REST,
            optional("pillar", Nil),
            optional("pillar_enc", Nil).refused(),
            optional("pillarenv", Nil),
            optional("saltenv", Nil),
            optional("unmask", Nil),
        ]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
];
