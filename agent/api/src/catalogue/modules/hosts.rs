//! `hosts`: the names in the machine's hosts file.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "hosts", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "hosts.add_host",
        summary: "Adds a name to an address.",
        parameters: &[&[required("ip"), required("alias")]],
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.get_alias",
        summary: "Returns the names of an address.",
        parameters: &[&[required("ip")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.get_ip",
        summary: "Returns the address of a name.",
        parameters: &[&[required("host")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.has_pair",
        summary: "Returns whether an address has a name.",
        parameters: &[&[required("ip"), required("alias")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.list_hosts",
        summary: "Returns all of the hosts file.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.rm_host",
        summary: "Removes a name from an address.",
        parameters: &[&[required("ip"), required("alias")]],
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.set_comment",
        summary: "Sets the comment of an address.",
        parameters: &[&[required("ip"), required("comment")]],
        ..Function::DEFAULT
    },
    Function {
        name: "hosts.set_host",
        summary: "Replaces the names of an address.",
        parameters: &[&[required("ip"), required("alias"), optional("comment", Nil)]],
        ..Function::DEFAULT
    },
];
