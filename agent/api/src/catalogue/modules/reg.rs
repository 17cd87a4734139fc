//! `reg`: the Windows registry.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "reg", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "reg.delete_value",
        summary: "Deletes a registry value, or returns None if there is none. Windows only.",
        parameters: &[&[
            required("hive"),
            required("key"),
            optional("vname", Nil),
            optional("use_32bit_registry", Bool(false)),
        ]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "reg.read_value",
        summary: "Returns a registry value with its type. Windows only.",
        parameters: &[&[
            required("hive"),
            required("key"),
            optional("vname", Nil),
            optional("use_32bit_registry", Bool(false)),
        ]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "reg.set_value",
        summary: "Sets a registry value, and makes its key if need be. Windows only.",
        parameters: &[&[
            required("hive"),
            required("key"),
            optional("vname", Nil),
            optional("vdata", Nil),
            optional("vtype", Text("REG_SZ")),
            optional("use_32bit_registry", Bool(false)),
            optional("volatile", Bool(false)),
        ]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "reg.absent",
        summary: "Removes a registry value. Windows only.",
        arguments: &[Honoured(&["vname", "use_32bit_registry"])],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
    State {
        name: "reg.present",
        summary: "Keeps a registry value. Windows only.",
        arguments: &[
            Honoured(&["vname", "vdata", "vtype", "use_32bit_registry"]),
            WINDOWS_PERMISSIONS,
            WINDOWS_INHERITANCE,
        ],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
];
