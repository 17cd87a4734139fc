//! `cron`: crontabs.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "cron", functions: FUNCTIONS, states: STATES };

const USER: &[Parameter] = &[required("user")];
const NOTES: &[Parameter] =
    &[optional("commented", Bool(false)), optional("comment", Nil), optional("identifier", Nil)];
const WHICH: &[Parameter] = &[
    required("user"),
    required("cmd"),
    optional("minute", Nil),
    optional("hour", Nil),
    optional("daymonth", Nil),
    optional("month", Nil),
    optional("dayweek", Nil),
    optional("identifier", Nil),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "cron.get_entry",
        summary: "Returns one job, or `False`.",
        parameters: &[&[required("user"), optional("identifier", Nil), optional("cmd", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.list_tab",
        summary: "Returns a crontab's jobs and variables.",
        parameters: &[USER],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.ls",
        summary: "Does as `cron.list_tab`.",
        parameters: &[USER],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.raw_cron",
        summary: "Returns a crontab's text.",
        parameters: &[USER],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.rm",
        summary: "Does as `cron.rm_job`.",
        parameters: &[WHICH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.rm_env",
        summary: "Removes a variable.",
        parameters: &[&[required("user"), required("name")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.rm_job",
        summary: "Removes a job that has five times.",
        parameters: &[WHICH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.rm_special",
        summary: "Removes a job such as `@daily`.",
        parameters: &[&[
            required("user"),
            required("cmd"),
            optional("special", Nil),
            optional("identifier", Nil),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.set_env",
        summary: "Sets a variable.",
        parameters: &[&[required("user"), required("name"), optional("value", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.set_job",
        summary: "Adds or updates a job.",
        parameters: &[
            &[
                required("user"),
                required("minute"),
                required("hour"),
                required("daymonth"),
                required("month"),
                required("dayweek"),
                required("cmd"),
            ],
            NOTES,
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.set_special",
        summary: "Adds or updates a job such as `@daily`.",
        parameters: &[&[required("user"), required("special"), required("cmd")], NOTES],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "cron.write_cron_file",
        summary: "Replaces a crontab with a file.",
        parameters: &[&[required("user"), required("path")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "cron.absent",
        summary: "Removes a job. One such as `@daily` needs its `special`.",
        arguments: &[Honoured(&["user", "identifier", "special"]), AnyOther],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "cron.env_absent",
        summary: "Removes a variable from a crontab.",
        arguments: &[Honoured(&["user"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "cron.env_present",
        summary: "Keeps a variable in a crontab.",
        arguments: &[Honoured(&["value", "user"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "cron.file",
        summary: "Keeps a whole crontab equal to the source that `name` gives.",
        arguments: &[
            Honoured(&["user", "replace", "source", "source_hash", "skip_verify"]),
            HonouredByMaster(&["source_hash_name"]),
            Refused(&["backup"]),
        ],
        templated: true,
        systems: Systems::Unix,
    },
    State {
        name: "cron.present",
        summary: "Keeps a line in a user's crontab.",
        arguments: &[Honoured(&[
            "user",
            "minute",
            "hour",
            "daymonth",
            "month",
            "dayweek",
            "special",
            "comment",
            "commented",
            "identifier",
        ])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
