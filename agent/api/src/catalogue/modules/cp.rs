//! `cp`: copying files to and from the master.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "cp", functions: FUNCTIONS, states: &[] };

const GZIP: &str = "the file is the same however it travels";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "cp.cache_dir",
        summary: "Copies a salt:// folder into the minion's cache, and returns the paths.",
        parameters: &[&[
            required("path"),
            optional("saltenv", Nil),
            optional("include_empty", Bool(false)).refused(),
            optional("include_pat", Nil),
            optional("exclude_pat", Nil),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.cache_file",
        summary: "Copies a salt:// or web file into the minion's cache. Returns its path, or False.",
        parameters: &[&[
            required("path"),
            optional("saltenv", Nil),
            optional("source_hash", Nil),
            optional("verify_ssl", Bool(true)),
            optional("use_etag", Bool(false)).no_effect("a copy is always brought up to date"),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.cache_files",
        summary: "Does as cp.cache_file for several files.",
        parameters: &[&[required("paths"), optional("saltenv", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.get_dir",
        summary: "Copies a salt:// folder into dest, and returns the paths.",
        parameters: &[&[
            required("path"),
            required("dest"),
            optional("saltenv", Nil),
            optional("template", Nil).refused(),
            optional("gzip", Nil).no_effect(GZIP),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.get_file",
        summary: "Copies a file from the master. Returns its path, or '' if there is no such file.",
        parameters: &[&[
            required("path"),
            required("dest"),
            optional("saltenv", Nil),
            optional("makedirs", Bool(false)),
            optional("template", Nil).refused(),
            optional("gzip", Nil).no_effect(GZIP),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.get_file_str",
        summary: "Returns the text of a file, or False.",
        parameters: &[&[required("path"), optional("saltenv", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.get_template",
        summary: "Renders a template into a file. Other arguments are its variables.",
        parameters: &[&[
            required("path"),
            required("dest"),
            optional("template", Text("jinja")),
            optional("saltenv", Nil),
            optional("makedirs", Bool(false)),
            EXTRA,
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.get_url",
        summary: "Copies a salt:// or web file to dest or the cache, or with dest=None returns it. False if there is none.",
        parameters: &[&[
            required("path"),
            optional("dest", Text("")),
            optional("saltenv", Nil),
            optional("makedirs", Bool(false)),
            optional("source_hash", Nil),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.hash_file",
        summary: "Returns the sha256 of a file.",
        parameters: &[&[required("path"), optional("saltenv", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.is_cached",
        summary: "Returns the path of a file's copy in the minion's cache, or ''.",
        parameters: &[&[required("path"), optional("saltenv", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.list_master",
        summary: "Lists the master's files.",
        parameters: &[&[optional("saltenv", Nil), optional("prefix", Text(""))]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.list_master_dirs",
        summary: "Lists the master's folders.",
        parameters: &[&[optional("saltenv", Nil), optional("prefix", Text(""))]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.list_states",
        summary: "Lists the master's SLS files.",
        parameters: &[&[optional("saltenv", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.push",
        summary: "Sends a file to a master that has file_recv on.",
        parameters: &[&[
            required("path"),
            optional("keep_symlinks", Bool(false)),
            optional("upload_path", Nil),
            optional("remove_source", Bool(false)),
        ]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.push_dir",
        summary: "Does as cp.push for the files in a folder.",
        parameters: &[&[required("path"), optional("glob", Nil), optional("upload_path", Nil)]],
        needs_master: true,
        ..Function::DEFAULT
    },
    Function {
        name: "cp.recv",
        summary: "Writes the files that `skosh-cp` or `salt-cp` sends.",
        parameters: &[&[required("files"), required("dest")]],
        ..Function::DEFAULT
    },
    Function {
        name: "cp.recv_chunked",
        summary: "Writes one piece of a file that is sent with `--chunked`.",
        parameters: &[&[
            required("dest"),
            required("chunk"),
            optional("append", Bool(false)),
            optional("compressed", Bool(true)),
            optional("mode", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "cp.stat_file",
        summary: "Returns the mode of a file.",
        parameters: &[&[required("path"), optional("saltenv", Nil), optional("octal", Bool(true))]],
        needs_master: true,
        ..Function::DEFAULT
    },
];
