//! `pkgrepo`: package repositories.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "pkgrepo", functions: &[], states: STATES };

const STATES: &[State] = &[State {
    name: "pkgrepo.managed",
    summary: "Keeps a line in apt's sources, and its key.",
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
            "clean_file",
            "refresh",
            "refresh_db",
        ]),
        NoEffect(
            &["humanname", "gpgcheck"],
            "it is for yum's repositories, and only apt's are kept",
        ),
        NoEffect(&["aptkey"], "a key always goes into a file, never to `apt-key`"),
        Refused(&[
            "ppa",
            "ppa_auth",
            "copr",
            "keyid",
            "keyserver",
            "consolidate",
            "baseurl",
            "mirrorlist",
            "uri",
            "uris",
            "suites",
            "types",
            "repo",
        ]),
        RefusedIfOff(&["allow_insecure_key"]),
    ],
    systems: Systems::Unix,
    ..State::DEFAULT
}];
