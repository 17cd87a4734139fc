//! `ssh`: the keys that may log in, and those of known hosts.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "ssh", functions: FUNCTIONS, states: &[] };

const CONFIG: &[Parameter] = &[optional("config", Text(".ssh/authorized_keys"))];
const ANY_HASH: &[Parameter] = &[optional("fingerprint_hash_type", Nil).no_effect(ONLY_SHOWN)];
const HASH: &[Parameter] = &[optional("fingerprint_hash_type", Nil)];
const SOURCE: &[Parameter] = &[
    required("user"),
    required("source"),
    optional("config", Text(".ssh/authorized_keys")),
    optional("saltenv", Text("base")),
];
const HOST: &[Parameter] = &[optional("user", Nil), optional("hostname", Nil)];
const SCAN: &[Parameter] = &[optional("hash_known_hosts", Bool(true)), optional("timeout", Int(5))];
pub(super) const ONLY_SHOWN: &str = "keys are compared whole";
const UNUSED: &str = "Salt does not use it either";

const FUNCTIONS: &[Function] = &[
    Function {
        name: "ssh.auth_keys",
        summary: "Returns a user's authorized keys, or every user's.",
        parameters: &[&[optional("user", Nil)], CONFIG, HASH],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.check_key",
        summary: "Returns `add`, `update` or `exists` for a key.",
        parameters: &[
            &[
                required("user"),
                required("key"),
                required("enc"),
                required("comment"),
                required("options"),
            ],
            CONFIG,
            &[optional("cache_keys", Nil).no_effect(UNUSED)],
            ANY_HASH,
        ],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.check_key_file",
        summary: "Returns `add`, `update` or `exists` for each key of a source.",
        parameters: &[SOURCE, ANY_HASH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.check_known_host",
        summary: "Returns `add`, `update` or `exists` for a host.",
        parameters: &[
            HOST,
            &[
                optional("key", Nil),
                optional("fingerprint", Nil),
                optional("config", Nil),
                optional("port", Nil),
            ],
            HASH,
        ],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.get_known_host_entries",
        summary: "Returns the known keys of a host.",
        parameters: &[
            &[
                required("user"),
                required("hostname"),
                optional("config", Nil),
                optional("port", Nil),
            ],
            HASH,
        ],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.hash_known_hosts",
        summary: "Hashes the names of all known hosts.",
        parameters: &[&[optional("user", Nil), optional("config", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.host_keys",
        summary: "Returns the machine's own keys.",
        parameters: &[&[
            optional("keydir", Nil),
            optional("private", Bool(true)),
            optional("certs", Bool(true)),
        ]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.recv_known_host_entries",
        summary: "Asks a host for its keys.",
        parameters: &[
            &[required("hostname"), optional("enc", Nil), optional("port", Nil)],
            SCAN,
            HASH,
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.rm_auth_key",
        summary: "Removes an authorized key.",
        parameters: &[&[required("user"), required("key")], CONFIG, ANY_HASH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.rm_auth_key_from_file",
        summary: "Removes the keys of a source.",
        parameters: &[SOURCE, ANY_HASH],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.rm_known_host",
        summary: "Removes the known keys of a host.",
        parameters: &[HOST, &[optional("config", Nil), optional("port", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.set_auth_key",
        summary: "Adds or updates an authorized key.",
        parameters: &[
            &[
                required("user"),
                required("key"),
                optional("enc", Text("ssh-rsa")),
                optional("comment", Text("")),
                optional("options", Nil),
            ],
            CONFIG,
            &[optional("cache_keys", Nil).no_effect(UNUSED)],
            ANY_HASH,
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.set_auth_key_from_file",
        summary: "Adds or updates the keys of a source.",
        parameters: &[SOURCE, ANY_HASH, &[NAMED_ONLY, optional("options", Nil)]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.set_known_host",
        summary: "Adds or updates the known keys of a host.",
        parameters: &[
            HOST,
            &[
                optional("fingerprint", Nil),
                optional("key", Nil),
                optional("port", Nil),
                optional("enc", Nil),
                optional("config", Nil),
            ],
            SCAN,
            HASH,
        ],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "ssh.user_keys",
        summary: "Returns users' own keys.",
        parameters: &[&[optional("user", Nil), optional("pubfile", Nil), optional("prvfile", Nil)]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];
