//! `mine`: results that minions leave with their master, for other minions to read.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "mine", functions: FUNCTIONS, states: &[] };

const ASKS_MASTER: Function = Function { needs_master: true, ..Function::DEFAULT };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "mine.delete",
        summary: "Removes one of this minion's entries from the mine.",
        parameters: &[&[required("fun")]],
        ..ASKS_MASTER
    },
    Function {
        name: "mine.flush",
        summary: "Removes all of this minion's entries from the mine.",
        ..ASKS_MASTER
    },
    Function {
        name: "mine.get",
        summary: "Returns what the targeted minions have in the mine under a name.",
        parameters: &[&[
            required("tgt"),
            required("fun"),
            optional("tgt_type", Text("glob")),
            optional("exclude_minion", Bool(false)),
        ]],
        read_only: true,
        ..ASKS_MASTER
    },
    Function {
        name: "mine.send",
        summary: "Runs a function, or `mine_function`, and puts its result in the mine.",
        parameters: &[&[required("name"), REST, EXTRA]],
        ..ASKS_MASTER
    },
    Function {
        name: "mine.update",
        summary: "Runs the `mine_functions` of the settings and pillar, and puts their results in the mine.",
        parameters: &[&[optional("clear", Bool(false)), optional("mine_functions", Nil)]],
        ..ASKS_MASTER
    },
    Function {
        name: "mine.valid",
        summary: "Returns those of the `mine_functions` that this minion has.",
        read_only: true,
        ..ASKS_MASTER
    },
];
