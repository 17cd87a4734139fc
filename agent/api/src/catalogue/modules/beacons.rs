//! `beacons`: the watches on a machine that send events.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "beacons", functions: FUNCTIONS, states: &[] };

const EDIT: &[Parameter] = &[NAMED_ONLY, optional("test", Bool(false))];
const WAIT: &[Parameter] = &[optional("timeout", Nil).no_effect("no other process has to answer")];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "beacons.add",
        summary: "Adds a beacon, until the settings are next read.",
        parameters: &[&[required("name"), required("beacon_data")], EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.delete",
        summary: "Removes a beacon.",
        parameters: &[&[required("name")], EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.disable",
        summary: "Stops all beacons.",
        parameters: &[EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.disable_beacon",
        summary: "Stops one beacon.",
        parameters: &[&[required("name")], EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.enable",
        summary: "Lets the beacons run.",
        parameters: &[EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.enable_beacon",
        summary: "Lets one beacon run.",
        parameters: &[&[required("name")], EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.list",
        summary: "Returns the beacons of the settings and the pillar, with the fault of each wrong one.",
        parameters: &[
            &[
                optional("return_yaml", Bool(true)),
                optional("include_pillar", Bool(true)),
                optional("include_opts", Bool(true)),
                NAMED_ONLY,
            ],
            WAIT,
        ],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.list_available",
        summary: "Returns the kinds of beacon that this system has.",
        parameters: &[&[optional("return_yaml", Bool(true)), NAMED_ONLY], WAIT],
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.modify",
        summary: "Replaces a beacon's options.",
        parameters: &[&[required("name"), required("beacon_data")], EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.reset",
        summary: "Removes every beacon that is not the pillar's.",
        parameters: &[EDIT, WAIT],
        ..Function::DEFAULT
    },
    Function {
        name: "beacons.save",
        summary: "Saves the beacons that are not the pillar's in minion.d/beacons.conf.",
        parameters: &[&[NAMED_ONLY], WAIT],
        ..Function::DEFAULT
    },
];
