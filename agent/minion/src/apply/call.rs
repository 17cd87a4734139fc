//! Calls one state, once its requisites let it run.

use std::time::{Duration, Instant};

use skosh_api::plan::LowState;
use skosh_data::value::{Map, Value};

use super::{
    Done, State, StateError, StateFn, Verdict, Would, deferred, guards, result::StateResult,
    retry::Retry, runner::StateRun, slots,
};
use crate::job::{Failure, arguments};

/// The modules for whose states `timeout` limits the state itself. The others hand it to a command
/// or a request, or have nothing to wait for.
const TIMED_MODULES: [&str; 6] = ["archive", "file", "git", "mount", "pkg", "pkgrepo"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Call {
    Function,
    /// The state's reaction to `watch` or `listen`.
    ModWatch,
    /// A dry run of the function, for a `prereq`.
    Check,
}

impl StateRun<'_> {
    /// Calls the state as often as `retry` asks, and reloads after each call what it asks for.
    pub(super) fn call(&mut self, low: &LowState, call: Call) -> Result<StateResult, Failure> {
        let (started, clock) = (skosh_host::clock::wall().0, Instant::now());
        let (retry, test) = (Retry::of(low), self.request.test);
        let (mut history, mut calls) = (String::new(), 0);
        let mut result = loop {
            self.job.check_running()?;
            let mut result = self.attempt(low, call);
            calls += 1;
            if let Err(error) = self.reload_after(low) {
                result.result = Some(false);
                result.comment += &format!("\n{error}");
            }
            let retry = retry.as_ref().filter(|_| !test);
            let Some(pause) = retry.and_then(|it| it.pause_after(calls, &result)) else {
                break result;
            };
            history += &Retry::describe(calls, &result);
            self.job.sleep(pause)?;
        };
        result.comment.insert_str(0, &history);
        if let Some(retry) = retry.filter(|_| test) {
            result.comment += &retry.predict();
        }
        if result.has_failed() && !test {
            log::warn!("the state {}.{} of '{}' failed", low.state, low.function, low.id);
        }
        Ok(StateResult { calls, started, spent: clock.elapsed(), ..result })
    }

    pub(super) fn attempt(&self, low: &LowState, call: Call) -> StateResult {
        let mut result = StateResult { ran: true, ..StateResult::not_run(true, String::new()) };
        let mut state = State {
            job: self.job,
            run: self,
            low,
            name: &low.name,
            test: self.request.test || call == Call::Check,
            changes: Map::new(),
            warnings: Vec::new(),
        };
        let verdict = self.lookup.body(&mut state, call == Call::ModWatch).and_then(|body| {
            let verdict = match guards::reason_to_skip(&mut state)? {
                Some(comment) => {
                    result.was_guarded = true;
                    Ok(Done(comment))
                }
                None if self.is_mock => Ok(Done("Not called, mocked".into())),
                None => perform(&mut state, body, call, &mut result.name),
            };
            guards::review(&state, verdict, result.was_guarded)
        });
        result.was_refused = verdict.as_ref().is_err_and(StateError::is_unsupported);
        (result.result, result.comment) = match verdict {
            Ok(Done(comment)) => (Some(true), comment),
            Ok(Would(comment)) => (None, comment),
            Err(comment) => (Some(false), comment.to_string()),
        };
        state.warnings.extend(self.job.warnings.take());
        StateResult { changes: state.changes, warnings: state.warnings, ..result }
    }
}

/// Fills in what had to wait for the state's turn, and runs its body. `name` is set if the result
/// has another name than the plan gave the state.
fn perform(state: &mut State<'_>, body: StateFn, call: Call, name: &mut Option<Value>) -> Verdict {
    if let Some(bare) = deferred::without_text(state) {
        let verdict = run_body(state, &bare, body);
        if state.test || verdict.is_err() {
            return verdict;
        }
    }
    let mut finished = deferred::finish(state, call)?;
    let low = finished.as_ref().unwrap_or(state.low);
    if let Some(error) = &low.error {
        return Err(error.as_str().into());
    }
    if low.has_slots {
        let filled = finished.insert(slots::fill(state, low.clone())?);
        *name = Some(filled.name.as_str().into());
        // A slot may have given an argument a value that is refused.
        state.run.lookup.body(&mut state.with(filled), call == Call::ModWatch)?;
    }
    let low = finished.as_ref().unwrap_or(state.low);
    *name = (state.run.lookup.reported_name)(low).or(name.take());
    run_body(state, low, body)
}

/// Runs the body with the name and the arguments of `low`, and reports to `state`.
fn run_body(state: &mut State<'_>, low: &LowState, body: StateFn) -> Verdict {
    #[cfg(windows)]
    let _view = crate::job::view::of_module(&low.state);
    let mut ready = state.with(low);
    let verdict = match timeout(&ready) {
        None => (state.run.around)(&mut ready, body),
        timeout => {
            state.job.set_timeout(timeout)?;
            let verdict = (state.run.around)(&mut ready, body);
            state.job.set_timeout(None)?;
            verdict
        }
    };
    let State { changes, mut warnings, .. } = ready;
    state.changes = changes;
    state.warnings.append(&mut warnings);
    verdict
}

/// As in Salt, the `timeout` of a state that has conditions is theirs alone.
fn timeout(state: &State<'_>) -> Option<Duration> {
    let has_conditions = ["onlyif", "unless", "check_cmd"].iter().any(|name| state.has(name));
    if has_conditions || !TIMED_MODULES.contains(&&*state.low.state) {
        return None;
    }
    let seconds = match state.get("timeout") {
        Value::Float(seconds) => *seconds,
        other => arguments::integer(other)? as f64,
    };
    (seconds > 0.0).then(|| Duration::from_millis((seconds * 1000.0) as u64))
}

impl<'a> State<'a> {
    fn with<'b>(&self, low: &'b LowState) -> State<'b>
    where
        'a: 'b,
    {
        State { low, name: &low.name, changes: Map::new(), warnings: Vec::new(), ..*self }
    }
}
