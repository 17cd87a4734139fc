//! `cron`: crontabs.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "cron", functions: &[], states: STATES };

const STATES: &[State] = &[State {
    name: "cron.present",
    summary: "Keeps a line in a user's crontab.",
    arguments: &[Honoured(&[
        "user",
        "minute",
        "hour",
        "daymonth",
        "month",
        "dayweek",
        "special",
        "comment",
        "commented",
        "identifier",
    ])],
    systems: Systems::Unix,
    ..State::DEFAULT
}];
