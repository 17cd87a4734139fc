//! `iptables`: the rules of Linux's packet filter.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "iptables", functions: FUNCTIONS, states: STATES };

const TABLE: Arguments = Honoured(&["table", "family"]);
const RULE: &[Arguments] = &[TABLE, Honoured(&["chain", "position", "save", "rules"]), AnyOther];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "iptables.append",
        summary: "Adds a rule at the end of a chain. Returns False if it is there already.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("rule", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.build_rule",
        summary: "Returns the text of the rule that its named arguments describe.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("command", Nil),
            optional("position", Text("")),
            optional("full", Nil),
            optional("family", Text("ipv4")),
            EXTRA,
        ]],
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.check",
        summary: "Returns whether a chain has a rule.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("rule", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.check_chain",
        summary: "Returns whether a chain exists.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.delete",
        summary: "Removes a rule, by its text or its position.",
        parameters: &[&[
            required("table"),
            optional("chain", Nil),
            optional("position", Nil),
            optional("rule", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.delete_chain",
        summary: "Removes an empty chain.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.flush",
        summary: "Removes all rules of a chain, or of a table.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Text("")),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.get_policy",
        summary: "Returns a chain's policy.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.get_rules",
        summary: "Returns the rules that are in force, as data.",
        parameters: &[&[optional("family", Text("ipv4"))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.get_saved_policy",
        summary: "Returns a chain's saved policy.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("conf_file", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.get_saved_rules",
        summary: "Returns the saved rules, as data.",
        parameters: &[&[optional("conf_file", Nil), optional("family", Text("ipv4"))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.insert",
        summary: "Adds a rule at a position, which counts from the end if it is negative.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("position", Nil),
            optional("rule", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.new_chain",
        summary: "Makes a chain.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.save",
        summary: "Saves the rules where the system loads them at its start, or in this file.",
        parameters: &[&[optional("filename", Nil), optional("family", Text("ipv4"))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.set_policy",
        summary: "Sets a chain's policy.",
        parameters: &[&[
            optional("table", Text("filter")),
            optional("chain", Nil),
            optional("policy", Nil),
            optional("family", Text("ipv4")),
        ]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "iptables.version",
        summary: "Returns the version of iptables.",
        parameters: &[&[optional("family", Text("ipv4"))]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "iptables.append",
        summary: "Keeps a rule in a chain, and adds it at the end. Other arguments are its options.",
        arguments: RULE,
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.chain_absent",
        summary: "Empties a chain and removes it.",
        arguments: &[TABLE],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.chain_present",
        summary: "Keeps a chain.",
        arguments: &[TABLE],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.delete",
        summary: "Keeps a rule out of a chain, or removes the one at `position`.",
        arguments: RULE,
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.flush",
        summary: "Removes all rules of a chain, or of a table.",
        arguments: &[TABLE, Honoured(&["chain"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.insert",
        summary: "Keeps a rule in a chain, and adds it at `position`.",
        arguments: RULE,
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "iptables.set_policy",
        summary: "Keeps a chain's policy.",
        arguments: &[TABLE, Honoured(&["chain", "policy", "save"])],
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
