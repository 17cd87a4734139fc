//! `kmod`: the kernel's modules.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "kmod", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("mod")];
const PERSIST: &[Parameter] = &[optional("persist", Bool(false))];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "kmod.available",
        summary: "Returns the modules that could be loaded.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.check_available",
        summary: "Returns whether a module could be loaded.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.is_loaded",
        summary: "Returns whether a module is loaded.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.load",
        summary: "Loads a module, and with `persist` at each boot.",
        parameters: &[NAME, PERSIST],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.lsmod",
        summary: "Returns the loaded modules, with their sizes and users.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.mod_list",
        summary: "Returns the loaded modules, or those that a boot loads.",
        parameters: &[&[optional("only_persist", Bool(false))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "kmod.remove",
        summary: "Unloads a module.",
        parameters: &[NAME, PERSIST, &[optional("comment", Bool(true))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "kmod.absent",
        summary: "Keeps kernel modules unloaded.",
        arguments: &[Honoured(&["persist", "comment", "mods"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "kmod.present",
        summary: "Keeps kernel modules loaded.",
        arguments: &[Honoured(&["persist", "mods"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
