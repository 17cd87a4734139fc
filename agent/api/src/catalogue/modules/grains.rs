//! `grains`: facts about the machine.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "grains", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "grains.append",
        summary: "Adds a value, or each of a list, to a grain that is a list.",
        parameters: &[&[
            required("key"),
            required("val"),
            optional("convert", Bool(false)),
            optional("delimiter", Text(":")),
        ]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.delkey",
        summary: "Removes a grain that was set. A list or a map needs force.",
        parameters: &[&[required("key"), optional("force", Bool(false))]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.delval",
        summary: "Sets a grain to None, or removes it if destructive.",
        parameters: &[&[
            required("key"),
            optional("destructive", Bool(false)),
            optional("force", Bool(false)),
        ]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.equals",
        summary: "Returns whether a grain has this value, compared as text.",
        parameters: &[&[required("key"), required("value")]],
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.filter_by",
        summary: "Returns the row of a table whose key matches a grain.",
        parameters: &[&[
            required("lookup_dict"),
            optional("grain", Text("os_family")),
            optional("merge", Nil),
            optional("default", Text("default")),
            optional("base", Nil),
        ]],
        read_only: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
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
        urgent: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.has_value",
        summary: "Returns whether a grain exists.",
        parameters: &[&[required("key")]],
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
        urgent: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.items",
        summary: "Returns all grains. With sanitize, the machine's names are masked.",
        parameters: &[&[optional("sanitize", Bool(false))]],
        read_only: true,
        urgent: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.ls",
        summary: "Returns the names of all grains.",
        read_only: true,
        urgent: true,
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.remove",
        summary: "Takes a value out of a grain that is a list.",
        parameters: &[&[required("key"), required("val"), optional("delimiter", Text(":"))]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
    Function {
        name: "grains.set",
        summary: "Sets a grain, or a value inside one. Replacing a list or a map needs force.",
        parameters: &[&[
            required("key"),
            optional("val", Text("")),
            optional("force", Bool(false)),
            optional("destructive", Bool(false)),
            optional("delimiter", Text(":")),
        ]],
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
    Function {
        name: "grains.setvals",
        summary: "Sets several grains for good.",
        parameters: &[&[
            required("grains"),
            optional("destructive", Bool(false)),
            optional("refresh_pillar", Bool(true)),
        ]],
        grains: GrainsNeeded::All,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "grains.absent",
        summary: "Sets a grain to None, or removes it if `destructive`.",
        arguments: &[Honoured(&["destructive", "delimiter", "force"])],
        ..State::DEFAULT
    },
    State {
        name: "grains.append",
        summary: "Adds a value to an existing grain that is a list.",
        arguments: &[Honoured(&["value", "convert", "delimiter"])],
        ..State::DEFAULT
    },
    State {
        name: "grains.exists",
        summary: "Fails unless a grain exists.",
        arguments: &[Honoured(&["delimiter"])],
        ..State::DEFAULT
    },
    State {
        name: "grains.list_absent",
        summary: "Keeps values out of a grain that is a list.",
        arguments: &[Honoured(&["value", "delimiter"])],
        ..State::DEFAULT
    },
    State {
        name: "grains.list_present",
        summary: "Keeps values in a grain that is a list.",
        arguments: &[Honoured(&["value", "delimiter"])],
        ..State::DEFAULT
    },
    State {
        name: "grains.present",
        summary: "Keeps a grain, or a value inside one, at a value.",
        arguments: &[Honoured(&["value", "delimiter", "force"])],
        ..State::DEFAULT
    },
];
