//! `host`: the states for the machine's hosts file.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "host", functions: &[], states: STATES };

const STATES: &[State] = &[
    State {
        name: "host.absent",
        summary: "Removes a name from addresses in the hosts file.",
        arguments: &[Honoured(&["ip"])],
        ..State::DEFAULT
    },
    State {
        name: "host.only",
        summary: "Keeps just these names for an address in the hosts file.",
        arguments: &[Honoured(&["hostnames"])],
        ..State::DEFAULT
    },
    State {
        name: "host.present",
        summary: "Keeps a name for addresses in the hosts file.",
        arguments: &[Honoured(&["ip", "comment", "clean"])],
        ..State::DEFAULT
    },
];
