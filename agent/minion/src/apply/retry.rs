//! The argument `retry`.

use std::time::Duration;

use skosh_api::plan::LowState;
use skosh_data::value::Value;

use super::{result::StateResult, runner::is_on};
use crate::job::arguments::text;

/// The most attempts that `retry` may ask for.
pub(crate) const MAX_ATTEMPTS: i64 = 10_000;
/// How many failed attempts a comment describes. They are the first ones.
const MAX_ATTEMPTS_TOLD: u32 = 100;

pub(super) struct Retry {
    attempts: i64,
    /// In seconds, as is `splay`.
    interval: i64,
    splay: i64,
    until: bool,
    /// Salt gives a `parallel` state its `attempts` after the first.
    is_parallel: bool,
}

impl Retry {
    /// As in Salt, an option of the wrong type has its default, and only `False` turns it off.
    pub(super) fn of(low: &LowState) -> Option<Self> {
        let given = low.arguments.get("retry")?;
        let number = |key, default| given.get(key).and_then(Value::as_int).unwrap_or(default);
        Some(Self {
            attempts: if *given == Value::Bool(false) { 0 } else { number("attempts", 2) },
            interval: number("interval", 30),
            splay: number("splay", 0),
            until: given.get("until").and_then(Value::as_bool).unwrap_or(true),
            is_parallel: is_on(low, "parallel"),
        })
    }

    /// How long to wait before the next attempt, if there is to be one.
    pub(super) fn pause_after(&self, attempt: u32, result: &StateResult) -> Option<Duration> {
        let attempts = self.attempts.saturating_add(self.is_parallel.into()).min(MAX_ATTEMPTS);
        if i64::from(attempt) >= attempts || result.result == Some(self.until) || result.was_refused
        {
            return None;
        }
        let extra = skosh_host::clock::wall().0 % (self.splay.max(0) as u64 + 1);
        Some(Duration::from_secs((self.interval.max(0) as u64 + extra).min(u32::MAX.into())))
    }

    /// The line of the final comment for an attempt that was not the last.
    pub(super) fn describe(attempt: u32, result: &StateResult) -> String {
        if attempt > MAX_ATTEMPTS_TOLD {
            return String::new();
        }
        format!(
            "Attempt {attempt}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
            text(&result.result.into()),
            result.comment
        )
    }

    /// What a dry run adds to the comment.
    pub(super) fn predict(&self) -> String {
        let Self { attempts, interval, splay, until, .. } = self;
        format!(
            "  The state would be retried every {interval} seconds (with a splay of up to {splay} \
             seconds) a maximum of {attempts} times or until a result of {} is returned",
            text(&(*until).into())
        )
    }
}
