//! `ps`: processes, and the use of processors, memory and disks.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "ps", functions: FUNCTIONS, states: &[] };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "ps.boot_time",
        summary: "Returns when the machine booted, in seconds since 1970 or in a format.",
        parameters: &[&[optional("time_format", Nil)]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.cpu_percent",
        summary: "Returns how busy the processors are, measured over interval (0.1 s if None).",
        parameters: &[&[optional("interval", Nil), optional("per_cpu", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.cpu_times",
        summary: "Returns the seconds that the processors have spent on each kind of work.",
        parameters: &[&[optional("per_cpu", Bool(false))]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.disk_io_counters",
        summary: "Returns how much was read from and written to all disks, or one.",
        parameters: &[&[optional("device", Nil)]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.disk_partition_usage",
        summary: "Returns the mounted file systems with their sizes.",
        parameters: &[&[optional("all", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.disk_partitions",
        summary: "Returns the mounted file systems of disks, or all.",
        parameters: &[&[optional("all", Bool(false))]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.disk_usage",
        summary: "Returns the size and use of the file system that holds a path.",
        parameters: &[&[required("path")]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.get_pid_list",
        summary: "Returns the id of every process.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.get_users",
        summary: "Returns who is logged in.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.kill_pid",
        summary: "Signals a process. Returns False if there is none.",
        parameters: &[&[required("pid"), optional("signal", Int(15))]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.network_io_counters",
        summary: "Returns how much all network interfaces, or one, have sent and received.",
        parameters: &[&[optional("interface", Nil)]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.num_cpus",
        summary: "Returns the number of processors.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.pgrep",
        summary: "Returns the ids of the processes whose name, or with full whose command line, holds the pattern.",
        parameters: &[&[
            required("pattern"),
            optional("user", Nil),
            optional("full", Bool(false)),
            optional("pattern_is_regex", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.pkill",
        summary: "Signals the processes that ps.pgrep would find.",
        parameters: &[&[
            required("pattern"),
            optional("user", Nil),
            optional("signal", Int(15)),
            optional("full", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.proc_info",
        summary: "Describes a process, or the named attributes of it.",
        parameters: &[&[required("pid"), optional("attrs", Nil)]],
        ..Function::DEFAULT
    },
    Function {
        name: "ps.psaux",
        summary: "Returns the lines of ps aux that match a regular expression.",
        parameters: &[&[required("name")]],
        urgent: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.status",
        summary: "Returns the processes that have this status, such as zombie.",
        parameters: &[&[required("status")]],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.swap_memory",
        summary: "Returns the size and use of swap.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.top",
        summary: "Returns the processes that were busiest over interval.",
        parameters: &[&[optional("num_processes", Int(5)), optional("interval", Int(3))]],
        urgent: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.total_physical_memory",
        summary: "Returns the bytes of memory.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "ps.virtual_memory",
        summary: "Returns the size and use of memory.",
        read_only: true,
        ..Function::DEFAULT
    },
];
