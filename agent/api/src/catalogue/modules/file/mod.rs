//! `file`: files, folders and links.

mod functions;
mod states;

use super::prelude::*;

pub(super) const MODULE: Module =
    Module { name: "file", functions: functions::FUNCTIONS, states: states::STATES };

const READ_WHOLE: &str = "the whole file is always read at once";
