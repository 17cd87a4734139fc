//! `dnsutil`: names and their addresses.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "dnsutil", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "dnsutil.A",
        summary: "Returns a host's IPv4 addresses: from dig if it is installed, else from the system's resolver.",
        parameters: &[&[required("host"), optional("nameserver", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "dnsutil.AAAA",
        summary: "Returns a host's IPv6 addresses, as dnsutil.A does.",
        parameters: &[&[required("host"), optional("nameserver", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "dnsutil.check_ip",
        summary: "Returns whether text is an IP address, with or without a prefix.",
        parameters: &[&[required("ip_addr")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "dnsutil.parse_hosts",
        summary: "Returns the names of each address in a hosts file, or in the given text.",
        parameters: &[&[optional("hostsfile", Text("/etc/hosts")), optional("hosts", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
];
