//! `pip`: Python's packages.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pip", functions: FUNCTIONS, states: STATES };

const NO_TERMINAL: &str = "pip's output is returned, and not logged as it comes";
pub(super) const USE_VT: &[Parameter] = &[optional("use_vt", Bool(false)).no_effect(NO_TERMINAL)];
pub(super) const STATE_USE_VT: Arguments = NoEffect(&["use_vt"], NO_TERMINAL);
const PLACE: &[Parameter] =
    &[optional("bin_env", Nil), optional("user", Nil), optional("cwd", Nil)];
const PACKAGES: &[Parameter] =
    &[optional("pkgs", Nil), optional("requirements", Nil), optional("bin_env", Nil)];
const GENERAL: &[Parameter] =
    &[optional("log", Nil), optional("proxy", Nil), optional("timeout", Nil)];
const USER: &[Parameter] = &[optional("user", Nil), optional("cwd", Nil)];
const ENV_VARS: &[Parameter] = &[optional("env_vars", Nil)];

/// Those that are refused are options that pip itself has dropped.
const INSTALL: &[&[Parameter]] = &[
    PACKAGES,
    &[
        optional("use_wheel", Bool(false)).refused(),
        optional("no_use_wheel", Bool(false)).refused(),
    ],
    GENERAL,
    &[
        optional("editable", Nil),
        optional("find_links", Nil),
        optional("index_url", Nil),
        optional("extra_index_url", Nil),
        optional("no_index", Bool(false)),
        optional("mirrors", Nil).refused(),
        optional("build", Nil).refused(),
        optional("target", Nil),
        optional("download", Nil).refused(),
        optional("download_cache", Nil),
        optional("source", Nil),
        optional("upgrade", Bool(false)),
        optional("force_reinstall", Bool(false)),
        optional("ignore_installed", Bool(false)),
        optional("exists_action", Nil),
        optional("no_deps", Bool(false)),
        optional("no_install", Bool(false)).refused(),
        optional("no_download", Bool(false)).refused(),
        optional("global_options", Nil),
        optional("install_options", Nil),
    ],
    USER,
    &[
        optional("pre_releases", Bool(false)),
        optional("cert", Nil),
        optional("allow_all_external", Bool(false)).refused(),
        optional("allow_external", Nil).refused(),
        optional("allow_unverified", Nil).refused(),
        optional("process_dependency_links", Bool(false)).refused(),
        optional("saltenv", Text("base")),
    ],
    ENV_VARS,
    USE_VT,
    &[
        optional("trusted_host", Nil),
        optional("no_cache_dir", Bool(false)),
        optional("extra_args", Nil),
        optional("cache_dir", Nil),
        optional("no_binary", Nil),
        optional("disable_version_check", Bool(false))
            .no_effect("pip never checks its own version"),
    ],
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pip.freeze",
        summary: "Returns the lines of `pip freeze`.",
        parameters: &[PLACE, USE_VT, ENV_VARS],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.install",
        summary: "Installs packages, and returns pip's exit code and output.",
        parameters: INSTALL,
        ..Function::DEFAULT
    },
    Function {
        name: "pip.is_installed",
        summary: "Says whether a package is installed.",
        parameters: &[&[required("pkgname")], PLACE],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.list",
        summary: "Returns the installed packages with their versions.",
        parameters: &[&[optional("prefix", Nil)], PLACE, ENV_VARS],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.list_upgrades",
        summary: "Returns the packages that have a newer version.",
        parameters: &[PLACE],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.uninstall",
        summary: "Removes packages, and returns pip's exit code and output.",
        parameters: &[
            PACKAGES,
            GENERAL,
            USER,
            &[optional("saltenv", Text("base"))],
            USE_VT,
            &[optional("extra_args", Nil)],
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.upgrade",
        summary: "Upgrades every package.",
        parameters: &[PLACE, USE_VT],
        ..Function::DEFAULT
    },
    Function {
        name: "pip.version",
        summary: "Returns pip's version.",
        parameters: &[&[optional("bin_env", Nil), optional("cwd", Nil), optional("user", Nil)]],
        ..Function::DEFAULT
    },
];

/// What `pip.installed` and `virtualenv.managed` pass to pip under the same names.
pub(super) const INSTALL_OPTIONS: Arguments = Honoured(&[
    "requirements",
    "user",
    "env_vars",
    "log",
    "proxy",
    "find_links",
    "index_url",
    "extra_index_url",
    "no_index",
    "pre_releases",
    "cert",
    "trusted_host",
    "no_binary",
    "force_reinstall",
    "no_deps",
    "global_options",
    "install_options",
    "extra_args",
]);
pub(super) const DROPPED_OPTIONS: Arguments = Refused(&[
    "use_wheel",
    "no_use_wheel",
    "mirrors",
    "build",
    "download",
    "no_install",
    "no_download",
    "allow_all_external",
    "allow_external",
    "allow_unverified",
    "process_dependency_links",
]);

const STATES: &[State] = &[
    State {
        name: "pip.installed",
        summary: "Installs Python packages that are missing or of another version.",
        arguments: &[
            Honoured(&[
                "pkgs",
                "bin_env",
                "pip_bin",
                "editable",
                "target",
                "source",
                "upgrade",
                "ignore_installed",
                "exists_action",
                "cache_dir",
                "download_cache",
                "no_cache_dir",
            ]),
            INSTALL_OPTIONS,
            NoEffect(&["repo"], "Salt does not use it either"),
            STATE_USE_VT,
            DROPPED_OPTIONS,
        ],
        ..State::DEFAULT
    },
    State {
        name: "pip.removed",
        summary: "Removes a Python package.",
        arguments: &[Honoured(&["requirements", "bin_env", "log", "proxy", "user"]), STATE_USE_VT],
        ..State::DEFAULT
    },
    State {
        name: "pip.uptodate",
        summary: "Upgrades every Python package.",
        arguments: &[Honoured(&["bin_env", "user"]), STATE_USE_VT],
        ..State::DEFAULT
    },
];
