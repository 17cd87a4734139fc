//! `file`: files, folders and links.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "file", functions: FUNCTIONS, states: STATES };

const NO_SOURCE_CACHE: &str = "the minion keeps no cache of sources";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "file.directory_exists",
        summary: "Returns whether the path is a folder.",
        parameters: &[&[required("path")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "file.file_exists",
        summary: "Returns whether the path is a regular file.",
        parameters: &[&[required("path")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "file.get_hash",
        summary: "Returns a file's md5, sha1, sha224, sha256, sha384 or sha512.",
        parameters: &[&[
            required("path"),
            optional("form", Text("sha256")),
            optional("chunk_size", Int(65536))
                .no_effect("the hash is the same whatever the size of a read"),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "file.mkdir",
        summary: "Makes a folder and its missing parents.",
        parameters: &[&[
            required("dir_path"),
            optional("user", Nil),
            optional("group", Nil),
            optional("mode", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "file.read",
        summary: "Returns the contents of a file of at most 4 MiB.",
        parameters: &[&[required("path"), optional("binary", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "file.remove",
        summary: "Removes a file, a link or a whole folder. False if there was none.",
        parameters: &[&[
            required("path"),
            NAMED_ONLY,
            optional("force", Bool(true)).no_effect("a read-only file is always removed"),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "file.stats",
        summary: "Returns a file's type, size, owner, mode and times.",
        parameters: &[&[
            required("path"),
            optional("hash_type", Nil),
            optional("follow_symlinks", Bool(true)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "file.write",
        summary: "Replaces a file's contents with the given lines.",
        parameters: &[&[required("path"), REST, optional("args", Nil)]],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "file.absent",
        summary: "Removes a file, a link or a whole folder.",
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
        name: "file.copy",
        summary: "Copies a file or folder on the minion.",
        arguments: &[Honoured(&[
            "source", "force", "makedirs", "preserve", "user", "owner", "group", "mode",
            "dir_mode", "subdir",
        ])],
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
            WINDOWS_PERMISSIONS,
            WINDOWS_INHERITANCE,
        ],
        ..State::DEFAULT
    },
    State { name: "file.exists", summary: "Fails unless the path exists.", ..State::DEFAULT },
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
                "tmp_dir",
                "tmp_ext",
            ]),
            HonouredByMaster(&["source_hash_name"]),
            NoEffect(&["keep_source"], NO_SOURCE_CACHE),
            Refused(&[
                "attrs",
                "backup",
                "selinux",
                "ignore_ordering",
                "ignore_whitespace",
                "ignore_comment_characters",
                "signature",
                "source_hash_sig",
                "signed_by_any",
                "signed_by_all",
                "keyring",
                "gnupghome",
                "sig_backend",
            ]),
            RefusedIfOff(&["verify_ssl"]),
            WINDOWS_PERMISSIONS,
            WINDOWS_INHERITANCE,
        ],
        templated: true,
        ..State::DEFAULT
    },
    State { name: "file.missing", summary: "Fails if the path exists.", ..State::DEFAULT },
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
            Refused(&["backup"]),
            WINDOWS_PERMISSIONS,
            WINDOWS_INHERITANCE,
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
            NoEffect(&["bufsize"], "the whole file is always read at once"),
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
];
