//! The functions of `file`.

use super::{super::prelude::*, READ_WHOLE};

type Signature = &'static [&'static [Parameter]];

const PATH: Signature = &[&[required("path")]];
const FOLLOWED: Signature = &[&[required("path"), optional("follow_symlinks", Bool(true))]];
const LINES: Signature = &[&[required("path"), REST, optional("args", Nil)]];
const COMMENT: Signature = &[&[
    required("path"),
    required("regex"),
    optional("char", Text("#")),
    optional("backup", Text(".bak")),
]];
const OWNER: Signature = &[&[required("path"), required("user"), required("group")]];
const BACKUP: Signature = &[&[required("path"), required("backup_id")]];

const fn entry(name: &'static str, summary: &'static str, parameters: Signature) -> Function {
    Function { name, summary, parameters, ..Function::DEFAULT }
}

pub(super) const FUNCTIONS: &[Function] = &[
    Function {
        read_only: true,
        ..entry(
            "file.access",
            "Returns whether the path exists (f), or can be read (r), written (w) or run (x).",
            &[&[required("path"), required("mode")]],
        )
    },
    entry("file.append", "Adds lines to the end of a file.", LINES),
    entry(
        "file.blockreplace",
        "Replaces the text between two markers, and returns the diff.",
        &[&[
            required("path"),
            optional("marker_start", Text("#-- start managed zone --")),
            optional("marker_end", Text("#-- end managed zone --")),
            optional("content", Text("")),
            optional("append_if_not_found", Bool(false)),
            optional("prepend_if_not_found", Bool(false)),
            optional("backup", Text(".bak")),
            optional("dry_run", Bool(false)),
            optional("show_changes", Bool(true)),
            optional("append_newline", Bool(false)),
            optional("insert_before_match", Nil),
            optional("insert_after_match", Nil),
        ]],
    ),
    entry(
        "file.check_hash",
        "Returns whether a file has this hash.",
        &[&[required("path"), required("file_hash")]],
    ),
    Function {
        systems: Systems::Unix,
        ..entry("file.chgrp", "Sets a path's group.", &[&[required("path"), required("group")]])
    },
    Function {
        systems: Systems::Unix,
        ..entry("file.chown", "Sets a path's user and group.", OWNER)
    },
    entry("file.comment", "Comments out the lines that match.", COMMENT),
    entry(
        "file.comment_line",
        "Comments or uncomments the lines that match.",
        &[&[
            required("path"),
            required("regex"),
            optional("char", Text("#")),
            optional("cmnt", Bool(true)),
            optional("backup", Text(".bak")),
        ]],
    ),
    entry(
        "file.contains",
        "Returns whether a file has this text.",
        &[&[required("path"), required("text")]],
    ),
    entry(
        "file.contains_regex",
        "Returns whether a line of a file matches.",
        &[&[required("path"), required("regex"), optional("lchar", Text(""))]],
    ),
    entry(
        "file.copy",
        "Copies a file or folder.",
        &[&[
            required("src"),
            required("dst"),
            optional("recurse", Bool(false)),
            optional("remove_existing", Bool(false)),
        ]],
    ),
    entry("file.delete_backup", "Removes one of a file's backups.", BACKUP),
    Function {
        read_only: true,
        ..entry("file.directory_exists", "Returns whether the path is a folder.", PATH)
    },
    entry("file.diskusage", "Returns the size of a file, or of all those in a folder.", PATH),
    Function {
        read_only: true,
        ..entry("file.file_exists", "Returns whether the path is a regular file.", PATH)
    },
    entry(
        "file.find",
        "Lists or removes the paths that pass every test.",
        &[&[
            required("path"),
            REST,
            optional("name", Nil),
            optional("iname", Nil),
            optional("regex", Nil),
            optional("iregex", Nil),
            optional("type", Nil),
            optional("owner", Nil),
            optional("group", Nil),
            optional("size", Nil),
            optional("mtime", Nil),
            optional("grep", Nil),
            optional("mindepth", Nil),
            optional("maxdepth", Nil),
            optional("print", Nil),
            optional("delete", Nil),
            optional("test", Bool(false)),
            optional("exec", Nil).refused(),
        ]],
    ),
    Function {
        read_only: true,
        systems: Systems::Unix,
        ..entry("file.get_gid", "Returns the number of a path's group.", FOLLOWED)
    },
    Function {
        systems: Systems::Unix,
        ..entry("file.get_group", "Returns a path's group.", FOLLOWED)
    },
    entry(
        "file.get_hash",
        "Returns a file's md5, sha1, sha224, sha256, sha384 or sha512.",
        &[&[
            required("path"),
            optional("form", Text("sha256")),
            optional("chunk_size", Int(65536))
                .no_effect("the hash is the same whatever the size of a read"),
        ]],
    ),
    Function {
        read_only: true,
        systems: Systems::Unix,
        ..entry("file.get_mode", "Returns a path's mode.", FOLLOWED)
    },
    entry(
        "file.get_sum",
        "Returns a file's hash.",
        &[&[required("path"), optional("form", Text("sha256"))]],
    ),
    Function {
        read_only: true,
        systems: Systems::Unix,
        ..entry("file.get_uid", "Returns the number of a path's user.", FOLLOWED)
    },
    Function {
        systems: Systems::Unix,
        ..entry("file.get_user", "Returns a path's user.", FOLLOWED)
    },
    Function {
        systems: Systems::Unix,
        ..entry("file.gid_to_group", "Returns a group's name.", &[&[required("gid")]])
    },
    entry(
        "file.grep",
        "Runs grep, and returns what cmd.run_all does.",
        &[&[required("path"), required("pattern"), REST]],
    ),
    Function {
        systems: Systems::Unix,
        ..entry("file.group_to_gid", "Returns a group's number.", &[&[required("group")]])
    },
    Function {
        read_only: true,
        ..entry("file.is_hardlink", "Returns whether a file has other names.", PATH)
    },
    Function {
        read_only: true,
        ..entry(
            "file.is_link",
            "Returns whether the path is a symbolic link.",
            &[&[
                required("path"),
                optional("nostat", Bool(false)).no_effect("a link's target is never examined"),
            ]],
        )
    },
    Function {
        systems: Systems::Unix,
        ..entry("file.lchown", "Sets a path's user and group, and follows no link.", OWNER)
    },
    entry(
        "file.line",
        "Inserts, replaces or deletes a line, and returns the diff.",
        &[&[
            required("path"),
            optional("content", Nil),
            optional("match", Nil),
            optional("mode", Nil),
            optional("location", Nil),
            optional("before", Nil),
            optional("after", Nil),
            optional("show_changes", Bool(true)),
            optional("backup", Bool(false)),
            optional("quiet", Bool(false)),
            optional("indent", Bool(true)),
        ]],
    ),
    entry("file.link", "Makes a hard link.", &[&[required("src"), required("path")]]),
    entry(
        "file.list_backups",
        "Lists a file's backups, newest first.",
        &[&[required("path"), optional("limit", Nil)]],
    ),
    Function {
        read_only: true,
        ..entry("file.lstat", "Returns a path's numbers and times, and follows no link.", PATH)
    },
    entry(
        "file.makedirs",
        "Makes the missing folders above a path.",
        &[&[
            required("path"),
            optional("user", Nil),
            optional("group", Nil),
            optional("mode", Nil),
        ]],
    ),
    entry(
        "file.mkdir",
        "Makes a folder and its missing parents.",
        &[&[
            required("dir_path"),
            optional("user", Nil),
            optional("group", Nil),
            optional("mode", Nil),
        ]],
    ),
    entry(
        "file.move",
        "Moves a file or folder.",
        &[&[required("src"), required("dst"), optional("disallow_copy_and_unlink", Bool(false))]],
    ),
    entry(
        "file.patch",
        "Runs patch, and returns what cmd.run_all does.",
        &[&[
            required("originalfile"),
            required("patchfile"),
            optional("options", Text("")),
            optional("dry_run", Bool(false)),
        ]],
    ),
    entry("file.path_exists_glob", "Returns whether any path fits the pattern.", PATH),
    entry("file.prepend", "Adds lines to the start of a file.", LINES),
    entry(
        "file.read",
        "Returns the contents of a file of at most 4 MiB.",
        &[&[required("path"), optional("binary", Bool(false))]],
    ),
    entry("file.readdir", "Lists a folder.", PATH),
    Function {
        read_only: true,
        ..entry(
            "file.readlink",
            "Returns a link's target.",
            &[&[required("path"), optional("canonicalize", Bool(false))]],
        )
    },
    entry(
        "file.remove",
        "Removes a file, a link or a whole folder. False if there was none.",
        &[&[
            required("path"),
            NAMED_ONLY,
            optional("force", Bool(true)).no_effect("a read-only file is always removed"),
        ]],
    ),
    entry("file.remove_backup", "Does as file.delete_backup.", BACKUP),
    entry("file.rename", "Renames a file or folder.", &[&[required("src"), required("dst")]]),
    entry(
        "file.replace",
        "Replaces what a regular expression matches, and returns the diff.",
        &[&[
            required("path"),
            required("pattern"),
            required("repl"),
            optional("count", Int(0)),
            optional("flags", Int(8)),
            optional("bufsize", Int(1)).no_effect(READ_WHOLE),
            optional("append_if_not_found", Bool(false)),
            optional("prepend_if_not_found", Bool(false)),
            optional("not_found_content", Nil),
            optional("backup", Text(".bak")),
            optional("dry_run", Bool(false)),
            optional("search_only", Bool(false)),
            optional("show_changes", Bool(true)),
            optional("ignore_if_missing", Bool(false)),
            optional("preserve_inode", Bool(true))
                .no_effect("a file's hard links always get its new contents"),
            optional("backslash_literal", Bool(false)),
            optional("encoding", Nil),
        ]],
    ),
    entry(
        "file.restore_backup",
        "Backs up a file, and puts an earlier backup in its place.",
        BACKUP,
    ),
    entry(
        "file.rmdir",
        "Removes an empty folder, or those in one.",
        &[&[
            required("path"),
            optional("recurse", Bool(false)),
            optional("verbose", Bool(false)),
            optional("older_than", Nil),
        ]],
    ),
    entry(
        "file.search",
        "Returns whether a regular expression matches in a file.",
        &[&[
            required("path"),
            required("pattern"),
            optional("flags", Int(8)),
            optional("bufsize", Int(1)).no_effect(READ_WHOLE),
            optional("ignore_if_missing", Bool(false)),
            optional("multiline", Bool(false)),
        ]],
    ),
    Function {
        systems: Systems::Unix,
        ..entry("file.set_mode", "Sets a path's mode.", &[&[required("path"), required("mode")]])
    },
    entry(
        "file.stats",
        "Returns a file's type, size, owner, mode and times.",
        &[&[required("path"), optional("hash_type", Nil), optional("follow_symlinks", Bool(true))]],
    ),
    entry(
        "file.symlink",
        "Makes a symbolic link.",
        &[&[
            required("src"),
            required("path"),
            optional("force", Bool(false)),
            optional("atomic", Bool(false)),
            optional("follow_symlinks", Bool(true))
                .no_effect("the link itself is always what is examined"),
        ]],
    ),
    entry(
        "file.touch",
        "Sets a file's times, and makes it if it is missing.",
        &[&[required("name"), optional("atime", Nil), optional("mtime", Nil)]],
    ),
    entry("file.truncate", "Sets a file's length.", &[&[required("path"), required("length")]]),
    Function {
        systems: Systems::Unix,
        ..entry("file.uid_to_user", "Returns a user's name.", &[&[required("uid")]])
    },
    entry("file.uncomment", "Uncomments the lines that match.", COMMENT),
    Function {
        systems: Systems::Unix,
        ..entry("file.user_to_uid", "Returns a user's number.", &[&[required("user")]])
    },
    entry("file.write", "Replaces a file's contents with the given lines.", LINES),
];
