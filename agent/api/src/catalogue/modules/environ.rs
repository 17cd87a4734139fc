//! `environ`: the minion's environment variables.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "environ", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "environ.get",
        summary: "Returns one of the minion's environment variables.",
        parameters: &[&[required("key"), optional("default", Text(""))]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "environ.has_value",
        summary: "Returns whether a variable is set, and to this value if one is given.",
        parameters: &[&[required("key"), optional("value", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "environ.item",
        summary: "Returns the named variables as a map.",
        parameters: &[&[required("keys"), optional("default", Text(""))]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "environ.items",
        summary: "Returns all of the minion's environment variables.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "environ.setenv",
        summary: "Sets variables for the rest of the job, or with update_minion for later jobs too.",
        parameters: &[&[
            required("environ"),
            optional("false_unsets", Bool(false)),
            optional("clear_all", Bool(false)),
            optional("update_minion", Bool(false)),
            optional("permanent", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "environ.setval",
        summary: "Sets a variable for the rest of the job.",
        parameters: &[&[
            required("key"),
            required("val"),
            optional("false_unsets", Bool(false)),
            optional("permanent", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[State {
    name: "environ.setenv",
    summary: "Sets variables for the rest of the run, or with `update_minion` for later jobs too.",
    arguments: &[Honoured(&["value", "false_unsets", "clear_all", "update_minion", "permanent"])],
    ..State::DEFAULT
}];
