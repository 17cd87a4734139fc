//! `group`: groups of users.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "group", functions: &[], states: STATES };

const STATES: &[State] = &[
    State {
        name: "group.absent",
        summary: "Removes a group.",
        arguments: &[Refused(&["local"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "group.present",
        summary: "Keeps a group and its members.",
        arguments: &[
            Honoured(&["gid", "system", "members", "addusers", "delusers", "non_unique"]),
            Refused(&["local"]),
        ],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
