//! `event`: sending events to the master.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "event", functions: FUNCTIONS, states: STATES };

const SENT: &[Arguments] = &[
    Honoured(&["data", "with_env", "with_grains", "with_pillar", "show_changed"]),
    Refused(&["preload"]),
    AnyOther,
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "event.fire_master",
        summary: "Puts an event with exactly this data on the master's stream.",
        parameters: &[&[required("data"), required("tag"), optional("preload", Nil).refused()]],
        ..Function::DEFAULT
    },
    Function {
        name: "event.send",
        summary: "Puts an event on the master's stream, and on Salt's bus behind a bridge.",
        parameters: &[&[
            required("tag"),
            optional("data", Nil),
            optional("preload", Nil).refused(),
            optional("with_env", Bool(false)),
            optional("with_grains", Bool(false)),
            optional("with_pillar", Bool(false)),
            optional("with_env_opts", Bool(false)),
            EXTRA,
        ]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "event.fire_master",
        summary: "The same as `event.send`.",
        arguments: SENT,
        ..State::DEFAULT
    },
    State {
        name: "event.send",
        summary: "Sends an event to the master.",
        arguments: SENT,
        ..State::DEFAULT
    },
    State {
        name: "event.wait",
        summary: "Sends an event only when something that it watches has changed.",
        arguments: SENT,
        ..State::DEFAULT
    },
];
