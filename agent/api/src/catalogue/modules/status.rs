//! `status`: the machine's load, counters, processes and masters.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "status", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "status.all_status",
        summary: "Returns what most other functions of status do, in one map.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.cpuinfo",
        summary: "Returns what /proc/cpuinfo says of the last processor.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.cpuload",
        summary: "Returns how busy the processors are. Windows only.",
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "status.cpustats",
        summary: "Returns the counters of /proc/stat.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.diskstats",
        summary: "Returns the counters of each disk.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.diskusage",
        summary: "Returns the size and free bytes of these paths or types of file system. On Windows, of one path.",
        parameters: &[&[
            REST,
            optional("path", Nil),
            optional("human_readable", Bool(false)).refused(),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "status.loadavg",
        summary: "Returns the load over 1, 5 and 15 minutes. Not on Windows.",
        read_only: true,
        urgent: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.master",
        summary: "Returns whether the agent is connected to the master of this name.",
        parameters: &[&[
            optional("master", Nil),
            optional("connected", Bool(true))
                .no_effect("it only picks an event for the failover of a Salt minion"),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "status.meminfo",
        summary: "Returns the system's figures of memory.",
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "status.netdev",
        summary: "Returns the counters of each network interface.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.netstats",
        summary: "Returns the counters of /proc/net/netstat.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.nproc",
        summary: "Returns the number of processors that the minion may use.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.pid",
        summary: "Returns the ids of the processes whose user, id or command line matches, one a line.",
        parameters: &[&[required("sig")]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.ping_master",
        summary: "Returns whether a master is connected, or else accepts a connection.",
        parameters: &[&[required("master")]],
        ..Function::DEFAULT
    },
    Function {
        name: "status.procs",
        summary: "Returns each process's user and command line.",
        parameters: &[&[optional("count", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "status.time",
        summary: "Returns the local time, in a format of strftime.",
        parameters: &[&[optional("format", Text("%A, %d. %B %Y %I:%M%p"))]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.uptime",
        summary: "Returns how long the machine has been up.",
        read_only: true,
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "status.version",
        summary: "Returns the kernel's version, in full.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.vmstats",
        summary: "Returns the counters of /proc/vmstat.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "status.w",
        summary: "Returns who is logged in, and what they are doing.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];
