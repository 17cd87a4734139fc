//! `disk`: file systems.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "disk", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "disk.blkid",
        summary: "Returns the labels, ids and types of block devices, as blkid tells them.",
        parameters: &[&[optional("device", Nil), optional("token", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "disk.inodeusage",
        summary: "Returns how many inodes each mounted file system has, and uses.",
        parameters: &[&[optional("args", Nil).refused()]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "disk.percent",
        summary: "Returns how full each mounted file system is, or the one at this mount point.",
        parameters: &[&[optional("args", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "disk.usage",
        summary: "Returns the size and use of each mounted file system.",
        parameters: &[&[optional("args", Nil).refused()]],
        ..Function::DEFAULT
    },
];
