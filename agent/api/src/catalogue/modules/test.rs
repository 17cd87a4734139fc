//! `test`: trying out the link, arguments and requisites.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "test", functions: FUNCTIONS, states: STATES };

const FUNCTIONS: &[Function] = &[
    Function {
        name: "test.arg",
        summary: "Returns its arguments, to show how they were typed.",
        parameters: &[&[REST, EXTRA]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.arg_clean",
        summary: "Returns its arguments, without the facts about the job.",
        parameters: &[&[REST, EXTRA]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.arg_type",
        summary: "Returns Python's name for the type of each argument.",
        parameters: &[&[REST, EXTRA]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.echo",
        summary: "Returns its argument.",
        parameters: &[&[required("text")]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.exception",
        summary: "Fails with a message.",
        parameters: &[&[optional("message", Text("Test Exception"))]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.false",
        summary: "Returns False.",
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.kwarg",
        summary: "Returns its named arguments.",
        parameters: &[&[EXTRA]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.outputter",
        summary: "Returns its argument, to try an outputter on.",
        parameters: &[&[required("data")]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.ping",
        summary: "Returns True, to show that the minion answers.",
        read_only: true,
        urgent: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.random_hash",
        summary: "Returns the hash of a random number up to `size`.",
        parameters: &[&[optional("size", Nil), optional("hash_type", Nil)]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.retcode",
        summary: "Returns True, with the given return code.",
        parameters: &[&[optional("code", Int(42))]],
        read_only: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.sleep",
        summary: "Waits for so many seconds and returns True.",
        parameters: &[&[required("length")]],
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function { name: "test.true", summary: "Returns True.", read_only: true, ..Function::DEFAULT },
    Function {
        name: "test.version",
        summary: "Returns the version of Skosh.",
        read_only: true,
        urgent: true,
        grains: GrainsNeeded::None,
        ..Function::DEFAULT
    },
    Function {
        name: "test.versions",
        summary: "The same as test.versions_report.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "test.versions_information",
        summary: "Returns the versions of Skosh and of the system, as a map.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "test.versions_report",
        summary: "Returns the versions of Skosh and of the system, as text.",
        read_only: true,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "test.check_pillar",
        summary: "Fails unless the pillar has these keys, with values of these types.",
        arguments: &[Honoured(&[
            "present",
            "boolean",
            "integer",
            "string",
            "listing",
            "dictionary",
            "verbose",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "test.configurable_test_state",
        summary: "Reports what it is told to.",
        arguments: &[Honoured(&[
            "changes",
            "result",
            "comment",
            "warnings",
            "allow_test_mode_failure",
        ])],
        ..State::DEFAULT
    },
    State {
        name: "test.fail_with_changes",
        summary: "Fails, and reports a change.",
        arguments: &[AnyOther],
        ..State::DEFAULT
    },
    State {
        name: "test.fail_without_changes",
        summary: "Fails.",
        arguments: &[AnyOther],
        ..State::DEFAULT
    },
    State { name: "test.nop", summary: "Does nothing.", arguments: &[AnyOther], ..State::DEFAULT },
    State {
        name: "test.show_notification",
        summary: "Shows `text` as its comment.",
        arguments: &[Honoured(&["text"])],
        ..State::DEFAULT
    },
    State {
        name: "test.succeed_with_changes",
        summary: "Succeeds, and reports a change.",
        arguments: &[AnyOther],
        ..State::DEFAULT
    },
    State {
        name: "test.succeed_without_changes",
        summary: "Succeeds.",
        arguments: &[AnyOther],
        ..State::DEFAULT
    },
];
