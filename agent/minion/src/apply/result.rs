//! The result of one state, and its shape in Salt's return.

use std::time::Duration;

use skosh_api::plan::LowState;
use skosh_data::{
    calendar::WallTime,
    value::{Map, Value},
};
use skosh_os::machine;

use super::runner::{STATE_FAILURE, is_on};
use crate::{
    job::{Return, mask::mask},
    system::sealed::number,
};

#[derive(Clone, Default)]
pub(crate) struct StateResult {
    /// This is `None` in a dry run, for a state that would change something.
    pub result: Option<bool>,
    pub(super) comment: String,
    pub changes: Map,
    pub(super) warnings: Vec<Value>,
    /// The `name` to report, where that is not the state's own.
    pub(super) name: Option<Value>,
    /// Whether its requisites let it run.
    pub ran: bool,
    /// Whether `unless`, `onlyif` or `creates` kept it from running.
    pub(super) was_guarded: bool,
    /// Whether it failed because it asks for something that Skosh does not support.
    pub(super) was_refused: bool,
    /// How many of the run's numbers it takes.
    pub(super) calls: u32,
    /// Its `__run_num__`. A result that has none is not in the return.
    pub(super) number: Option<u32>,
    /// The size that it had, if it has been cut.
    pub(super) uncut_size: Option<usize>,
    pub(super) started: u64,
    pub(super) spent: Duration,
}

impl StateResult {
    pub(super) fn not_run(result: bool, comment: String) -> Self {
        let started = skosh_host::clock::wall().0;
        Self { result: Some(result), comment, calls: 1, started, ..Self::default() }
    }

    pub(super) fn has_failed(&self) -> bool {
        self.result == Some(false)
    }

    pub(super) fn into_value(self, low: &LowState) -> Value {
        let local =
            WallTime(self.started.saturating_add_signed(machine::utc_offset() * 1_000_000)).utc();
        let start = format!(
            "{:02}:{:02}:{:02}.{:06}",
            local.hour, local.minute, local.second, local.micros
        );
        let is_secret = self.ran && is_on(low, "no_log");
        let shown = |mut value: Value| {
            if is_secret {
                mask(&mut value);
            }
            value
        };
        let mut result = Map::new();
        result.insert("name", shown(self.name.unwrap_or_else(|| low.name.as_str().into())));
        result.insert("changes", shown(self.changes.into()));
        result.insert("result", self.result);
        result.insert("comment", shown(self.comment.into()));
        if !self.warnings.is_empty() {
            result.insert("warnings", self.warnings);
        }
        if self.was_guarded {
            result.insert("skip_watch", true);
        } else if !self.ran {
            result.insert("__state_ran__", false);
        } else if is_on(low, "parallel") {
            result.insert("__parallel__", true);
        }
        result.insert("__sls__", Some(low.sls.as_str()).filter(|sls| !sls.is_empty()));
        result.insert("__run_num__", self.number);
        result.insert("start_time", start);
        result.insert("duration", self.spent.as_micros() as u64 as f64 / 1000.0);
        result.insert("__id__", low.id.as_str());
        result.into()
    }
}

/// Adds word of the run as a whole to its return, in the shape of a last state `skosh.FUNCTION`, so
/// that whatever reads or prints results takes it. It fails the run if it has `changes`.
pub(crate) fn add_note(
    returned: &mut Return,
    [id, function]: [&str; 2],
    comment: String,
    changes: Map,
) {
    let Value::Map(results) = &mut returned.value else { return };
    let last = results.iter().map(|(_, result)| number(result, "__run_num__") as u32 + 1).max();
    let (state, name) = ("skosh".into(), id.into());
    let low =
        LowState { state, function: function.into(), id: id.into(), name, ..LowState::default() };
    if !changes.is_empty() {
        returned.retcode = STATE_FAILURE;
    }
    let result = StateResult::not_run(changes.is_empty(), comment);
    let result = StateResult { changes, ran: true, number: last.or(Some(0)), ..result };
    results.insert(low.tag(), result.into_value(&low));
}
