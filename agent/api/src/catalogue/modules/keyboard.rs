//! `keyboard`: the layout of the machine's keyboard.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "keyboard", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "keyboard.get_sys",
        summary: "Returns the system's keyboard layout.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "keyboard.set_sys",
        summary: "Sets the system's keyboard layout, from the next boot.",
        parameters: &[&[required("layout")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[State {
    name: "keyboard.system",
    summary: "Keeps the system's keyboard layout, which holds from the next boot.",
    systems: Systems::Unix,
    ..State::DEFAULT
}];
