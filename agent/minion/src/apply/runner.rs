//! The run as a whole: order, retries, listeners, and the shape of each result.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use skosh_api::plan::{ArgumentSupport, LowState, Plan, RequisiteKind, SUPPORT};
use skosh_data::{
    calendar::WallTime,
    value::{Map, Value},
};
use skosh_os::machine;

use super::{
    Done, State, Verdict, Would, guards,
    requisites::{self, Leave},
};
use crate::{
    job::{
        JobContext, Return, arguments,
        arguments::{integer, is_true},
    },
    modules,
    modules::{module::states as module, state_table as table},
    system::Error,
};

/// Salt's exit code for a run in which a state failed.
const STATE_FAILURE: i32 = 2;
/// The most attempts that `retry` may ask for.
pub(crate) const MAX_ATTEMPTS: i64 = 10_000;
/// How many failed attempts a comment tells of, the first ones.
const MAX_ATTEMPTS_TOLD: i64 = 100;
/// Refused arguments that are on by default in Salt, so that it is `True` which asks for nothing.
const ON_BY_DEFAULT: [&str; 5] =
    ["verify_ssl", "win_inheritance", "normalize", "extract_perms", "allow_symlink"];

pub(crate) struct Run<'a> {
    work: &'a JobContext,
    pub plan: &'a Plan,
    test: bool,
    /// Of the chunks so far, at their indices.
    pub outcomes: Vec<Outcome>,
    /// Whether the lists of packages have been fetched since a repository last changed.
    pub is_refreshed: Cell<bool>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// `None` in a dry run, for a state that would change something.
    pub result: Option<bool>,
    comment: String,
    pub changes: Map,
    warnings: Vec<Value>,
    /// Whether its requisites let it run.
    pub ran: bool,
    /// Whether `unless`, `onlyif` or `creates` kept it from running.
    was_guarded: bool,
    /// Salt counts every call, so a retry or a `mod_watch` leaves a gap in the numbers.
    calls: u32,
    started: u64,
    spent: Duration,
}

/// Salt's return for the whole run. Fails only if the job is ended.
pub(crate) fn apply(work: &JobContext, plan: &Plan, test: bool) -> Result<Return, Error> {
    let mut run = Run { work, plan, test, outcomes: Vec::new(), is_refreshed: Cell::new(false) };
    let stops = |chunk: &LowState, outcome: &Outcome| {
        outcome.result == Some(false)
            && !test
            && chunk.arguments.get("failhard").is_some_and(is_true)
    };
    for chunk in &plan.chunks {
        let outcome = run.chunk(chunk)?;
        let stops = stops(chunk, &outcome);
        run.outcomes.push(outcome);
        if stops {
            break;
        }
    }
    let mut listeners = Vec::new();
    for chunk in &plan.chunks {
        let changed =
            |index| run.outcomes.get(index).is_some_and(|it: &Outcome| !it.changes.is_empty());
        if chunk.requisites.iter().any(|it| it.kind == RequisiteKind::Listen && changed(it.index)) {
            let mut listener = LowState { id: format!("listener_{}", chunk.id), ..chunk.clone() };
            listener.requisites.clear();
            let outcome = run.call(&listener, true)?;
            let stops = stops(chunk, &outcome);
            listener.function = "mod_watch".into();
            listeners.push((listener, outcome));
            if stops {
                break;
            }
        }
    }

    let (mut results, mut calls, mut retcode) = (Map::new(), 0, 0);
    let mut report = |chunk: &LowState, outcome: Outcome| {
        calls += outcome.calls;
        if outcome.result == Some(false) {
            retcode = STATE_FAILURE;
        }
        results.0.push((chunk.tag().into(), outcome.into_value(chunk, calls - 1)));
    };
    plan.chunks.iter().zip(run.outcomes).for_each(|(chunk, outcome)| report(chunk, outcome));
    listeners.into_iter().for_each(|(chunk, outcome)| report(&chunk, outcome));
    Ok(Return { value: results.into(), retcode })
}

