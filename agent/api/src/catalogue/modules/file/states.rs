//! The states of `file`.

use super::{super::prelude::*, READ_WHOLE};

const NO_SOURCE_CACHE: &str = "a state keeps no copy of its source";

const WINDOWS_RIGHTS: Arguments =
    Honoured(&["win_owner", "win_perms", "win_deny_perms", "win_inheritance", "win_perms_reset"]);
const SIGNATURES: Arguments = Refused(&[
    "source_hash_sig",
    "signed_by_any",
    "signed_by_all",
    "keyring",
    "gnupghome",
    "sig_backend",
]);

pub(super) const STATES: &[State] = &[
    State {
        name: "file.absent",
        summary: "Removes a file, a link or a whole folder.",
        ..State::DEFAULT
    },
    State {
        name: "file.accumulated",
        summary: "Gathers text for a file's `blockreplace`, or for the variable `accumulator` of its template.",
        arguments: &[Honoured(&["filename", "text", "require_in", "watch_in"])],
        ..State::DEFAULT
    },
    State {
        name: "file.append",
        summary: "Adds text that is missing to the end of a file.",
        arguments: &[
            Honoured(&["text", "makedirs", "ignore_whitespace", "show_changes"]),
            HonouredByMaster(&["source", "sources", "source_hash", "source_hashes"]),
        ],
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "file.blockreplace",
        summary: "Keeps the text between two markers.",
        arguments: &[
            Honoured(&[
                "marker_start",
                "marker_end",
                "content",
                "append_if_not_found",
                "prepend_if_not_found",
                "insert_before_match",
                "insert_after_match",
                "append_newline",
                "backup",
                "show_changes",
            ]),
            HonouredByMaster(&["source", "sources", "source_hash", "source_hashes"]),
        ],
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "file.cached",
        summary: "Keeps a copy of a source in the minion's cache.",
        arguments: &[
            Honoured(&["source_hash", "skip_verify", "use_etag"]),
            HonouredByMaster(&["source_hash_name"]),
            SIGNATURES,
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.comment",
        summary: "Comments out the lines that match.",
        arguments: &[Honoured(&["regex", "char", "backup", "ignore_missing"])],
        ..State::DEFAULT
    },
    State {
        name: "file.copy",
        summary: "Copies a file or folder on the minion.",
        arguments: &[Honoured(&[
            "source", "force", "makedirs", "preserve", "user", "owner", "group", "mode",
            "dir_mode", "subdir",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "file.decode",
        summary: "Keeps a file whose contents are given in base64.",
        arguments: &[
            Honoured(&["checksum"]),
            HonouredByMaster(&["encoded_data", "contents_pillar", "encoding_type"]),
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.directory",
        summary: "Keeps a folder, and the owners and modes in it.",
        arguments: &[
            Honoured(&[
                "user",
                "owner",
                "group",
                "mode",
                "dir_mode",
                "file_mode",
                "makedirs",
                "recurse",
                "max_depth",
                "clean",
                "exclude_pat",
                "follow_symlinks",
                "force",
                "backupname",
                "allow_symlink",
                "children_only",
            ]),
            WINDOWS_RIGHTS,
        ],
        ..State::DEFAULT
    },
    State { name: "file.exists", summary: "Fails unless the path exists.", ..State::DEFAULT },
    State {
        name: "file.hardlink",
        summary: "Keeps a hard link.",
        arguments: &[Honoured(&[
            "target", "force", "makedirs", "user", "owner", "group", "dir_mode",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "file.keyvalue",
        summary: "Keeps the values of a file's keys.",
        arguments: &[
            Honoured(&[
                "key",
                "value",
                "key_values",
                "separator",
                "append_if_not_found",
                "prepend_if_not_found",
                "show_changes",
                "ignore_if_missing",
                "count",
                "uncomment",
                "key_ignore_case",
                "value_ignore_case",
                "create_if_missing",
                "prune",
            ]),
            NoEffect(&["search_only"], "it has none in Salt either"),
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.line",
        summary: "Inserts, replaces or deletes a line.",
        arguments: &[Honoured(&[
            "content",
            "match",
            "mode",
            "location",
            "before",
            "after",
            "show_changes",
            "backup",
            "quiet",
            "indent",
            "create",
            "user",
            "group",
            "file_mode",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "file.managed",
        summary: "Keeps a file's contents, owner and mode.",
        arguments: &[
            Honoured(&[
                "source",
                "source_hash",
                "skip_verify",
                "use_etag",
                "contents",
                "contents_newline",
                "allow_empty",
                "encoding",
                "encoding_errors",
                "user",
                "owner",
                "group",
                "mode",
                "makedirs",
                "dir_mode",
                "replace",
                "create",
                "follow_symlinks",
                "show_changes",
                "show_diff",
                "new_file_diff",
                "backup",
                "attrs",
                "tmp_dir",
                "tmp_ext",
                "verify_ssl",
            ]),
            HonouredByMaster(&["source_hash_name"]),
            NoEffect(&["keep_source"], NO_SOURCE_CACHE),
            Refused(&[
                "selinux",
                "ignore_ordering",
                "ignore_whitespace",
                "ignore_comment_characters",
                "signature",
            ]),
            SIGNATURES,
            WINDOWS_RIGHTS,
        ],
        templated: true,
        ..State::DEFAULT
    },
    State { name: "file.missing", summary: "Fails if the path exists.", ..State::DEFAULT },
    State {
        name: "file.not_cached",
        summary: "Removes a source from the minion's cache.",
        ..State::DEFAULT
    },
    State {
        name: "file.patch",
        summary: "Applies a patch to a file or folder, with the machine's `patch`.",
        arguments: &[
            Honoured(&[
                "source",
                "source_hash",
                "skip_verify",
                "options",
                "reject_file",
                "strip",
                "hash",
                "dry_run_first",
            ]),
            HonouredByMaster(&["source_hash_name"]),
        ],
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "file.prepend",
        summary: "Adds text that is missing to the start of a file.",
        arguments: &[
            Honoured(&["text", "makedirs", "header", "show_changes"]),
            HonouredByMaster(&["source", "sources", "source_hash", "source_hashes"]),
        ],
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "file.pruned",
        summary: "Removes an empty folder, or those in one.",
        arguments: &[Honoured(&["recurse", "ignore_errors", "older_than"])],
        ..State::DEFAULT
    },
    State {
        name: "file.recurse",
        summary: "Keeps a copy of a folder on the master.",
        arguments: &[
            Honoured(&[
                "user",
                "owner",
                "group",
                "dir_mode",
                "file_mode",
                "sym_mode",
                "clean",
                "replace",
                "exclude_pat",
                "force_symlinks",
                "backup",
                "follow_symlinks",
                "create",
                "show_changes",
                "show_diff",
            ]),
            HonouredByMaster(&[
                "source",
                "merge",
                "include_empty",
                "include_pat",
                "maxdepth",
                "keep_symlinks",
            ]),
            NoEffect(&["makedirs"], "missing folders are always made"),
            NoEffect(&["keep_source"], NO_SOURCE_CACHE),
            WINDOWS_RIGHTS,
        ],
        templated: true,
        ..State::DEFAULT
    },
    State {
        name: "file.rename",
        summary: "Moves a file or folder.",
        arguments: &[Honoured(&["source", "force", "makedirs"])],
        ..State::DEFAULT
    },
    State {
        name: "file.replace",
        summary: "Replaces what a regular expression matches.",
        arguments: &[
            Honoured(&[
                "pattern",
                "repl",
                "count",
                "flags",
                "append_if_not_found",
                "prepend_if_not_found",
                "not_found_content",
                "backup",
                "show_changes",
                "ignore_if_missing",
                "backslash_literal",
                "encoding",
            ]),
            NoEffect(&["bufsize"], READ_WHOLE),
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.serialize",
        summary: "Keeps data in a file, as `yaml`, `json`, `configparser` or `msgpack`.",
        arguments: &[
            Honoured(&[
                "user",
                "owner",
                "group",
                "mode",
                "backup",
                "makedirs",
                "show_changes",
                "create",
                "tmp_dir",
                "tmp_ext",
            ]),
            HonouredByMaster(&[
                "dataset",
                "dataset_pillar",
                "serializer",
                "formatter",
                "serializer_opts",
                "deserializer_opts",
                "merge_if_exists",
                "encoding",
                "encoding_errors",
            ]),
            WINDOWS_RIGHTS,
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.shortcut",
        summary: "Keeps a `.lnk` or `.url` shortcut. Windows only.",
        arguments: &[
            Honoured(&[
                "target",
                "arguments",
                "working_dir",
                "description",
                "icon_location",
                "force",
                "backupname",
                "makedirs",
            ]),
            Refused(&["user"]),
        ],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
    State {
        name: "file.symlink",
        summary: "Keeps a symbolic link.",
        arguments: &[
            Honoured(&[
                "target",
                "force",
                "backupname",
                "makedirs",
                "user",
                "owner",
                "group",
                "inherit_user_and_group",
                "mode",
                "atomic",
                "disallow_copy_and_unlink",
            ]),
            NoEffect(&["follow_symlinks"], "the link itself is always what is examined"),
            WINDOWS_PERMISSIONS,
            WINDOWS_INHERITANCE,
        ],
        ..State::DEFAULT
    },
    State {
        name: "file.tidied",
        summary: "Removes the old or large files in a folder.",
        arguments: &[Honoured(&[
            "age",
            "size",
            "matches",
            "exclude",
            "rmdirs",
            "rmlinks",
            "full_path_match",
            "followlinks",
            "time_comparison",
            "age_size_logical_operator",
            "age_size_only",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "file.touch",
        summary: "Sets a file's times, and makes it if it is missing.",
        arguments: &[Honoured(&["atime", "mtime", "makedirs"])],
        ..State::DEFAULT
    },
    State {
        name: "file.uncomment",
        summary: "Uncomments the lines that match.",
        arguments: &[Honoured(&["regex", "char", "backup"])],
        ..State::DEFAULT
    },
];
