//! `win_path`: the machine's `PATH` on Windows.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "win_path", functions: FUNCTIONS, states: STATES };

const REHASH: Parameter =
    optional("rehash", Bool(true)).no_effect("a service cannot reach the windows of users");

const FUNCTIONS: &[Function] = &[
    Function {
        name: "win_path.add",
        summary: "Adds a folder to the machine's PATH, or moves it to an index. Windows only.",
        parameters: &[&[required("path"), optional("index", Nil), NAMED_ONLY, REHASH]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "win_path.exists",
        summary: "Returns whether a folder is on the machine's PATH. Windows only.",
        parameters: &[&[required("path")]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "win_path.get_path",
        summary: "Returns the folders of the machine's PATH. Windows only.",
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "win_path.remove",
        summary: "Takes a folder off the machine's PATH. Windows only.",
        parameters: &[&[required("path"), NAMED_ONLY, REHASH]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "win_path.absent",
        summary: "Keeps a folder off the machine's PATH.",
        systems: Systems::Windows,
        ..State::DEFAULT
    },
    State {
        name: "win_path.exists",
        summary: "Keeps a folder on the machine's PATH. Later commands see it at once, and users when they next log on.",
        arguments: &[Honoured(&["index"])],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
];
