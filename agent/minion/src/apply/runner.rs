//! The run as a whole: the states in their order, and then the listeners.

use skosh_api::{
    plan::{LISTEN_ERROR, LowState, Plan, RequisiteKind, Role},
    requests::Compile,
};
use skosh_core::master::MAX_RESULT;
use skosh_data::{
    map,
    output::is_truthy,
    value::{Map, Value},
};

use super::{
    Around, Lookup,
    accumulators::Accumulators,
    call::Call,
    deferred::Reloads,
    progress,
    requisites::{self, Decision},
    result::StateResult,
    room::Room,
};
use crate::{
    job::{Failure, FunctionResult, Invocation, JobContext, Return, results::MAX_SCHEDULED_RESULT},
    spool::EVENTS,
};

/// Salt's exit code for a run in which a state failed.
pub(super) const STATE_FAILURE: i32 = 2;

pub(crate) struct StateRun<'a> {
    pub(super) job: &'a JobContext,
    pub plan: &'a Plan,
    /// What the master was asked for, which also says whether this is a dry run.
    pub(super) request: &'a Compile,
    /// Whether the states' bodies are left out.
    pub(super) is_mock: bool,
    pub lookup: &'a Lookup,
    pub(super) around: Around<'a>,
    /// The results of the states so far, at their indices in the plan.
    pub results: Vec<StateResult>,
    room: Room,
    /// Salt counts every call, so a retry or a `mod_watch` leaves a gap in the results' numbers.
    calls: u32,
    pub(super) reloads: Reloads,
    pub accumulators: Accumulators,
    /// Whether the lists of packages have been fetched since a repository last changed.
    #[cfg(feature = "pkg")]
    pub is_refreshed: std::cell::Cell<bool>,
}

/// Applies the plan and gives Salt's return for the whole run. It fails only if the job is ended.
pub(crate) fn apply(
    job: &JobContext,
    plan: &Plan,
    request: &Compile,
    is_mock: bool,
    lookup: &Lookup,
    around: Around<'_>,
) -> FunctionResult {
    let schedule = job.on_agent_thread(
        |it, _| it.job.call.context.get("schedule").is_some().into(),
        Value::Nil,
    )?;
    let mut run = StateRun {
        job,
        plan,
        request,
        is_mock,
        lookup,
        around,
        results: Vec::new(),
        room: Room::new(plan, if is_truthy(&schedule) { MAX_SCHEDULED_RESULT } else { MAX_RESULT }),
        calls: 0,
        reloads: Reloads::default(),
        accumulators: Accumulators::default(),
        #[cfg(feature = "pkg")]
        is_refreshed: false.into(),
    };
    run.run_states()?;
    let mut afterwards = run.run_listeners()?;
    afterwards.extend(run.missing_listeners());

    let has_failed = |(result, is_handled): (&StateResult, bool)| {
        result.number.is_some() && result.has_failed() && !is_handled
    };
    let has_failed = run.results.iter().zip(run.handled()).any(has_failed)
        || afterwards.iter().any(|(_, result)| result.has_failed());
    let mut returned = Map::new();
    let mut report = |low: &LowState, result: StateResult| {
        if result.number.is_some() {
            returned.0.push((low.tag().into(), result.into_value(low)));
        }
    };
    plan.states.iter().zip(run.results).for_each(|(low, result)| report(low, result));
    afterwards.into_iter().for_each(|(low, result)| report(&low, result));
    Ok(Return { value: returned.into(), retcode: if has_failed { STATE_FAILURE } else { 0 } })
}

pub(super) fn is_on(low: &LowState, argument: &str) -> bool {
    low.arguments.get(argument).is_some_and(is_truthy)
}

