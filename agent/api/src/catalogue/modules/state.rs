//! `state`: applying and showing states.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "state", functions: FUNCTIONS, states: &[] };

/// Salt prints the results of these as states too, but the minion does not have them.
pub(in crate::catalogue) const UNIMPLEMENTED_STATE_RUNS: [&str; 2] = ["state.sls_id", "state.test"];

/// The parameters that every function of `state` takes by name. Salt's orchestration sends some
/// that mean nothing here.
const OPTIONS: &[Parameter] = &[
    NAMED_ONLY,
    optional("saltenv", Nil),
    optional("pillarenv", Nil),
    optional("pillar", Nil),
    optional("concurrent", Bool(false)),
    optional("state_events", Nil).no_effect("no event is sent for a single state"),
    optional("pillar_enc", Nil).refused(),
    optional("localconfig", Nil).refused(),
    optional("mock", Bool(false)),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "state.apply",
        summary: "Applies the named SLS files, or with none those of the top file.",
        parameters: &[
            &[optional("mods", Nil), optional("test", Nil)],
            OPTIONS,
            &[
                optional("exclude", Nil),
                optional("queue", Nil),
                optional("sync_mods", Nil).refused(),
            ],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.highstate",
        summary: "Applies the SLS files that the top file gives this minion.",
        parameters: &[
            &[optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            &[optional("exclude", Nil)],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.show_highstate",
        summary: "Returns the states that the top file gives this minion.",
        parameters: &[&[optional("queue", Nil)], OPTIONS, &[optional("test", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.show_sls",
        summary: "Returns the states in the named SLS files.",
        parameters: &[&[required("mods"), optional("test", Nil), optional("queue", Nil)], OPTIONS],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.show_top",
        summary: "Returns the SLS files that the top file gives this minion.",
        parameters: &[&[optional("queue", Nil)], OPTIONS],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.single",
        summary: "Applies one state, such as file.managed, with the given arguments.",
        parameters: &[
            &[required("fun"), required("name"), optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            &[EXTRA],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.sls",
        summary: "Applies the named SLS files.",
        parameters: &[
            &[
                required("mods"),
                optional("test", Nil),
                optional("exclude", Nil),
                optional("queue", Nil),
                optional("sync_mods", Nil).refused(),
            ],
            OPTIONS,
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
];
