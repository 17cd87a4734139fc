//! `beacon`: the states that keep a minion's beacons.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "beacon", functions: &[], states: STATES };

const STATES: &[State] = &[
    State {
        name: "beacon.absent",
        summary: "Keeps a beacon out of the settings.",
        arguments: &[Honoured(&["save"])],
        ..State::DEFAULT
    },
    State { name: "beacon.disabled", summary: "Stops a beacon from running.", ..State::DEFAULT },
    State { name: "beacon.enabled", summary: "Lets a beacon run.", ..State::DEFAULT },
    State {
        name: "beacon.present",
        summary: "Keeps a beacon, whose options are the state's other arguments.",
        arguments: &[Honoured(&["save"]), AnyOther],
        ..State::DEFAULT
    },
];
