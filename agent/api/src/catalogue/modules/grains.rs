//! `grains`: facts about the machine.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "grains", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "grains.get",
        summary: "Returns a grain, or a value inside one, by a path such as site:rack.",
        parameters: &[&[
            required("key"),
            optional("default", Text("")),
            optional("delimiter", Text(":")),
            optional("ordered", Bool(true)).no_effect("maps always keep their order"),
        ]],
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.item",
        summary: "Returns the named grains as a map.",
        parameters: &[&[
            REST,
            optional("default", Text("")),
            optional("delimiter", Text(":")),
            optional("sanitize", Bool(false)),
        ]],
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.items",
        summary: "Returns all grains. With sanitize, the machine's names are masked.",
        parameters: &[&[optional("sanitize", Bool(false))]],
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.ls",
        summary: "Returns the names of all grains.",
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.setval",
        summary: "Sets a grain for good, in the file grains beside the settings.",
        parameters: &[&[
            required("key"),
            required("val"),
            optional("destructive", Bool(false)),
            optional("refresh_pillar", Bool(true)),
        ]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
];
