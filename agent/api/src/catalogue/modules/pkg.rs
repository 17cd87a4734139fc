//! `pkg`: packages.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pkg", functions: FUNCTIONS, states: STATES };

const SALTENV: &[Parameter] = &[optional("saltenv", Nil)];
/// Which repositories are used.
const SOURCES: &[Parameter] = &[
    optional("cache_valid_time", Nil),
    optional("enablerepo", Nil),
    optional("disablerepo", Nil),
    optional("disableexcludes", Nil),
    optional("setopt", Nil),
];
/// How packages are installed or upgraded.
const CHANGE: &[Parameter] = &[
    optional("install_recommends", Nil),
    optional("no_recommends", Bool(false)),
    optional("force_conf_new", Bool(false)),
    optional("force_yes", Bool(false)),
    optional("downloadonly", Bool(false)),
    optional("env", Nil),
];
const LATEST_VERSION: &[Parameter] = &[
    REST,
    optional("refresh", Bool(true)),
    optional("fromrepo", Nil),
    optional("show_installed", Bool(false)),
];
const HOLD: &[Parameter] =
    &[optional("name", Nil), optional("pkgs", Nil), optional("sources", Nil)];
const REMOVE: &[Parameter] = &[
    optional("name", Nil),
    optional("pkgs", Nil),
    NAMED_ONLY,
    optional("version", Nil),
    optional("extra_uninstall_flags", Nil),
];
const REPO: &[Parameter] = &[required("repo"), optional("basedir", Nil)];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "pkg.autoremove",
        summary: "Removes the packages that nothing needs, with apt.",
        parameters: &[&[optional("list_only", Bool(false)), optional("purge", Bool(false))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.available_version",
        summary: "Is another name for `pkg.latest_version`.",
        parameters: &[LATEST_VERSION, SOURCES, SALTENV],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.del_repo",
        summary: "Removes a repository.",
        parameters: &[REPO],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.file_list",
        summary: "Returns the paths that packages have installed.",
        parameters: &[&[REST]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.get_repo",
        summary: "Returns a repository's fields.",
        parameters: &[REPO],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.hold",
        summary: "Holds packages at their versions.",
        parameters: &[HOLD],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.info_installed",
        summary: "Returns the fields of installed packages.",
        parameters: &[&[
            REST,
            optional("failhard", Bool(true)),
            optional("attr", Nil).refused(),
            optional("all_versions", Bool(false)).refused(),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.install",
        summary: "Installs packages, and returns the versions that changed.",
        parameters: &[
            &[
                optional("name", Nil),
                optional("refresh", Bool(false)),
                optional("fromrepo", Nil),
                optional("skip_verify", Bool(false)),
                optional("debconf", Nil),
                optional("pkgs", Nil),
                optional("sources", Nil),
                optional("reinstall", Bool(false)),
                NAMED_ONLY,
                optional("version", Nil),
                optional("only_upgrade", Bool(false)),
                optional("update_holds", Bool(false)),
                optional("resolve_capabilities", Bool(false)),
                optional("install_flags", Nil),
                optional("extra_install_flags", Nil),
            ],
            CHANGE,
            SOURCES,
            SALTENV,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.latest_version",
        summary: "Returns a package's newer version or '', or a map for several.",
        parameters: &[LATEST_VERSION, SOURCES, SALTENV],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.list_available",
        summary: "Returns the versions that winrepo has of packages.",
        parameters: &[
            &[
                REST,
                optional("refresh", Bool(false)),
                optional("return_dict_always", Bool(false)),
                optional("reverse_sort", Bool(false)),
            ],
            SALTENV,
        ],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.list_pkgs",
        summary: "Returns every installed package with its version.",
        parameters: &[
            &[
                optional("versions_as_list", Bool(false)),
                optional("removed", Bool(false)),
                optional("purge_desired", Bool(false)),
                NAMED_ONLY,
            ],
            SALTENV,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.list_repos",
        summary: "Returns every repository.",
        parameters: &[&[optional("basedir", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.list_upgrades",
        summary: "Returns the newer version of each package that has one.",
        parameters: &[
            &[
                optional("refresh", Bool(true)),
                optional("dist_upgrade", Bool(true)),
                NAMED_ONLY,
                optional("fromrepo", Nil),
            ],
            SOURCES,
            SALTENV,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.mod_repo",
        summary: "Adds or changes a repository. It takes the arguments of `pkgrepo.managed`.",
        parameters: &[&[required("repo"), NAMED_ONLY, optional("basedir", Nil)], SALTENV, &[EXTRA]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.owner",
        summary: "Returns the package that has a path or '', or a map for several.",
        parameters: &[&[REST]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.purge",
        summary: "Removes packages with their settings.",
        parameters: &[REMOVE, SALTENV],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.refresh_db",
        summary: "Fetches the package lists. On Windows it renders winrepo, and counts its files.",
        parameters: &[
            &[optional("cache_valid_time", Int(0)), optional("failhard", Nil), NAMED_ONLY],
            SALTENV,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.remove",
        summary: "Removes packages, and returns the versions that changed.",
        parameters: &[REMOVE, SALTENV],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.unhold",
        summary: "Lifts the holds on packages.",
        parameters: &[HOLD],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.upgrade",
        summary: "Upgrades packages, and returns the versions that changed.",
        parameters: &[
            &[
                optional("refresh", Bool(true)),
                optional("dist_upgrade", Bool(false)),
                NAMED_ONLY,
                optional("name", Nil),
                optional("pkgs", Nil),
                optional("fromrepo", Nil),
                optional("skip_verify", Bool(false)),
                optional("download_only", Bool(false)),
                optional("allow_downgrades", Bool(false)),
            ],
            CHANGE,
            SOURCES,
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.upgrade_available",
        summary: "Says whether a package has a newer version.",
        parameters: &[
            &[required("name"), NAMED_ONLY, optional("refresh", Bool(true))],
            SOURCES,
            SALTENV,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.version",
        summary: "Returns a package's installed version or '', or a map for several.",
        parameters: &[&[REST, optional("versions_as_list", Bool(false))], SALTENV],
        ..Function::DEFAULT
    },
    Function {
        name: "pkg.version_cmp",
        summary: "Compares two versions as the package manager does, and returns -1, 0 or 1.",
        parameters: &[&[required("pkg1"), required("pkg2"), optional("ignore_epoch", Bool(false))]],
        ..Function::DEFAULT
    },
];

const UPGRADE_OPTIONS: Arguments = Honoured(&[
    "pkgs",
    "refresh",
    "cache_valid_time",
    "install_recommends",
    "no_recommends",
    "fromrepo",
    "repo",
    "skip_verify",
    "force_conf_new",
    "force_yes",
    "enablerepo",
    "disablerepo",
    "disableexcludes",
    "setopt",
]);
const INSTALL_OPTIONS: Arguments = Honoured(&[
    "only_upgrade",
    "update_holds",
    "resolve_capabilities",
    "debconf",
    "extra_install_flags",
]);
const REMOVAL_ARGUMENTS: &[Arguments] = &[
    Honoured(&["pkgs", "version", "ignore_epoch", "extra_uninstall_flags"]),
    RefusedIfOff(&["normalize"]),
];

const STATES: &[State] = &[
    State {
        name: "pkg.held",
        summary: "Holds packages at their versions.",
        arguments: &[Honoured(&["pkgs", "version", "replace"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "pkg.installed",
        summary: "Installs packages that are missing or of another version.",
        arguments: &[
            Honoured(&[
                "sources",
                "version",
                "allow_updates",
                "ignore_epoch",
                "hold",
                "reinstall",
                "install_flags",
            ]),
            UPGRADE_OPTIONS,
            INSTALL_OPTIONS,
            NoEffect(&["skip_suggestions"], "no similar package names are looked up"),
            Refused(&["pkg_verify", "downloadonly"]),
            RefusedIfOff(&["normalize"]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "pkg.latest",
        summary: "Installs the newest version of packages.",
        arguments: &[
            UPGRADE_OPTIONS,
            INSTALL_OPTIONS,
            NoEffect(&["watch_flags"], "it is for Gentoo"),
            Refused(&["sources", "reinstall", "downloadonly"]),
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
    State {
        name: "pkg.unheld",
        summary: "Lifts the holds on packages.",
        arguments: &[Honoured(&["pkgs", "version", "all"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "pkg.uptodate",
        summary: "Upgrades every package, or those of `pkgs`.",
        arguments: &[
            UPGRADE_OPTIONS,
            Honoured(&["dist_upgrade", "allow_downgrades", "downloadonly", "download_only"]),
            Refused(&["resolve_capabilities"]),
        ],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
