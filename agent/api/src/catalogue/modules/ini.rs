//! `ini`: the sections and options of an INI file.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "ini", functions: FUNCTIONS, states: STATES };

const FORM: &[Parameter] = &[optional("separator", Text("=")), optional("encoding", Nil)];
const COMMON: Arguments = Honoured(&["sections", "separator", "encoding"]);

const FUNCTIONS: &[Function] = &[
    Function {
        name: "ini.get_ini",
        summary: "Returns all of an INI file.",
        parameters: &[&[required("file_name")], FORM],
        ..Function::DEFAULT
    },
    Function {
        name: "ini.get_option",
        summary: "Returns the value of an option.",
        parameters: &[&[required("file_name"), required("section"), required("option")], FORM],
        ..Function::DEFAULT
    },
    Function {
        name: "ini.get_section",
        summary: "Returns the options of a section.",
        parameters: &[&[required("file_name"), required("section")], FORM],
        ..Function::DEFAULT
    },
    Function {
        name: "ini.remove_option",
        summary: "Removes an option, and returns its value.",
        parameters: &[&[required("file_name"), required("section"), required("option")], FORM],
        ..Function::DEFAULT
    },
    Function {
        name: "ini.remove_section",
        summary: "Removes a section, and returns its options.",
        parameters: &[&[required("file_name"), required("section")], FORM],
        ..Function::DEFAULT
    },
    Function {
        name: "ini.set_option",
        summary: "Sets options, and returns the changes.",
        parameters: &[
            &[required("file_name"), optional("sections", Nil)],
            FORM,
            &[optional("no_spaces", Bool(false))],
        ],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "ini.options_absent",
        summary: "Removes options from an INI file.",
        arguments: &[COMMON],
        ..State::DEFAULT
    },
    State {
        name: "ini.options_present",
        summary: "Keeps options in an INI file.",
        arguments: &[COMMON, Honoured(&["strict", "no_spaces"])],
        ..State::DEFAULT
    },
    State {
        name: "ini.sections_absent",
        summary: "Removes sections from an INI file.",
        arguments: &[COMMON],
        ..State::DEFAULT
    },
    State {
        name: "ini.sections_present",
        summary: "Keeps sections in an INI file.",
        arguments: &[COMMON],
        ..State::DEFAULT
    },
];
