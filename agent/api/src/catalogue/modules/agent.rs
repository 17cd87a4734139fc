//! `agent`: updating, restarting and reconfiguring the minion itself. Salt has no such module.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "agent", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "agent.configure",
        summary: "Changes those settings, and undoes that unless a master accepts the minion in time.",
        parameters: &[&[
            NAMED_ONLY,
            optional("master", Nil),
            optional("master_finger", Nil),
            optional("id", Nil),
            optional("master_alive_interval", Nil),
            optional("trial_timeout", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "agent.restart",
        summary: "Restarts the minion, and returns once it is back.",
        urgent: true,
        restarts: true,
        ..Function::DEFAULT
    },
    Function {
        name: "agent.update",
        summary: "Runs the master's newest build, or that of `version`, and undoes that if it fails.",
        parameters: &[&[
            optional("version", Nil),
            NAMED_ONLY,
            optional("downgrade", Bool(false)),
            optional("force", Bool(false)),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
];
