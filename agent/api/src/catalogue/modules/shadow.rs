//! `shadow`: users' passwords and their ageing.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "shadow", functions: FUNCTIONS, states: &[] };

const NAME: &[Parameter] = &[required("name")];
const ROOT: &[Parameter] = &[optional("root", Nil)];
const BY_INPUT: &str = "the hash never goes on a command line";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "shadow.default_hash",
        summary: "Returns the hash of an account that never had a password.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.del_password",
        summary: "Empties a user's password.",
        parameters: &[NAME, ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.gen_password",
        summary: "Returns a password's hash, by `sha512` or `sha256`.",
        parameters: &[&[
            required("password"),
            optional("crypt_salt", Nil),
            optional("algorithm", Text("sha512")),
        ]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.info",
        summary: "Returns a user's hash and its ageing.",
        parameters: &[NAME, ROOT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.list_users",
        summary: "Returns the names in `/etc/shadow`.",
        parameters: &[ROOT],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.lock_password",
        summary: "Locks a user's password.",
        parameters: &[NAME, ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.require_password_change",
        summary: "Has a user choose a new password at the next logon.",
        parameters: &[NAME],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_date",
        summary: "Sets the day of a password's last change.",
        parameters: &[&[required("name"), required("date")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_expire",
        summary: "Sets the day on which an account expires.",
        parameters: &[&[required("name"), required("expire")], ROOT],
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_inactdays",
        summary: "Sets for how long an expired password can still be changed.",
        parameters: &[&[required("name"), required("inactdays")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_maxdays",
        summary: "Sets for how long a password lasts.",
        parameters: &[&[required("name"), required("maxdays")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_mindays",
        summary: "Sets how soon a password can be changed again.",
        parameters: &[&[required("name"), required("mindays")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_password",
        summary: "Sets a user's hash, or on Windows the password itself.",
        parameters: &[
            &[
                required("name"),
                required("password"),
                optional("use_usermod", Bool(false)).no_effect(BY_INPUT),
            ],
            ROOT,
        ],
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.set_warndays",
        summary: "Sets how early a user is told that a password will expire.",
        parameters: &[&[required("name"), required("warndays")], ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.unlock_account",
        summary: "Lifts the lock after too many failed logons.",
        parameters: &[NAME],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "shadow.unlock_password",
        summary: "Unlocks a user's password.",
        parameters: &[NAME, ROOT],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];
