//! `pillar`: the data that the master holds for a minion.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pillar", functions: FUNCTIONS, states: &[] };

const ITEMS: &[Parameter] = &[
    REST,
    optional("pillar", Nil),
    optional("pillar_enc", Nil).refused(),
    optional("pillarenv", Nil),
    optional("saltenv", Nil),
    optional("unmask", Nil),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pillar.data",
        summary: "The same as pillar.items.",
        parameters: &[ITEMS],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.filter_by",
        summary: "Returns the row of a table that a pillar value chooses.",
        parameters: &[&[
            required("lookup_dict"),
            required("pillar"),
            optional("merge", Nil),
            optional("default", Text("default")),
            optional("base", Nil),
        ]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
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
        parameters: &[ITEMS],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.keys",
        summary: "Returns the keys of the map at a path in the pillar.",
        parameters: &[&[
            required("key"),
            optional("delimiter", Text(":")),
            optional("unmask", Nil).no_effect("keys are never masked"),
        ]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.ls",
        summary: "Returns the keys at the top of the pillar.",
        parameters: &[ITEMS],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.obfuscate",
        summary: "Returns the pillar with the name of each value's type in its place.",
        parameters: &[ITEMS],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "pillar.raw",
        summary: "Returns the pillar, or what is under one key at its top.",
        parameters: &[&[optional("key", Nil), optional("unmask", Nil)]],
        read_only: true,
        needs_master: true,
        ..Function::DEFAULT
    },
];
