//! `state`: applying and showing states.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "state", functions: FUNCTIONS, states: &[] };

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

/// The parameter of those that apply states.
const TRIAL: &[Parameter] = &[optional("trial", Nil)];

const APPLY: &[&[Parameter]] = &[
    &[optional("mods", Nil), optional("test", Nil)],
    OPTIONS,
    &[optional("exclude", Nil), optional("queue", Nil), optional("sync_mods", Nil).refused()],
    TRIAL,
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "state.apply",
        summary: "Applies the named SLS files, or with none those of the top file.",
        parameters: APPLY,
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.disable",
        summary: "Keeps the named SLS files or states from running, by the grain `state_runs_disabled`.",
        parameters: &[&[required("states")]],
        ..Function::DEFAULT
    },
    Function {
        name: "state.enable",
        summary: "Undoes state.disable.",
        parameters: &[&[required("states")]],
        ..Function::DEFAULT
    },
    Function {
        name: "state.high",
        summary: "Applies states that are given as data, in the form of an SLS file.",
        parameters: &[
            &[required("data"), optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
        ],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.highstate",
        summary: "Applies the SLS files that the top file gives this minion.",
        parameters: &[
            &[optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
            &[optional("exclude", Nil)],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.id_exists",
        summary: "Whether all the given ids are in the named SLS files.",
        parameters: &[
            &[required("ids"), required("mods"), optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
        ],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.list_disabled",
        summary: "Returns what state.disable has turned off.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.low",
        summary: "Applies one state, given as a map of `state`, `fun`, `name` and its arguments.",
        parameters: &[
            &[required("data"), optional("queue", Nil)],
            OPTIONS,
            &[optional("test", Nil)],
        ],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.running",
        summary: "Describes the state runs that are going on.",
        parameters: &[&[optional("concurrent", Bool(false))]],
        read_only: true,
        urgent: true,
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
        name: "state.show_low_sls",
        summary: "Returns the calls that the named SLS files would make, in order.",
        parameters: &[&[required("mods"), optional("test", Nil), optional("queue", Nil)], OPTIONS],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.show_lowstate",
        summary: "Returns the calls that a highstate would make, in order.",
        parameters: &[&[optional("queue", Nil)], OPTIONS],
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
        name: "state.show_states",
        summary: "Returns the SLS files whose states a highstate would run.",
        parameters: &[&[optional("queue", Nil)], OPTIONS],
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
            TRIAL,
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
            TRIAL,
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.sls_exists",
        summary: "Whether the named SLS files exist and render.",
        parameters: &[&[required("mods"), optional("test", Nil), optional("queue", Nil)], OPTIONS],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.sls_id",
        summary: "Applies one id of the named SLS files, and what it requires.",
        parameters: &[
            &[required("id_"), required("mods"), optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.template",
        summary: "Applies an SLS file that is on the minion.",
        parameters: &[
            &[required("tem"), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
            &[optional("test", Nil)],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.template_str",
        summary: "Applies the given text as an SLS file.",
        parameters: &[
            &[required("tem"), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
            &[optional("test", Nil)],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.test",
        summary: "A dry run of state.apply.",
        parameters: APPLY,
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "state.top",
        summary: "Applies the SLS files that another top file gives this minion.",
        parameters: &[
            &[required("topfn"), optional("test", Nil), optional("queue", Nil)],
            OPTIONS,
            TRIAL,
            &[optional("exclude", Nil)],
        ],
        outputter: Format::Highstate,
        needs_master: true,
        ..Function::DEFAULT
    },
];
