//! `pkg`: packages.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pkg", functions: FUNCTIONS, states: STATES };

const INSTALL_OPTIONS: Arguments = Honoured(&[
    "refresh",
    "cache_valid_time",
    "install_recommends",
    "fromrepo",
    "skip_verify",
    "only_upgrade",
    "force_conf_new",
]);
const REFUSED_INSTALL_OPTIONS: Arguments = Refused(&[
    "resolve_capabilities",
    "force_yes",
    "downloadonly",
    "debconf",
    "repo",
    "enablerepo",
    "disablerepo",
    "disableexcludes",
    "setopt",
]);
const REMOVAL_ARGUMENTS: &[Arguments] =
    &[Honoured(&["pkgs", "version", "ignore_epoch"]), RefusedIfOff(&["normalize"])];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pkg.install",
        summary: "Installs packages, and returns the versions that changed.",
        parameters: &[&[
            optional("name", Nil),
            optional("refresh", Bool(false)),
            optional("fromrepo", Nil),
            optional("skip_verify", Bool(false)),
            optional("debconf", Nil).refused(),
            optional("pkgs", Nil),
            optional("sources", Nil),
            optional("reinstall", Bool(false)).refused(),
            NAMED_ONLY,
            optional("version", Nil),
            optional("install_recommends", Nil),
            optional("only_upgrade", Bool(false)),
            optional("force_conf_new", Bool(false)),
            optional("cache_valid_time", Nil),
            optional("env", Nil),
            optional("install_flags", Nil),
            optional("saltenv", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.list_pkgs",
        summary: "Returns every installed package with its version.",
        parameters: &[&[
            optional("versions_as_list", Bool(false)),
            optional("removed", Bool(false)),
            optional("purge_desired", Bool(false)).refused(),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.refresh_db",
        summary: "Fetches the package lists.",
        parameters: &[&[
            optional("cache_valid_time", Int(0)),
            optional("failhard", Bool(false)).refused(),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.remove",
        summary: "Removes packages, and returns the versions that changed.",
        parameters: &[&[optional("name", Nil), optional("pkgs", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.version",
        summary: "Returns a package's installed version or '', or a map for several.",
        parameters: &[&[REST, optional("versions_as_list", Bool(false))]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "pkg.installed",
        summary: "Installs packages that are missing or of another version.",
        arguments: &[
            Honoured(&[
                "pkgs",
                "sources",
                "version",
                "allow_updates",
                "ignore_epoch",
                "hold",
                "install_flags",
            ]),
            INSTALL_OPTIONS,
            NoEffect(&["skip_suggestions"], "no similar package names are looked up"),
            NoEffect(
                &["update_holds"],
                "with apt a hold is always lifted for the change, as in Salt",
            ),
            Refused(&["pkg_verify", "reinstall"]),
            REFUSED_INSTALL_OPTIONS,
            RefusedIfOff(&["normalize"]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.latest",
        summary: "Installs the newest version of packages.",
        arguments: &[
            Honoured(&["pkgs"]),
            INSTALL_OPTIONS,
            Refused(&["sources", "reinstall"]),
            REFUSED_INSTALL_OPTIONS,
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.purged",
        summary: "Removes packages with their settings.",
        arguments: REMOVAL_ARGUMENTS,
        ..State::DEFAULT
    },
    State {
        name: "pkg.removed",
        summary: "Removes packages.",
        arguments: REMOVAL_ARGUMENTS,
        ..State::DEFAULT
    },
];
