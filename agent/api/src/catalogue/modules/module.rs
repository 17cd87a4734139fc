//! `module`: calling execution functions from a state.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "module", functions: &[], states: STATES };

const ARGUMENTS: &[Arguments] = &[Honoured(&["runas"]), Refused(&["returner"]), AnyOther];

const STATES: &[State] = &[
    State {
        name: "module.run",
        summary: "Calls functions, in either of Salt's forms.",
        arguments: ARGUMENTS,
        ..State::DEFAULT
    },
    State {
        name: "module.wait",
        summary: "Calls functions only when something that it watches has changed.",
        arguments: ARGUMENTS,
        ..State::DEFAULT
    },
];
