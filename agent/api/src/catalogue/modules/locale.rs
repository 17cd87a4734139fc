//! `locale`: the machine's locales.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "locale", functions: FUNCTIONS, states: STATES };

const LOCALE: &[Parameter] = &[required("locale")];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "locale.avail",
        summary: "Returns whether the machine has a locale.",
        parameters: &[LOCALE],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "locale.gen_locale",
        summary: "Generates a locale.",
        parameters: &[LOCALE, &[NAMED_ONLY, optional("verbose", Bool(false)).refused()]],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "locale.get_locale",
        summary: "Returns the system's locale.",
        read_only: true,
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "locale.list_avail",
        summary: "Returns the machine's locales.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "locale.set_locale",
        summary: "Sets the system's locale.",
        parameters: &[LOCALE],
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "locale.present",
        summary: "Generates a locale.",
        systems: Systems::Unix,
        ..State::DEFAULT
    },
    State {
        name: "locale.system",
        summary: "Sets the system's locale.",
        systems: Systems::Unix,
        ..State::DEFAULT
    },
];
