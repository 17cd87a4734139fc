//! `group`: groups of users.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "group", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("name")];
const ROOT: &[Parameter] = &[optional("root", Nil)];
const NO_CACHE: &str = "the accounts are read afresh each time";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "group.add",
        summary: "Adds a group.",
        parameters: &[&[
            required("name"),
            optional("gid", Nil),
            optional("system", Bool(false)),
            optional("root", Nil),
            optional("non_unique", Bool(false)),
            optional("local", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "group.adduser",
        summary: "Puts a user in a group.",
        parameters: &[&[required("name"), required("username")], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "group.chgid",
        summary: "Sets a group's id.",
        parameters: &[&[
            required("name"),
            required("gid"),
            optional("root", Nil),
            optional("non_unique", Bool(false)),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "group.delete",
        summary: "Removes a group.",
        parameters: &[&[required("name"), optional("root", Nil), optional("local", Bool(false))]],
        ..Function::DEFAULT
    },
    Function {
        name: "group.deluser",
        summary: "Takes a user out of a group.",
        parameters: &[&[required("name"), required("username")], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "group.getent",
        summary: "Returns every local group.",
        parameters: &[&[optional("refresh", Bool(false)).no_effect(NO_CACHE)], ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "group.info",
        summary: "Returns a group with its members, or an empty map.",
        parameters: &[NAME, ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "group.list_groups",
        summary: "Returns the names of the local groups.",
        parameters: &[&[optional("refresh", Bool(false)).no_effect(NO_CACHE)]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "group.members",
        summary: "Replaces a group's members.",
        parameters: &[&[required("name"), required("members_list")], ROOT],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "group.absent",
        summary: "Removes a group.",
        arguments: &[Honoured(&["local"])],
        ..State::DEFAULT
    },
    State {
        name: "group.present",
        summary: "Keeps a group and its members.",
        arguments: &[Honoured(&[
            "gid",
            "system",
            "members",
            "addusers",
            "delusers",
            "non_unique",
            "local",
        ])],
        ..State::DEFAULT
    },
];
