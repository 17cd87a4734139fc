//! `service`: the machine's services.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "service", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("name")];
const STOPPING: &[Parameter] = &[required("name"), optional("no_block", Bool(false))];
const UNMASKING: &[Parameter] =
    &[optional("unmask", Bool(false)), optional("unmask_runtime", Bool(false))];
const MASKING: &[Parameter] =
    &[required("name"), optional("runtime", Bool(false)), optional("root", Nil).refused()];
const OPTIONS: Arguments = Honoured(&["sig", "unmask", "unmask_runtime", "no_block"]);
const FULL_RESTART: Arguments =
    NoEffect(&["full_restart"], "no service manager that Skosh knows has such a restart");
const RUNTIME: &[Arguments] = &[Honoured(&["runtime"])];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "service.available",
        summary: "Returns whether the machine has the service.",
        parameters: &[NAME],
        ..Function::DEFAULT
    },
    Function {
        name: "service.disable",
        summary: "Keeps a service from starting at boot.",
        parameters: &[STOPPING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.disabled",
        summary: "Returns whether a service is kept from starting at boot.",
        parameters: &[NAME],
        ..Function::DEFAULT
    },
    Function {
        name: "service.enable",
        summary: "Has a service start at boot.",
        parameters: &[STOPPING, UNMASKING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.enabled",
        summary: "Returns whether a service starts at boot.",
        parameters: &[NAME],
        ..Function::DEFAULT
    },
    Function {
        name: "service.force_reload",
        summary: "Reloads a service, or restarts one that cannot reload. Not on Windows.",
        parameters: &[STOPPING, UNMASKING],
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
        name: "service.get_running",
        summary: "Returns the names of systemd's running units.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.get_static",
        summary: "Returns the names of systemd's static units.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.mask",
        summary: "Keeps a unit of systemd from being started at all.",
        parameters: &[MASKING],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.masked",
        summary: "Returns whether a unit of systemd is masked.",
        parameters: &[MASKING],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.missing",
        summary: "Returns whether the machine lacks the service.",
        parameters: &[NAME],
        ..Function::DEFAULT
    },
    Function {
        name: "service.reload",
        summary: "Has a service read its settings again. Not on Windows.",
        parameters: &[STOPPING, UNMASKING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.restart",
        summary: "Restarts a service. The minion's own restarts after the job has returned.",
        parameters: &[STOPPING, UNMASKING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.show",
        summary: "Returns the properties of a unit of systemd.",
        parameters: &[&[required("name"), optional("root", Nil).refused()]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.start",
        summary: "Starts a service.",
        parameters: &[STOPPING, UNMASKING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.status",
        summary: "Returns whether a service is running, or a map for a glob.",
        parameters: &[&[required("name"), optional("sig", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "service.stop",
        summary: "Stops a service.",
        parameters: &[STOPPING],
        ..Function::DEFAULT
    },
    Function {
        name: "service.systemctl_reload",
        summary: "Has systemd read its units again.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "service.unmask",
        summary: "Lifts the mask of a unit of systemd.",
        parameters: &[MASKING],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "service.dead",
        summary: "Keeps a service stopped.",
        arguments: &[Honoured(&["enable", "init_delay"]), OPTIONS, FULL_RESTART],
        ..State::DEFAULT
    },
    State {
        name: "service.disabled",
        summary: "Keeps a service from starting at boot.",
        arguments: &[OPTIONS, FULL_RESTART],
        ..State::DEFAULT
    },
    State {
        name: "service.enabled",
        summary: "Has a service start at boot.",
        arguments: &[OPTIONS, FULL_RESTART],
        ..State::DEFAULT
    },
    State {
        name: "service.masked",
        summary: "Keeps a unit of systemd from being started at all.",
        arguments: RUNTIME,
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "service.running",
        summary: "Keeps a service running, and restarts or reloads it for `watch`.",
        arguments: &[Honoured(&["enable", "reload", "force", "init_delay"]), OPTIONS, FULL_RESTART],
        ..State::DEFAULT
    },
    State {
        name: "service.unmasked",
        summary: "Lifts the mask of a unit of systemd.",
        arguments: RUNTIME,
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
