//! `network`: interfaces, addresses, routes and probes.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "network", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "network.active_tcp",
        summary: "Returns the TCP connections that are established.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.arp",
        summary: "Returns each neighbour's IPv4 address by its hardware address.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.connect",
        summary: "Tries a connection to a port, and says how it went.",
        parameters: &[&[
            required("host"),
            optional("port", Nil),
            NAMED_ONLY,
            optional("proto", Text("tcp")),
            optional("timeout", Int(5)),
            optional("family", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "network.default_route",
        summary: "Returns the default routes.",
        parameters: &[&[optional("family", Nil)]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.dig",
        summary: "Returns what dig says of a host.",
        parameters: &[&[required("host")]],
        ..Function::DEFAULT
    },
    Function {
        name: "network.get_fqdn",
        summary: "Returns the machine's full name.",
        ..Function::DEFAULT
    },
    Function {
        name: "network.get_hostname",
        summary: "Returns the machine's name.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.get_route",
        summary: "Returns the gateway, interface and source by which an address is reached.",
        parameters: &[&[required("ip")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.hw_addr",
        summary: "Returns an interface's hardware address.",
        parameters: &[&[required("iface")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.hwaddr",
        summary: "The same as network.hw_addr.",
        parameters: &[&[required("iface")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.in_subnet",
        summary: "Returns whether one of the addresses of the machine is in this network.",
        parameters: &[&[required("cidr")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.interface",
        summary: "Returns an interface's IPv4 addresses, with their masks.",
        parameters: &[&[required("iface")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.interface_ip",
        summary: "Returns an interface's first IPv4 address.",
        parameters: &[&[required("iface")]],
        read_only: true,
        ..Function::DEFAULT
    },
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
    Function {
        name: "network.ip_addrs6",
        summary: "Returns the machine's IPv6 addresses.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("cidr", Nil),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.ip_networks",
        summary: "Returns the IPv4 networks that the machine is in.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("verbose", Bool(false)).refused(),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.ip_networks6",
        summary: "Returns the IPv6 networks that the machine is in.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("verbose", Bool(false)).refused(),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.ipaddrs",
        summary: "The same as network.ip_addrs.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("cidr", Nil),
            optional("type", Nil),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.ipaddrs6",
        summary: "The same as network.ip_addrs6.",
        parameters: &[&[
            optional("interface", Nil),
            optional("include_loopback", Bool(false)),
            optional("cidr", Nil),
        ]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.mod_hostname",
        summary: "Changes the machine's name: now, for good, and in /etc/hosts.",
        parameters: &[&[required("hostname")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.netstat",
        summary: "Returns the TCP and UDP sockets, with their programs.",
        ..Function::DEFAULT
    },
    Function {
        name: "network.ping",
        summary: "Pings a host four times, and returns the output or whether it answered.",
        parameters: &[&[
            required("host"),
            optional("timeout", Bool(false)),
            optional("return_boolean", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "network.routes",
        summary: "Returns the routing table.",
        parameters: &[&[optional("family", Nil)]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "network.subnets",
        summary: "Returns the IPv4 networks of all interfaces, or of those named.",
        parameters: &[&[optional("interfaces", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.subnets6",
        summary: "Returns the IPv6 networks of all interfaces.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "network.traceroute",
        summary: "Returns the hops on the way to a host.",
        parameters: &[&[required("host")]],
        ..Function::DEFAULT
    },
    Function {
        name: "network.wol",
        summary: "Sends a Wake-on-LAN packet.",
        parameters: &[&[
            required("mac"),
            optional("bcast", Text("255.255.255.255")),
            optional("destport", Int(9)),
        ]],
        ..Function::DEFAULT
    },
];
