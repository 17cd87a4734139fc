//! `pkgrepo`: package repositories.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pkgrepo", functions: &[], states: STATES };

const STATES: &[State] = &[
    State {
        name: "pkgrepo.absent",
        summary: "Removes a repository of apt, dnf or zypper.",
        arguments: &[
            Honoured(&["ppa", "basedir", "refresh"]),
            Refused(&["ppa_auth", "copr", "keyid", "keyid_ppa"]),
        ],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "pkgrepo.managed",
        summary: "Keeps a repository of apt, dnf or zypper, and its key. With dnf any other argument is an option in its file.",
        arguments: &[
            Honoured(&[
                "file",
                "dist",
                "comps",
                "architectures",
                "signedby",
                "trusted",
                "comments",
                "disabled",
                "enabled",
                "key_url",
                "key_text",
                "keyid",
                "keyserver",
                "allow_insecure_key",
                "clean_file",
                "refresh",
                "refresh_db",
                "ppa",
                "humanname",
                "baseurl",
                "mirrorlist",
                "basedir",
                "gpgcheck",
                "url",
                "priority",
                "cache",
                "keeppackages",
                "autorefresh",
                "gpgautoimport",
            ]),
            NoEffect(&["aptkey"], "a key always goes into a file, never to `apt-key`"),
            Refused(&["ppa_auth", "copr", "consolidate", "uri", "uris", "suites", "types", "repo"]),
            AnyOther,
        ],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
