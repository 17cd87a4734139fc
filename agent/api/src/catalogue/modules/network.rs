//! `network`: network interfaces and addresses.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "network", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "network.interfaces",
        summary: "Returns each network interface with its addresses.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.ip_addrs",
        summary: "Returns the machine's IPv4 addresses.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("cidr", Nil),
            optional("type", Nil),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
];
