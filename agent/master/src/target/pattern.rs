//! Regular expressions as Python's `re.match` applies them: tied to the start, open at the end.

use skosh_data::{
    regex::{self, Flags},
    text::printable,
};

use super::Fault;

/// Every minion is matched on the master's one thread, so this is far below the usual bound.
const MAX_STEPS: usize = 100_000;

#[derive(Clone, Debug)]
pub(super) struct Regex(regex::Regex);

impl Regex {
    pub(super) fn new(pattern: &str) -> Result<Self, Fault> {
        regex::Regex::bounded(pattern, Flags::NONE, MAX_STEPS)
            .map(Self)
            .map_err(|error| Fault::Unsupported(printable(&error.to_string()).to_string()))
    }

    pub(super) fn matches(&self, text: &str) -> bool {
        let found = self.0.match_start(text);
        found.inspect_err(|error| log::warn!("In a target, {error}")).is_ok_and(|it| it.is_some())
    }
}
