//! `virtualenv`: Python's virtual environments.

use super::{pip, prelude::*};

pub(super) const MODULE: Module =
    Module { name: "virtualenv", functions: FUNCTIONS, states: STATES };

const MERGED: &str = "distribute has become a part of setuptools";

const FUNCTIONS: &[Function] = &[Function {
    name: "virtualenv.create",
    summary: "Makes a virtual environment, and returns the tool's exit code and output.",
    parameters: &[
        &[
            required("path"),
            optional("venv_bin", Nil),
            optional("system_site_packages", Bool(false)),
            optional("distribute", Bool(false)).no_effect(MERGED),
            optional("clear", Bool(false)),
            optional("python", Nil),
            optional("extra_search_dir", Nil),
            optional("never_download", Nil),
            optional("prompt", Nil),
            optional("pip", Bool(false)).no_effect("both tools put pip in an environment"),
            optional("symlinks", Nil),
            optional("upgrade", Nil),
            optional("user", Nil),
        ],
        pip::USE_VT,
        &[optional("saltenv", Text("base"))],
    ],
    ..Function::DEFAULT
}];

const STATES: &[State] = &[State {
    name: "virtualenv.managed",
    summary: "Makes a virtual environment, and installs packages in it.",
    arguments: &[
        Honoured(&[
            "venv_bin",
            "system_site_packages",
            "clear",
            "python",
            "extra_search_dir",
            "never_download",
            "prompt",
            "symlinks",
            "pip_pkgs",
            "pip_upgrade",
            "pip_ignore_installed",
            "pip_exists_action",
            "pip_no_cache_dir",
            "pip_cache_dir",
            "pip_download_cache",
        ]),
        pip::INSTALL_OPTIONS,
        NoEffect(&["distribute"], MERGED),
        pip::STATE_USE_VT,
        Refused(&["pip_download"]),
        pip::DROPPED_OPTIONS,
    ],
    ..State::DEFAULT
}];
