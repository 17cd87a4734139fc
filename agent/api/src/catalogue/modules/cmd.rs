//! `cmd`: running commands and scripts.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "cmd", functions: FUNCTIONS, states: STATES };

/// The parameters that a command takes by position.
const COMMAND: &[Parameter] = &[
    required("cmd"),
    optional("cwd", Nil),
    optional("stdin", Nil),
    optional("runas", Nil),
    optional("group", Nil),
    optional("shell", Nil),
];
/// The parameters that every function of `cmd` takes by name.
const OPTIONS: &[Parameter] = &[
    NAMED_ONLY,
    optional("python_shell", Bool(true)),
    optional("env", Nil),
    optional("clean_env", Bool(false)),
    optional("prepend_path", Nil),
    optional("umask", Nil),
    optional("timeout", Nil),
    optional("bg", Bool(false)),
    optional("rstrip", Bool(true)),
    optional("stdin_raw_newlines", Bool(false)),
    optional("reset_system_locale", Bool(true)),
    optional("success_retcodes", Nil),
    optional("success_stdout", Nil),
    optional("success_stderr", Nil),
    optional("ignore_retcode", Bool(false)),
    optional("hide_output", Bool(false)),
    optional("output_loglevel", Text("debug")),
    optional("password", Nil).no_effect(NO_PASSWORD),
];
const NO_PASSWORD: &str = "`runas` needs one only on Windows, where it is refused";
const UNUSED_SALTENV: &[Parameter] =
    &[optional("saltenv", Nil).no_effect("only `cmd.script` fetches anything from the master")];
const REFUSED: &[Parameter] = &[
    optional("template", Nil).refused(),
    optional("output_encoding", Nil).refused(),
    optional("log_callback", Nil).refused(),
    optional("use_vt", Bool(false)).refused(),
    optional("encoded_cmd", Bool(false)).refused(),
    optional("windows_codepage", Nil).refused(),
];

/// What the states for commands and those for scripts have in common.
const STATE_OPTIONS: Arguments = Honoured(&[
    "runas",
    "group",
    "clean_env",
    "umask",
    "stdin",
    "rstrip",
    "reset_system_locale",
    "success_stdout",
    "success_stderr",
    "hide_output",
    "output_loglevel",
    "ignore_retcode",
    "redirect_stderr",
    "stdin_raw_newlines",
    "stateful",
    "ignore_timeout",
]);
const STATE_REFUSALS: Arguments =
    Refused(&["root", "use_vt", "output_encoding", "encoded_cmd", "windows_codepage"]);
const STATE_PASSWORD: Arguments = NoEffect(&["password"], NO_PASSWORD);
const COMMAND_STATE: &[Arguments] =
    &[STATE_OPTIONS, Honoured(&["bg"]), STATE_PASSWORD, STATE_REFUSALS, Refused(&["template"])];
const SCRIPT_STATE: &[Arguments] = &[
    Honoured(&["source", "args"]),
    STATE_OPTIONS,
    STATE_PASSWORD,
    STATE_REFUSALS,
    Refused(&["bg"]),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "cmd.powershell",
        summary: "Runs a PowerShell command and returns its result as data. Windows only.",
        parameters: &[
            COMMAND,
            OPTIONS,
            UNUSED_SALTENV,
            REFUSED,
            &[optional("depth", Nil), optional("encode_cmd", Bool(false)).refused()],
        ],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.retcode",
        summary: "Runs a command and returns its exit code.",
        parameters: &[COMMAND, OPTIONS, UNUSED_SALTENV, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run",
        summary: "Runs a command and returns what it wrote to either stream.",
        parameters: &[
            COMMAND,
            OPTIONS,
            UNUSED_SALTENV,
            REFUSED,
            &[optional("redirect_stderr", Bool(true)), optional("raise_err", Bool(false))],
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_all",
        summary: "Runs a command and returns its pid, retcode, stdout and stderr.",
        parameters: &[
            COMMAND,
            OPTIONS,
            UNUSED_SALTENV,
            REFUSED,
            &[optional("redirect_stderr", Bool(false))],
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_stderr",
        summary: "Runs a command and returns its standard error.",
        parameters: &[COMMAND, OPTIONS, UNUSED_SALTENV, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_stdout",
        summary: "Runs a command and returns its standard output.",
        parameters: &[COMMAND, OPTIONS, UNUSED_SALTENV, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.script",
        summary: "Fetches a script, runs it as cmd.run_all would, and removes it.",
        parameters: &[
            &[
                required("source"),
                optional("args", Nil),
                optional("cwd", Nil),
                optional("stdin", Nil),
                optional("runas", Nil),
                optional("group", Nil),
                optional("shell", Nil),
            ],
            OPTIONS,
            &[optional("saltenv", Nil)],
            REFUSED,
        ],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.shell",
        summary: "Runs a command through the shell and returns what it wrote to either stream.",
        parameters: &[
            COMMAND,
            OPTIONS,
            UNUSED_SALTENV,
            REFUSED,
            &[optional("redirect_stderr", Bool(true)), optional("raise_err", Bool(false))],
        ],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "cmd.run",
        summary: "Runs a command.",
        arguments: COMMAND_STATE,
        ..State::DEFAULT
    },
    State {
        name: "cmd.script",
        summary: "Fetches a script and runs it.",
        arguments: SCRIPT_STATE,
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "cmd.wait",
        summary: "Runs a command only when something that it watches has changed.",
        arguments: COMMAND_STATE,
        ..State::DEFAULT
    },
    State {
        name: "cmd.wait_script",
        summary: "Runs a script only when something that it watches has changed.",
        arguments: SCRIPT_STATE,
        templated: true,
        ..State::DEFAULT
    },
];
