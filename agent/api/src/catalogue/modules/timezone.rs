//! `timezone`: the machine's time zone.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "timezone", functions: FUNCTIONS, states: STATES };

const ZONE: &[Parameter] = &[required("timezone")];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "timezone.get_hwclock",
        summary: "Returns `UTC` or `localtime` for the hardware clock.",
        read_only: true,
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.get_offset",
        summary: "Returns the offset from UTC, such as `+0100`.",
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.get_zone",
        summary: "Returns the time zone, such as `Europe/Berlin`.",
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.get_zonecode",
        summary: "Returns the zone's short name, such as `CET`.",
        systems: Systems::Unix,
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.set_hwclock",
        summary: "Has the hardware clock keep `UTC` or `localtime`.",
        parameters: &[&[required("clock")]],
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.set_zone",
        summary: "Sets the time zone.",
        parameters: &[ZONE],
        ..Function::DEFAULT
    },
    Function {
        name: "timezone.zone_compare",
        summary: "Returns whether this is the time zone.",
        parameters: &[ZONE],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[State {
    name: "timezone.system",
    summary: "Sets the time zone. Windows also takes its own names.",
    arguments: &[Honoured(&["utc"])],
    ..State::DEFAULT
}];
