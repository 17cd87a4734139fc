//! The run as a whole: order, retries, listeners, and the shape of each result.

use std::time::{Duration, Instant};

use skosh_api::plan::{LowState, Plan, RequisiteKind};
use skosh_data::{
    calendar::WallTime,
    output::is_truthy,
    value::{Map, Value},
};
use skosh_os::machine;

use super::{
    Done, Lookup, State, StateError, Would, guards,
    requisites::{self, Decision},
};
use crate::job::{Failure, FunctionResult, JobContext, Return, arguments, arguments::integer};

/// Salt's exit code for a run in which a state failed.
const STATE_FAILURE: i32 = 2;
/// The most attempts that `retry` may ask for.
pub(crate) const MAX_ATTEMPTS: i64 = 10_000;
/// How many failed attempts a comment describes. They are the first ones.
const MAX_ATTEMPTS_TOLD: i64 = 100;
pub(crate) struct StateRun<'a> {
    job: &'a JobContext,
    pub plan: &'a Plan,
    test: bool,
    pub lookup: &'a Lookup,
    /// The results of the states so far, at their indices in the plan.
    pub results: Vec<StateResult>,
    /// Whether the lists of packages have been fetched since a repository last changed.
    #[cfg(feature = "pkg")]
    pub is_refreshed: std::cell::Cell<bool>,
}

#[derive(Default)]
pub(crate) struct StateResult {
    /// This is `None` in a dry run, for a state that would change something.
    pub result: Option<bool>,
    comment: String,
    pub changes: Map,
    warnings: Vec<Value>,
    /// Whether its requisites let it run.
    pub ran: bool,
    /// Whether `unless`, `onlyif` or `creates` kept it from running.
    was_guarded: bool,
    /// Whether it failed because it asks for something that Skosh does not support.
    was_refused: bool,
    /// Salt counts every call, so a retry or a `mod_watch` leaves a gap in the numbers.
    calls: u32,
    started: u64,
    spent: Duration,
}

/// Applies the plan and gives Salt's return for the whole run. It fails only if the job is ended.
pub(crate) fn apply(job: &JobContext, plan: &Plan, test: bool, lookup: &Lookup) -> FunctionResult {
    let mut run = StateRun {
        job,
        plan,
        test,
        results: Vec::new(),
        lookup,
        #[cfg(feature = "pkg")]
        is_refreshed: false.into(),
    };
    let stops = |low: &LowState, outcome: &StateResult| {
        outcome.result == Some(false)
            && !test
            && low.arguments.get("failhard").is_some_and(is_truthy)
    };
    for low in &plan.states {
        let outcome = run.step(low)?;
        let stops = stops(low, &outcome);
        run.results.push(outcome);
        if stops {
            break;
        }
    }
    let mut listeners = Vec::new();
    for low in &plan.states {
        let changed =
            |index| run.results.get(index).is_some_and(|it: &StateResult| !it.changes.is_empty());
        if low.requisites.iter().any(|it| it.kind == RequisiteKind::Listen && changed(it.index)) {
            let mut listener = LowState { id: format!("listener_{}", low.id), ..low.clone() };
            listener.requisites.clear();
            let outcome = run.call(&listener, true)?;
            let stops = stops(low, &outcome);
            listener.function = "mod_watch".into();
            listeners.push((listener, outcome));
            if stops {
                break;
            }
        }
    }

    let (mut returned, mut calls, mut retcode) = (Map::new(), 0, 0);
    let mut report = |low: &LowState, outcome: StateResult| {
        calls += outcome.calls;
        if outcome.result == Some(false) {
            retcode = STATE_FAILURE;
        }
        returned.0.push((low.tag().into(), outcome.into_value(low, calls - 1, lookup)));
    };
    plan.states.iter().zip(run.results).for_each(|(low, outcome)| report(low, outcome));
    listeners.into_iter().for_each(|(low, outcome)| report(&low, outcome));
    Ok(Return { value: returned.into(), retcode })
}

