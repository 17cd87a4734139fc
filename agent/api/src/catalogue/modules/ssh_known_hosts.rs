//! `ssh_known_hosts`: the keys by which hosts are known.

use super::prelude::*;

pub(super) const MODULE: Module =
    Module { name: "ssh_known_hosts", functions: &[], states: STATES };

const STATES: &[State] = &[
    State {
        name: "ssh_known_hosts.absent",
        summary: "Removes the keys of a host.",
        arguments: &[Honoured(&["user", "config"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "ssh_known_hosts.present",
        summary: "Keeps a key of a host, which is given or comes from `ssh-keyscan`.",
        arguments: &[Honoured(&[
            "user",
            "fingerprint",
            "key",
            "port",
            "enc",
            "config",
            "hash_known_hosts",
            "timeout",
            "fingerprint_hash_type",
        ])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
