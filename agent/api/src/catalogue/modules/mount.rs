//! `mount`: file systems and swap.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "mount", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("name")];
const PATH: &[Parameter] = &[required("path")];
const CONFIG: &[Parameter] = &[optional("config", Text("/etc/fstab"))];
const HOW: &[Parameter] = &[
    optional("mkmnt", Bool(false)),
    optional("fstype", Text("")),
    optional("opts", Text("defaults")),
    optional("user", Nil),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "mount.active",
        summary: "Returns what is mounted.",
        parameters: &[&[optional("extended", Bool(false))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.fstab",
        summary: "Returns the entries of the fstab.",
        parameters: &[CONFIG],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.get_device_from_path",
        summary: "Returns the device that holds a path.",
        parameters: &[PATH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.get_mount_from_path",
        summary: "Returns the mount point that holds a path.",
        parameters: &[PATH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.is_mounted",
        summary: "Returns whether anything is mounted at a place.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.mount",
        summary: "Mounts a device.",
        parameters: &[
            &[required("name"), optional("device", Bool(false))],
            HOW,
            &[optional("util", Text("mount")).refused()],
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.remount",
        summary: "Mounts a device, or gives its mount other options.",
        parameters: &[&[required("name"), required("device")], HOW],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.rm_fstab",
        summary: "Removes an entry from the fstab.",
        parameters: &[&[required("name"), required("device")], CONFIG],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.set_fstab",
        summary: "Adds or updates an entry of the fstab.",
        parameters: &[
            &[
                required("name"),
                required("device"),
                required("fstype"),
                optional("opts", Text("defaults")),
                optional("dump", Int(0)),
                optional("pass_num", Int(0)),
            ],
            CONFIG,
            &[
                optional("test", Bool(false)),
                optional("match_on", Text("auto")),
                optional("not_change", Bool(false)),
            ],
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.swapoff",
        summary: "Stops using a device for swap.",
        parameters: &[NAME],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.swapon",
        summary: "Uses a device for swap.",
        parameters: &[&[required("name"), optional("priority", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.swaps",
        summary: "Returns the swap that is in use.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "mount.umount",
        summary: "Unmounts a place.",
        parameters: &[&[
            required("name"),
            optional("device", Nil),
            optional("user", Nil),
            optional("util", Text("mount")).refused(),
            optional("lazy", Bool(false)),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "mount.fstab_absent",
        summary: "Removes an entry from the fstab.",
        arguments: &[Honoured(&["fs_file", "mount_by", "config"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "mount.fstab_present",
        summary: "Keeps an entry in the fstab, and mounts a new one.",
        arguments: &[
            Honoured(&[
                "fs_file",
                "fs_vfstype",
                "fs_mntops",
                "fs_freq",
                "fs_passno",
                "mount_by",
                "config",
                "mount",
                "match_on",
                "not_change",
            ]),
            NoEffect(&["fs_mount"], "only AIX has it"),
        ],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "mount.mounted",
        summary: "Keeps a device mounted and in the fstab, and remounts it for `watch`.",
        arguments: &[Honoured(&[
            "device",
            "fstype",
            "mkmnt",
            "opts",
            "dump",
            "pass_num",
            "config",
            "persist",
            "mount",
            "user",
            "match_on",
            "device_name_regex",
            "extra_mount_invisible_options",
            "extra_mount_invisible_keys",
            "extra_mount_ignore_fs_keys",
            "extra_mount_translate_options",
            "hidden_opts",
            "bind_mount_copy_active_opts",
        ])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "mount.swap",
        summary: "Keeps a device in use for swap, and in the fstab.",
        arguments: &[Honoured(&["persist", "config"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "mount.unmounted",
        summary: "Keeps a place unmounted.",
        arguments: &[Honoured(&["device", "config", "persist", "user"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