impl StateRun<'_> {
    fn step(&self, low: &LowState) -> Result<StateResult, Failure> {
        let (result, comment) = match requisites::judge(self, low) {
            Decision::Run => return self.call(low, false),
            Decision::RunAndReact => {
                let first = self.call(low, false)?;
                // Salt calls `mod_watch` after a failure too, but here that would hide a refusal.
                if !first.changes.is_empty() || first.was_guarded || first.was_refused {
                    return Ok(first);
                }
                let second = self.call(low, true)?;
                return Ok(StateResult { calls: first.calls + second.calls, ..second });
            }
            Decision::Skip(comment) => (true, comment.into()),
            Decision::Fail(comment) => (false, comment),
        };
        let started = skosh_host::clock::wall().0;
        Ok(StateResult {
            result: Some(result),
            comment,
            calls: 1,
            started,
            ..StateResult::default()
        })
    }

    /// Calls the state, or its `mod_watch`, as often as `retry` asks.
    fn call(&self, low: &LowState, reacts: bool) -> Result<StateResult, Failure> {
        let (started, clock) = (skosh_host::clock::wall().0, Instant::now());
        let retry = low.arguments.get("retry").filter(|retry| is_truthy(retry));
        let setting = |key, default| retry.and_then(|it| integer(it.get(key)?)).unwrap_or(default);
        let [attempts, interval, splay] =
            [setting("attempts", 2), setting("interval", 30), setting("splay", 0)];
        let until = retry.and_then(|retry| retry.get("until")?.as_bool()).unwrap_or(true);
        let python = |result: Option<bool>| arguments::text(&result.into());
        let mut history = String::new();
        let mut attempt = 1;
        let mut outcome = loop {
            self.job.check_running()?;
            let outcome = self.attempt(low, reacts);
            let is_last = retry.is_none() || self.test || attempt >= attempts.min(MAX_ATTEMPTS);
            if is_last || outcome.result == Some(until) {
                break outcome;
            }
            if attempt <= MAX_ATTEMPTS_TOLD {
                history += &format!(
                    "Attempt {attempt}: Returned a result of \"{}\", with the following comment: \"{}\"\n",
                    python(outcome.result),
                    outcome.comment
                );
            }
            let extra = skosh_host::clock::wall().0 % (splay.max(0) as u64 + 1);
            let seconds = (interval.max(0) as u64 + extra).min(u32::MAX.into());
            self.job.sleep(Duration::from_secs(seconds))?;
            attempt += 1;
        };
        outcome.comment.insert_str(0, &history);
        if retry.is_some() && self.test {
            outcome.comment += &format!(
                "  The state would be retried every {interval} seconds (with a splay of up to {splay} \
                 seconds) a maximum of {attempts} times or until a result of {} is returned",
                python(Some(until))
            );
        }
        if outcome.result == Some(false) && !self.test {
            log::warn!("the state {}.{} of '{}' failed", low.state, low.function, low.id);
        }
        Ok(StateResult {
            ran: true,
            calls: attempt as u32,
            started,
            spent: clock.elapsed(),
            ..outcome
        })
    }

    fn attempt(&self, low: &LowState, reacts: bool) -> StateResult {
        let (job, name, test) = (self.job, low.name.as_str(), self.test);
        let (changes, warnings) = Default::default();
        let mut state = State { job, run: self, low, name, test, changes, warnings };
        let mut was_guarded = false;
        let verdict = self.lookup.body(&mut state, reacts).and_then(|body| {
            if let Some(comment) = guards::reason_to_skip(&state)? {
                was_guarded = true;
                return Ok(Done(comment));
            }
            let verdict = low.error.clone().map_or_else(|| body(&mut state), |why| Err(why.into()));
            guards::review(&state, verdict)
        });
        let was_refused = matches!(verdict, Err(StateError::Unsupported(_)));
        let (result, comment) = match verdict {
            Ok(Done(comment)) => (Some(true), comment),
            Ok(Would(comment)) => (None, comment),
            Err(comment) => (Some(false), comment.to_string()),
        };
        let State { changes, warnings, .. } = state;
        StateResult {
            result,
            comment,
            changes,
            warnings,
            was_guarded,
            was_refused,
            ..StateResult::default()
        }
    }
}

impl StateResult {
    fn into_value(self, low: &LowState, number: u32, lookup: &Lookup) -> Value {
        let local =
            WallTime(self.started.saturating_add_signed(machine::utc_offset() * 1_000_000)).utc();
        let start = format!(
            "{:02}:{:02}:{:02}.{:06}",
            local.hour, local.minute, local.second, local.micros
        );
        let mut result = Map::new();
        result.insert(
            "name",
            (lookup.reported_name)(low)
                .filter(|_| self.ran && !self.was_guarded)
                .unwrap_or_else(|| low.name.as_str().into()),
        );
        result.insert("changes", self.changes);
        result.insert("result", self.result);
        result.insert("comment", self.comment);
        if !self.warnings.is_empty() {
            result.insert("warnings", self.warnings);
        }
        if self.was_guarded {
            result.insert("skip_watch", true);
        }
        if !self.ran {
            result.insert("__state_ran__", false);
        }
        result.insert("__sls__", Some(low.sls.as_str()).filter(|sls| !sls.is_empty()));
        result.insert("__run_num__", number);
        result.insert("start_time", start);
        result.insert("duration", self.spent.as_micros() as u64 as f64 / 1000.0);
        result.insert("__id__", low.id.as_str());
        result.into()
    }
}
