//! `alternatives`: the links by which a system chooses among programs.

use super::prelude::*;

pub(super) const MODULE: Module =
    Module { name: "alternatives", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("name")];
const CHOICE: &[Parameter] = &[required("name"), required("path")];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "alternatives.auto",
        summary: "Chooses the path of the highest priority.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.check_exists",
        summary: "Returns whether a path is among the alternatives.",
        parameters: &[CHOICE],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.check_installed",
        summary: "Returns whether a path is the chosen one.",
        parameters: &[CHOICE],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.display",
        summary: "Describes the alternatives of a name.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.install",
        summary: "Adds an alternative.",
        parameters: &[&[
            required("name"),
            required("link"),
            required("path"),
            required("priority"),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.remove",
        summary: "Removes an alternative.",
        parameters: &[CHOICE],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.set",
        summary: "Chooses an alternative.",
        parameters: &[CHOICE],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.show_current",
        summary: "Returns the chosen path.",
        parameters: &[NAME],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "alternatives.show_link",
        summary: "Returns the link that leads to it.",
        parameters: &[NAME],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "alternatives.auto",
        summary: "Keeps the path of the highest priority chosen.",
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "alternatives.install",
        summary: "Adds an alternative.",
        arguments: &[Honoured(&["link", "path", "priority"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "alternatives.remove",
        summary: "Removes an alternative.",
        arguments: &[Honoured(&["path"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "alternatives.set",
        summary: "Keeps an alternative chosen.",
        arguments: &[Honoured(&["path"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
