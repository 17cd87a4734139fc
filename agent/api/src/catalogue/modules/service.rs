//! `service`: the machine's services.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "service", functions: FUNCTIONS, states: STATES };

const REFUSED: Arguments =
    Refused(&["sig", "unmask", "unmask_runtime", "no_block", "full_restart"]);

const FUNCTIONS: &[Function] = &[
    Function {
        name: "service.available",
        summary: "Returns whether the machine has the service.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.disable",
        summary: "Keeps a service from starting at boot.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.disabled",
        summary: "Returns whether a service is kept from starting at boot.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.enable",
        summary: "Has a service start at boot.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.enabled",
        summary: "Returns whether a service starts at boot.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.force_reload",
        summary: "Reloads a service, or restarts one that cannot reload. Not on Windows.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.get_all",
        summary: "Returns the names of all services.",
        ..Function::DEFAULT
    },
    Function {
        name: "service.get_disabled",
        summary: "Returns the names of the services that are kept from starting at boot.",
        ..Function::DEFAULT
    },
    Function {
        name: "service.get_enabled",
        summary: "Returns the names of the services that start at boot.",
        ..Function::DEFAULT
    },
    Function {
        name: "service.missing",
        summary: "Returns whether the machine lacks the service.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.reload",
        summary: "Has a service read its settings again. Not on Windows.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.restart",
        summary: "Restarts a service. The minion's own restarts after the job has returned.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.start",
        summary: "Starts a service.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.status",
        summary: "Returns whether a service is running, or a map for a glob.",
        parameters: &[&[required("name"), optional("sig", Nil).refused()]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.stop",
        summary: "Stops a service.",
        parameters: &[&[required("name")]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "service.dead",
        summary: "Keeps a service stopped.",
        arguments: &[Honoured(&["enable", "init_delay"]), REFUSED],
        ..State::DEFAULT
    },
    State {
        name: "service.disabled",
        summary: "Keeps a service from starting at boot.",
        arguments: &[REFUSED],
        ..State::DEFAULT
    },
    State {
        name: "service.enabled",
        summary: "Has a service start at boot.",
        arguments: &[REFUSED],
        ..State::DEFAULT
    },
    State {
        name: "service.running",
        summary: "Keeps a service running, and restarts or reloads it for `watch`.",
        arguments: &[Honoured(&["enable", "reload", "force", "init_delay"]), REFUSED],
        ..State::DEFAULT
    },
];