impl StateRun<'_> {
    fn run_states(&mut self) -> Result<(), Failure> {
        for low in self.plan.states.iter().take_while(|low| low.state != LISTEN_ERROR) {
            let result = match self.check_of(low) {
                // Requisites that keep a state's check from running have decided for the state too.
                Some(check) if !check.ran => StateResult { number: None, ..check.clone() },
                _ => {
                    let result = self.step(low)?;
                    let is_prediction = low.role == Role::Check && result.ran;
                    if is_prediction { result } else { self.conclude(low, result) }
                }
            };
            let stops = self.stops(low, &result);
            self.results.push(result);
            self.room.admit(&mut self.results, &mut []);
            if stops {
                break;
            }
        }
        Ok(())
    }

    /// The result of the dry run that a `prereq` made of this state.
    fn check_of(&self, low: &LowState) -> Option<&StateResult> {
        if let Role::Checked(index) = low.role { self.results.get(index) } else { None }
    }

    fn step(&mut self, low: &LowState) -> Result<StateResult, Failure> {
        Ok(match requisites::judge(self, low) {
            Decision::Run | Decision::RunAndReact if low.role == Role::Check => {
                self.job.check_running()?;
                self.attempt(low, Call::Check)
            }
            Decision::Run => self.call(low, Call::Function)?,
            Decision::RunAndReact => {
                let first = self.call(low, Call::Function)?;
                // Salt calls `mod_watch` after a failure too, but here that would hide a refusal.
                if !first.changes.is_empty() || first.was_guarded || first.was_refused {
                    return Ok(first);
                }
                let second = self.call(low, Call::ModWatch)?;
                StateResult { calls: first.calls + second.calls, ..second }
            }
            Decision::Skip(comment) => StateResult::not_run(true, comment.into()),
            Decision::Fail(comment) => match self.check_of(low) {
                // Salt reports what the check predicted, without the changes.
                Some(check) => StateResult { changes: Map::new(), ..check.clone() },
                None => StateResult::not_run(false, comment),
            },
        })
    }

    /// Gives a result its number, which puts it in the return, and sends any event for it.
    fn conclude(&mut self, low: &LowState, mut result: StateResult) -> StateResult {
        self.calls += result.calls;
        result.number = Some(self.calls - 1);
        progress::show(self.job, low, &result);
        let subject = match low.arguments.get("fire_event") {
            Some(Value::Bool(true)) => &low.name,
            Some(Value::Str(subject)) if !subject.is_empty() => subject,
            _ => return result,
        };
        let id = self.job.on_agent_thread(|it, _| it.shared.id().into(), Value::Nil);
        let id = id.unwrap_or_default();
        let tag = ["salt/state_result", &self.job.jid, id.as_str().unwrap_or_default(), subject];
        let data = map! { "ret" => result.clone().into_value(low) };
        let event = map! { "tag" => tag.join("/"), "data" => data };
        let keep = |it: &Invocation<'_>, event| {
            EVENTS.keep(it.shared, &event).err().map(|why| why.to_string()).into()
        };
        if self.job.ask_master(EVENTS.request, event.clone()).is_err()
            && let Ok(Value::Str(why)) = self.job.on_agent_thread(keep, event)
        {
            result.warnings.push(format!("The event was not sent: {why}").into());
        }
        result
    }

    /// Salt does not wait for a `parallel` state, so the failure of one stops nothing.
    fn stops(&self, low: &LowState, result: &StateResult) -> bool {
        let was_started = result.ran && !result.was_guarded;
        let is_seen = result.number.is_some() && !(was_started && is_on(low, "parallel"));
        result.has_failed() && is_seen && !self.request.test && is_on(low, "failhard")
    }

    /// The first turn at which the state hears of a change.
    fn turn_of(&self, low: &LowState) -> Option<u32> {
        let has_changed =
            |index| self.results.get(index).is_some_and(|it: &StateResult| !it.changes.is_empty());
        let listened = low.requisites.iter().filter(|it| it.kind == RequisiteKind::Listen);
        listened.filter(|it| has_changed(it.index)).map(|it| it.turn).min()
    }

    fn run_listeners(&mut self) -> Result<Vec<(LowState, StateResult)>, Failure> {
        let can_react = |low: &&LowState| {
            low.state != LISTEN_ERROR && self.check_of(low).is_none_or(|check| check.ran)
        };
        let listeners = self.plan.states.iter().filter(can_react);
        let mut due: Vec<_> = listeners.filter_map(|low| Some((self.turn_of(low)?, low))).collect();
        due.sort_by_key(|(turn, _)| *turn);
        let (mut listeners, mut results) = (Vec::new(), Vec::new());
        for (_, low) in due {
            let id = format!("listener_{}", low.id);
            let mut listener = LowState { id, requisites: Vec::new(), ..low.clone() };
            let result = self.call(&listener, Call::ModWatch)?;
            listener.function = "mod_watch".into();
            let result = self.conclude(&listener, result);
            let stops = self.stops(low, &result);
            listeners.push(listener);
            results.push(result);
            self.room.admit(&mut self.results, &mut results);
            if stops {
                break;
            }
        }
        Ok(listeners.into_iter().zip(results).collect())
    }

    /// The failures for `listen` targets that do not exist, which come last even after `failhard`.
    fn missing_listeners(&mut self) -> Vec<(LowState, StateResult)> {
        let mut failures = Vec::new();
        for low in self.plan.states.iter().filter(|low| low.state == LISTEN_ERROR) {
            if low.requisites.is_empty() || self.turn_of(low).is_some() {
                let result = StateResult::not_run(false, low.error.clone().unwrap_or_default());
                failures.push((low.clone(), self.conclude(low, result)));
            }
        }
        failures
    }

    /// For each state, whether one with `onfail_stop: False` has made up for its failure.
    fn handled(&self) -> Vec<bool> {
        let mut handled = vec![false; self.results.len()];
        for (low, result) in self.plan.states.iter().zip(&self.results) {
            if low.arguments.get("onfail_stop") != Some(&false.into())
                || result.result != Some(true)
            {
                continue;
            }
            for requisite in low.requisites.iter().filter(|it| it.kind == RequisiteKind::Onfail) {
                handled.get_mut(requisite.index).into_iter().for_each(|it| *it = true);
            }
        }
        handled
    }
}
