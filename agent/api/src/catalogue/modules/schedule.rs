//! `schedule`: the jobs that a minion runs by itself.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "schedule", functions: FUNCTIONS, states: STATES };

/// The parameters of every function that changes the schedule.
const EDIT: &[Parameter] = &[
    NAMED_ONLY,
    optional("test", Bool(false)),
    optional("persist", Bool(true)),
    optional("offline", Bool(false)).no_effect(NO_AGENT),
];
const NO_AGENT: &str = "with no running agent, the file is changed all the same";
const ENTRY: &[Parameter] = &[
    optional("function", Nil),
    optional("seconds", Nil),
    optional("minutes", Nil),
    optional("hours", Nil),
    optional("days", Nil),
    optional("when", Nil),
    optional("once", Nil),
    optional("cron", Nil),
    optional("job_args", Nil),
    optional("job_kwargs", Nil),
    optional("splay", Nil),
    optional("maxrunning", Nil),
    optional("run_on_start", Nil),
    optional("enabled", Nil),
    optional("return_job", Nil),
    optional("metadata", Nil),
    optional("jid_include", Nil),
    optional("range", Nil).refused(),
    optional("after", Nil).refused(),
    optional("until", Nil).refused(),
    optional("skip_during_range", Nil).refused(),
    optional("once_fmt", Nil).refused(),
    optional("returner", Nil).refused(),
    optional("return_config", Nil).refused(),
    optional("return_kwargs", Nil).refused(),
];
const OFFLINE: Arguments = NoEffect(&["offline"], NO_AGENT);
const SAVING: Arguments = Honoured(&["persist"]);

const FUNCTIONS: &[Function] = &[
    Function {
        name: "schedule.add",
        summary: "Adds an entry to the schedule, and saves it in minion.d/_schedule.conf.",
        parameters: &[&[required("name")], EDIT, ENTRY],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.delete",
        summary: "Removes an entry from the schedule.",
        parameters: &[&[required("name")], EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.disable",
        summary: "Stops the whole schedule.",
        parameters: &[EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.disable_job",
        summary: "Stops one entry from running.",
        parameters: &[&[required("name")], EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.enable",
        summary: "Lets the whole schedule run.",
        parameters: &[EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.enable_job",
        summary: "Lets one entry run.",
        parameters: &[&[required("name")], EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.is_enabled",
        summary: "Returns an entry, or without a name whether the schedule is on.",
        parameters: &[&[optional("name", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.list",
        summary: "Returns the schedule from the settings and the pillar, with the fault of each wrong entry.",
        parameters: &[&[
            optional("show_all", Bool(false)),
            optional("show_disabled", Bool(true)),
            optional("where", Nil),
            optional("return_yaml", Bool(true)),
            optional("offline", Bool(false)).no_effect("with no running agent, the files are read"),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.modify",
        summary: "Replaces an entry. Only its function is kept if it is not given.",
        parameters: &[&[required("name")], EDIT, ENTRY],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.purge",
        summary: "Removes every entry that is not the pillar's.",
        parameters: &[EDIT],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.reload",
        summary: "Reads the schedule again from the settings and the pillar.",
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.run_job",
        summary: "Begins a run of an entry now.",
        parameters: &[&[required("name"), optional("force", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "schedule.save",
        summary: "Saves the entries that are not the pillar's in minion.d/_schedule.conf.",
        parameters: &[&[NAMED_ONLY, optional("test", Bool(false))]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "schedule.absent",
        summary: "Keeps an entry out of the schedule.",
        arguments: &[SAVING, OFFLINE],
        ..State::DEFAULT
    },
    State {
        name: "schedule.disabled",
        summary: "Stops an entry from running.",
        arguments: &[SAVING, OFFLINE],
        ..State::DEFAULT
    },
    State {
        name: "schedule.enabled",
        summary: "Lets an entry run.",
        arguments: &[SAVING, OFFLINE],
        ..State::DEFAULT
    },
    State {
        name: "schedule.present",
        summary: "Keeps an entry in the schedule.",
        arguments: &[
            Honoured(&[
                "function",
                "seconds",
                "minutes",
                "hours",
                "days",
                "when",
                "once",
                "cron",
                "job_args",
                "job_kwargs",
                "splay",
                "maxrunning",
                "run_on_start",
                "enabled",
                "return_job",
                "metadata",
                "jid_include",
            ]),
            SAVING,
            OFFLINE,
            Refused(&[
                "range",
                "after",
                "until",
                "skip_during_range",
                "once_fmt",
                "returner",
                "return_config",
                "return_kwargs",
            ]),
        ],
        ..State::DEFAULT
    },
];
