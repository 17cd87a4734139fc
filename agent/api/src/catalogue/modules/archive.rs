//! `archive`: unpacking archives.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "archive", functions: &[], states: STATES };

const NO_SOURCE_CACHE: &str = "a state keeps no copy of its source";

const STATES: &[State] = &[State {
    name: "archive.extracted",
    summary: "Unpacks a tar or zip archive, unless all its files are there.",
    arguments: &[
        Honoured(&[
            "source",
            "source_hash",
            "source_hash_update",
            "skip_verify",
            "use_etag",
            "skip_files_list_verify",
            "archive_format",
            "options",
            "password",
            "use_cmd_unzip",
            "extract_perms",
            "if_missing",
            "overwrite",
            "force",
            "clean",
            "clean_parent",
            "user",
            "group",
            "enforce_toplevel",
            "enforce_ownership_on",
            "trim_output",
        ]),
        HonouredByMaster(&["source_hash_name"]),
        NoEffect(&["list_options"], "an archive is listed by what unpacks it"),
        NoEffect(&["keep_source", "keep"], NO_SOURCE_CACHE),
        Refused(&[
            "signature",
            "source_hash_sig",
            "signed_by_any",
            "signed_by_all",
            "keyring",
            "gnupghome",
            "sig_backend",
        ]),
    ],
    ..State::DEFAULT
}];
