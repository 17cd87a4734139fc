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
    optional("output_encoding", Nil),
    optional("encoded_cmd", Bool(false)),
    optional("password", Nil).no_effect(NO_PASSWORD),
    optional("use_vt", Bool(false)).no_effect(NO_TERMINAL),
];
const NO_TERMINAL: &str = "a command writes to pipes, and its output is logged when it has ended";
const NO_PASSWORD: &str = "`runas` needs one only on Windows, where it is refused";
const SALTENV: &[Parameter] = &[optional("saltenv", Nil)];
const UNUSED_SALTENV: &[Parameter] =
    &[optional("saltenv", Nil).no_effect("nothing is fetched from the master")];
const TEMPLATE: &[Parameter] = &[optional("template", Nil)];
const NO_TEMPLATE: &[Parameter] = &[optional("template", Nil).refused()];
const REFUSED: &[Parameter] =
    &[optional("log_callback", Nil).refused(), optional("windows_codepage", Nil).refused()];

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
    "output_encoding",
    "encoded_cmd",
]);
const STATE_REFUSALS: Arguments = Refused(&["root", "windows_codepage"]);
const STATE_TERMINAL: Arguments = NoEffect(&["use_vt"], NO_TERMINAL);
const STATE_PASSWORD: Arguments = NoEffect(&["password"], NO_PASSWORD);
const COMMAND_STATE: &[Arguments] =
    &[STATE_OPTIONS, Honoured(&["bg", "template"]), STATE_PASSWORD, STATE_TERMINAL, STATE_REFUSALS];
const SCRIPT_STATE: &[Arguments] = &[
    Honoured(&["source", "args"]),
    STATE_OPTIONS,
    STATE_PASSWORD,
    STATE_TERMINAL,
    STATE_REFUSALS,
    Refused(&["bg"]),
];

const SCRIPT: &[Parameter] = &[
    required("source"),
    optional("args", Nil),
    optional("cwd", Nil),
    optional("stdin", Nil),
    optional("runas", Nil),
    optional("group", Nil),
    optional("shell", Nil),
];
const POWERSHELL: &[Parameter] = &[
    optional("depth", Nil),
    optional("encode_cmd", Bool(false))
        .no_effect("no shell stands between, so the command needs no protection"),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "cmd.exec_code",
        summary: "Runs code with an interpreter such as python3, and returns its standard output.",
        parameters: &[
            &[required("lang"), required("code"), optional("cwd", Nil), optional("args", Nil)],
            OPTIONS,
            &[
                optional("stdin", Nil),
                optional("runas", Nil),
                optional("group", Nil),
                optional("shell", Nil),
            ],
            SALTENV,
            NO_TEMPLATE,
            REFUSED,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.exec_code_all",
        summary: "Runs code with an interpreter, and returns what cmd.run_all would.",
        parameters: &[
            &[required("lang"), required("code"), optional("cwd", Nil), optional("args", Nil)],
            OPTIONS,
            &[
                optional("stdin", Nil),
                optional("runas", Nil),
                optional("group", Nil),
                optional("shell", Nil),
            ],
            SALTENV,
            NO_TEMPLATE,
            REFUSED,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.has_exec",
        summary: "Returns whether a program is on the PATH.",
        parameters: &[&[required("cmd")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.powershell",
        summary: "Runs a PowerShell command and returns its result as data. Windows only.",
        parameters: &[COMMAND, OPTIONS, UNUSED_SALTENV, NO_TEMPLATE, REFUSED, POWERSHELL],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.powershell_all",
        summary: "As cmd.run_all, with the output of PowerShell as data in result. Windows only.",
        parameters: &[
            COMMAND,
            OPTIONS,
            UNUSED_SALTENV,
            NO_TEMPLATE,
            REFUSED,
            POWERSHELL,
            &[optional("force_list", Bool(false))],
        ],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.retcode",
        summary: "Runs a command and returns its exit code.",
        parameters: &[COMMAND, OPTIONS, SALTENV, TEMPLATE, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run",
        summary: "Runs a command and returns what it wrote to either stream.",
        parameters: &[
            COMMAND,
            OPTIONS,
            SALTENV,
            TEMPLATE,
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
            SALTENV,
            TEMPLATE,
            REFUSED,
            &[optional("redirect_stderr", Bool(false))],
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_bg",
        summary: "Starts a command in the background and returns its pid.",
        parameters: &[
            &[
                required("cmd"),
                optional("cwd", Nil),
                optional("runas", Nil),
                optional("group", Nil),
                optional("shell", Nil),
            ],
            OPTIONS,
            SALTENV,
            TEMPLATE,
            REFUSED,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_stderr",
        summary: "Runs a command and returns its standard error.",
        parameters: &[COMMAND, OPTIONS, SALTENV, TEMPLATE, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.run_stdout",
        summary: "Runs a command and returns its standard output.",
        parameters: &[COMMAND, OPTIONS, SALTENV, TEMPLATE, REFUSED],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.script",
        summary: "Fetches a script, runs it as cmd.run_all would, and removes it.",
        parameters: &[SCRIPT, OPTIONS, SALTENV, TEMPLATE, REFUSED],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.script_retcode",
        summary: "Fetches a script, runs it, and returns its exit code.",
        parameters: &[
            SCRIPT,
            OPTIONS,
            &[optional("saltenv", Nil)],
            &[optional("template", Text("jinja"))],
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
            SALTENV,
            TEMPLATE,
            REFUSED,
            &[optional("redirect_stderr", Bool(true)), optional("raise_err", Bool(false))],
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.shells",
        summary: "Returns the shells in /etc/shells.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.which",
        summary: "Returns the path of a program on the PATH, or None.",
        parameters: &[&[required("cmd")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cmd.which_bin",
        summary: "Returns the path of the first of several programs that is on the PATH.",
        parameters: &[&[required("cmds")]],
        read_only: true,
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
    State {
        name: "cmd.watch",
        summary: "The same as `cmd.wait`.",
        arguments: COMMAND_STATE,
        ..State::DEFAULT
    },
];
