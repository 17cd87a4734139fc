//! `cp`: copying files to and from the master.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "cp", functions: FUNCTIONS, states: &[] };

const GZIP: &str = "the file is the same however it travels";

const FUNCTIONS: &[Function] = &[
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
        name: "cp.get_url",
        summary: "Copies a salt:// or web file, or with dest=None returns it. False if there is none.",
        parameters: &[&[
            required("path"),
            required("dest"),
            optional("saltenv", Nil),
            optional("makedirs", Bool(false)),
            optional("source_hash", Nil),
        ]],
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
];
