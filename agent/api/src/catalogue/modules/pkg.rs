//! `pkg`: packages.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pkg", functions: FUNCTIONS, states: STATES };

const ALWAYS_REFRESHES: &str = "the package lists are refreshed once in a run, whatever their age";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pkg.install",
        summary: "Installs packages, and returns the versions that changed.",
        parameters: &[&[
            optional("name", Nil),
            optional("refresh", Bool(false)),
            optional("fromrepo", Nil).refused(),
            optional("skip_verify", Bool(false)).refused(),
            optional("debconf", Nil).refused(),
            optional("pkgs", Nil),
            optional("sources", Nil),
            optional("reinstall", Bool(false)).refused(),
            NAMED_ONLY,
            optional("version", Nil),
            optional("install_recommends", Bool(true)),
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
            optional("removed", Bool(false)).refused(),
            optional("purge_desired", Bool(false)).refused(),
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
        parameters: &[&[REST]],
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
                "refresh",
                "hold",
                "install_recommends",
                "install_flags",
            ]),
            NoEffect(&["skip_suggestions"], "no similar package names are looked up"),
            NoEffect(&["cache_valid_time"], ALWAYS_REFRESHES),
            Refused(&[
                "fromrepo",
                "skip_verify",
                "ignore_epoch",
                "allow_updates",
                "pkg_verify",
                "reinstall",
                "update_holds",
                "only_upgrade",
                "resolve_capabilities",
                "enablerepo",
                "disablerepo",
            ]),
            RefusedIfOff(&["normalize"]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.latest",
        summary: "Installs the newest version of packages.",
        arguments: &[
            Honoured(&["pkgs", "refresh", "install_recommends"]),
            NoEffect(&["cache_valid_time"], ALWAYS_REFRESHES),
            Refused(&[
                "fromrepo",
                "skip_verify",
                "only_upgrade",
                "sources",
                "resolve_capabilities",
                "enablerepo",
                "disablerepo",
            ]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.purged",
        summary: "Removes packages with their settings.",
        arguments: &[
            Honoured(&["pkgs", "version"]),
            Refused(&["ignore_epoch"]),
            RefusedIfOff(&["normalize"]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.removed",
        summary: "Removes packages.",
        arguments: &[
            Honoured(&["pkgs", "version"]),
            Refused(&["ignore_epoch"]),
            RefusedIfOff(&["normalize"]),
        ],
        ..State::DEFAULT
    },
];
