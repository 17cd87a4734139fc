//! `sysctl`: kernel settings.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "sysctl", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "sysctl.assign",
        summary: "Sets a kernel setting until the next boot.",
        parameters: &[&[required("name"), required("value")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "sysctl.default_config",
        summary: "Returns the file in which settings are saved.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "sysctl.get",
        summary: "Returns a kernel setting.",
        parameters: &[&[required("name")]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "sysctl.persist",
        summary: "Sets a kernel setting, now and at boot.",
        parameters: &[&[required("name"), required("value"), optional("config", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "sysctl.show",
        summary: "Returns the kernel's settings, or those in a file.",
        parameters: &[&[optional("config_file", Bool(false))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[State {
    name: "sysctl.present",
    summary: "Sets a kernel setting, now and at boot.",
    arguments: &[Honoured(&["value", "config"])],
    systems: Systems::Unix,
    ..State::DEFAULT
}];
