//! `user`: user accounts.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "user", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[Function {
    name: "user.info",
    summary: "Returns an account with its groups, or an empty map.",
    parameters: &[&[required("name")]],
    read_only: true,
    ..Function::DEFAULT
}];

const STATES: &[State] = &[State {
    name: "user.present",
    summary: "Keeps an account and its groups.",
    arguments: &[
        Honoured(&[
            "uid",
            "gid",
            "usergroup",
            "groups",
            "optional_groups",
            "remove_groups",
            "home",
            "createhome",
            "persist_home",
            "shell",
            "system",
            "unique",
            "fullname",
            "roomnumber",
            "workphone",
            "homephone",
            "other",
            "password",
            "enforce_password",
            "empty_password",
            "password_lock",
            "date",
            "mindays",
            "maxdays",
            "inactdays",
            "warndays",
            "expire",
            "nologinit",
            "allow_uid_change",
            "allow_gid_change",
        ]),
        Refused(&[
            "hash_password",
            "loginclass",
            "local",
            "win_homedrive",
            "win_profile",
            "win_logonscript",
            "win_description",
        ]),
    ],
    systems: Systems::Unix,
    ..State::DEFAULT
}];
