//! `user`: user accounts.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "user", functions: FUNCTIONS, states: STATES };

const NAME: &[Parameter] = &[required("name")];
const ROOT: &[Parameter] = &[optional("root", Nil)];
const NO_CACHE: &str = "the accounts are read afresh each time";
const ONLY_BSD: &str = "only BSD has login classes";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "user.add",
        summary: "Adds an account. The last five arguments are for Windows.",
        parameters: &[&[
            required("name"),
            optional("uid", Nil),
            optional("gid", Nil),
            optional("groups", Nil),
            optional("home", Nil),
            optional("shell", Nil),
            optional("unique", Bool(true)),
            optional("system", Bool(false)),
            optional("fullname", Text("")),
            optional("roomnumber", Text("")),
            optional("workphone", Text("")),
            optional("homephone", Text("")),
            optional("other", Text("")),
            optional("createhome", Bool(true)),
            optional("loginclass", Nil).no_effect(ONLY_BSD),
            optional("nologinit", Bool(false)),
            optional("root", Nil),
            optional("usergroup", Nil),
            optional("local", Bool(false)),
            NAMED_ONLY,
            optional("password", Nil),
            optional("description", Nil),
            optional("homedrive", Nil),
            optional("profile", Nil),
            optional("logonscript", Nil),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "user.addgroup",
        summary: "Puts a user in a group.",
        parameters: &[&[required("name"), required("group")]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chfullname",
        summary: "Sets a user's full name.",
        parameters: &[&[required("name"), required("fullname")], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "user.chgid",
        summary: "Sets a user's primary group.",
        parameters: &[&[required("name"), required("gid")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chgroups",
        summary: "Sets a user's groups. On Windows `append` is on by default.",
        parameters: &[&[required("name"), required("groups"), optional("append", Nil)], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "user.chhome",
        summary: "Sets a user's home. With `persist` its contents move.",
        parameters: &[
            &[required("name"), required("home"), optional("persist", Bool(false))],
            ROOT,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "user.chhomephone",
        summary: "Sets a user's home phone.",
        parameters: &[&[required("name"), required("homephone")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chother",
        summary: "Sets the rest of a user's comment.",
        parameters: &[&[required("name"), required("other")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chprofile",
        summary: "Sets a user's profile folder.",
        parameters: &[&[required("name"), required("profile")]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chroomnumber",
        summary: "Sets a user's room.",
        parameters: &[&[required("name"), required("roomnumber")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chshell",
        summary: "Sets a user's shell.",
        parameters: &[&[required("name"), required("shell")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chuid",
        summary: "Sets a user's id.",
        parameters: &[&[required("name"), required("uid")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.chworkphone",
        summary: "Sets a user's work phone.",
        parameters: &[&[required("name"), required("workphone")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.current",
        summary: "Returns the minion's user.",
        parameters: &[&[optional("sam", Bool(false))]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.delete",
        summary: "Removes an account, and its home for `remove` or `purge`.",
        parameters: &[&[
            required("name"),
            optional("remove", Bool(false)),
            optional("force", Bool(false)),
            optional("root", Nil),
            optional("local", Bool(false)),
            NAMED_ONLY,
            optional("purge", Bool(false)),
        ]],
        ..Function::DEFAULT
    },
    Function {
        name: "user.get_user_sid",
        summary: "Returns a local user's SID.",
        parameters: &[&[required("username")]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.getent",
        summary: "Returns every local account.",
        parameters: &[&[optional("refresh", Bool(false)).no_effect(NO_CACHE)], ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "user.info",
        summary: "Returns an account with its groups, or an empty map.",
        parameters: &[NAME, ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "user.list_groups",
        summary: "Returns a user's groups.",
        parameters: &[NAME],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "user.list_users",
        summary: "Returns the names of the local accounts.",
        parameters: &[ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "user.primary_group",
        summary: "Returns a user's primary group.",
        parameters: &[NAME],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "user.removegroup",
        summary: "Takes a user out of a group.",
        parameters: &[&[required("name"), required("group")]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.rename",
        summary: "Renames an account.",
        parameters: &[&[required("name"), required("new_name")], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "user.setpassword",
        summary: "Sets a user's password.",
        parameters: &[&[required("name"), required("password")]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "user.update",
        summary: "Changes an account.",
        parameters: &[&[
            required("name"),
            optional("password", Nil),
            optional("fullname", Nil),
            optional("description", Nil),
            optional("home", Nil),
            optional("homedrive", Nil),
            optional("logonscript", Nil),
            optional("profile", Nil),
            optional("expiration_date", Nil),
            optional("expired", Nil),
            optional("account_disabled", Nil),
            optional("unlock_account", Nil),
            optional("password_never_expires", Nil),
            optional("disallow_change_password", Nil),
        ]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "user.absent",
        summary: "Removes an account.",
        arguments: &[Honoured(&["purge", "force", "local"])],
        ..State::DEFAULT
    },
    State {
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
                "hash_password",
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
                "local",
                "win_homedrive",
                "win_profile",
                "win_logonscript",
                "win_description",
            ]),
            NoEffect(&["loginclass"], ONLY_BSD),
        ],
        ..State::DEFAULT
    },
];