impl Run<'_> {
    fn chunk(&self, chunk: &LowState) -> Result<Outcome, Error> {
        let (result, comment) = match requisites::judge(self, chunk) {
            Leave::Run => return self.call(chunk, false),
            Leave::RunAndReact => {
                let first = self.call(chunk, false)?;
                // Salt would react to a failure too, and so hide an argument that is refused.
                let is_refused = first.result == Some(false) && first.comment.contains(REFUSAL);
                if !first.changes.is_empty() || first.was_guarded || is_refused {
                    return Ok(first);
                }
                let second = self.call(chunk, true)?;
                return Ok(Outcome { calls: first.calls + second.calls, ..second });
            }
            Leave::Skip(comment) => (true, comment.into()),
            Leave::Fail(comment) => (false, comment),
        };
        let started = skosh_host::clock::wall().0;
        Ok(Outcome { result: Some(result), comment, calls: 1, started, ..Outcome::default() })
    }

    /// Calls the state, or its `mod_watch`, as often as `retry` asks.
    fn call(&self, chunk: &LowState, reacts: bool) -> Result<Outcome, Error> {
        let (started, clock) = (skosh_host::clock::wall().0, Instant::now());
        let retry = chunk.arguments.get("retry").filter(|retry| is_true(retry));
        let setting = |key, default| retry.and_then(|it| integer(it.get(key)?)).unwrap_or(default);
        let [attempts, interval, splay] =
            [setting("attempts", 2), setting("interval", 30), setting("splay", 0)];
        let until = retry.and_then(|retry| retry.get("until")?.as_bool()).unwrap_or(true);
        let python = |result: Option<bool>| arguments::text(&result.into());
        let mut history = String::new();
        let mut attempt = 1;
        let mut outcome = loop {
            self.work.check_running()?;
            let outcome = self.attempt(chunk, reacts);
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
            self.work.sleep(Duration::from_secs(seconds))?;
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
            log::warn!("the state {}.{} of '{}' failed", chunk.state, chunk.function, chunk.id);
        }
        Ok(Outcome { ran: true, calls: attempt as u32, started, spent: clock.elapsed(), ..outcome })
    }

    fn attempt(&self, chunk: &LowState, reacts: bool) -> Outcome {
        let (work, name, test) = (self.work, chunk.name.as_str(), self.test);
        let (changes, warnings) = Default::default();
        let mut state = State { work, run: self, chunk, name, test, changes, warnings };
        let mut was_guarded = false;
        let verdict = body(&mut state, reacts).and_then(|body| {
            if let Some(comment) = guards::reason_to_skip(&state)? {
                was_guarded = true;
                return Ok(Done(comment));
            }
            let verdict =
                chunk.error.clone().map_or_else(|| body(&mut state), |why| Err(why.into()));
            guards::review(&state, verdict)
        });
        let (result, comment) = match verdict {
            Ok(Done(comment)) => (Some(true), comment),
            Ok(Would(comment)) => (None, comment),
            Err(comment) => (Some(false), comment.to_string()),
        };
        let State { changes, warnings, .. } = state;
        Outcome { result, comment, changes, warnings, was_guarded, ..Outcome::default() }
    }
}

const REFUSAL: &str = "not supported by Skosh";

/// The function for a chunk, once its arguments have passed.
fn body(state: &mut State<'_>, reacts: bool) -> Result<fn(&mut State<'_>) -> Verdict, Error> {
    let chunk = state.chunk;
    let name = format!("{}.{}", chunk.state, chunk.function);
    let known = table::find(&name).zip(SUPPORT.state(&chunk.state, &chunk.function));
    if !crate::job::is_allowed(&state.work.settings, &name) {
        return Err(format!("State '{name}' is not allowed by this minion's settings").into());
    }
    let Some((entry, support)) = known else {
        if modules::custom::functions::find(&state.work.settings, &name).is_some() {
            return Ok(if reacts { module::custom_mod_watch } else { module::custom });
        }
        return Err(chunk
            .error
            .clone()
            .unwrap_or_else(|| {
                format!(
                    "State '{name}' was not found in SLS '{}'\nReason: '{name}' is {REFUSAL}, and \
                 modules.d has no program for it.\n",
                    chunk.sls
                )
            })
            .into());
    };
    for (key, value) in chunk.arguments.iter() {
        let key = arguments::text(key);
        let is_idle = *value == Value::Nil
            || is_true(value) == ON_BY_DEFAULT.contains(&&*key)
            || key.starts_with("win_") && !cfg!(windows);
        match SUPPORT.argument(support, &key) {
            _ if value.as_str().is_some_and(|text| text.starts_with("__slot__:")) => {
                return Err(format!("The slot in the argument '{key}' is {REFUSAL}").into());
            }
            ArgumentSupport::Refused if !is_idle => {
                return Err(format!("The argument '{key}' of {name} is {REFUSAL}").into());
            }
            ArgumentSupport::Unknown => {
                state
                    .warnings
                    .push(format!("{name} has no argument '{key}': it was ignored").into());
            }
            _ => {}
        }
    }
    let body = entry.body.ok_or_else(|| format!("State '{name}' is {REFUSAL} on this system"))?;
    if reacts {
        let missing =
            || format!("State '{}.mod_watch' was not found in SLS '{}'\n", chunk.state, chunk.sls);
        return Ok(table::mod_watch(&chunk.state).ok_or_else(missing)?);
    }
    Ok(body)
}

impl Outcome {
    fn into_value(self, chunk: &LowState, number: u32) -> Value {
        let local =
            WallTime(self.started.saturating_add_signed(machine::utc_offset() * 1_000_000)).utc();
        let start = format!(
            "{:02}:{:02}:{:02}.{:06}",
            local.hour, local.minute, local.second, local.micros
        );
        let mut result = Map::new();
        result.insert(
            "name",
            module::reported_name(chunk)
                .filter(|_| self.ran && !self.was_guarded)
                .unwrap_or_else(|| chunk.name.as_str().into()),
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
        result.insert("__sls__", Some(chunk.sls.as_str()).filter(|sls| !sls.is_empty()));
        result.insert("__run_num__", number);
        result.insert("start_time", start);
        result.insert("duration", self.spent.as_micros() as u64 as f64 / 1000.0);
        result.insert("__id__", chunk.id.as_str());
        result.into()
    }
}
