//! Users' own functions and states. The program `modules.d/NAME` serves all that are called
//! `NAME.something`: it reads one JSON object and prints one JSON value.

pub(super) mod functions;
#[cfg(feature = "state")]
pub(super) mod states;
