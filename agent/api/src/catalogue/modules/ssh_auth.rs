//! `ssh_auth`: the keys that may log in as a user.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "ssh_auth", functions: &[], states: STATES };

const KEY: Arguments = Honoured(&["user", "enc", "comment", "source", "options", "config"]);
const ANY_HASH: Arguments = NoEffect(&["fingerprint_hash_type"], super::ssh::ONLY_SHOWN);

const STATES: &[State] = &[
    State {
        name: "ssh_auth.absent",
        summary: "Removes a key, or those of a source.",
        arguments: &[KEY, ANY_HASH],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "ssh_auth.manage",
        summary: "Keeps these keys, and removes all others.",
        arguments: &[Honoured(&["ssh_keys"]), KEY, ANY_HASH],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "ssh_auth.present",
        summary: "Keeps a key, or those of a source.",
        arguments: &[KEY, ANY_HASH],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
