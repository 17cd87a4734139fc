//! `trial=`: a state run whose changes to files are undone unless the minion then reaches a master.
//!
//! Before a state changes anything, the files that `targets` names are saved in a `snapshot`, and the
//! `record` on the disk says so. The job's function ends with the run. The agent then calls
//! [`conclude`], as it also does at its start, and `verdict` keeps or undoes the changes.

mod record;
mod snapshot;
mod targets;
mod verdict;

use std::cell::RefCell;

use skosh_api::{
    catalogue::CATALOGUE,
    plan::{LowState, Plan, Requisite, RequisiteKind::*, Role},
};
use skosh_data::{
    units,
    value::{Map, Value},
};

use self::record::Record;
pub(crate) use self::{
    record::{pending, recover},
    verdict::conclude,
};
use super::kept_plan;
use crate::{
    apply::{Around, Done, State, StateError, StateFn, Verdict, add_note},
    job::{
        Failure, FunctionResult, Invocation, JobContext,
        arguments::{invalid, text},
    },
};

/// The longest trial, in seconds.
const MAX_SECONDS: u32 = 86_400;
/// A request during the run may wait for the length of the trial, but at least this many seconds.
const LEAST_PATIENCE: u32 = 60;
/// The id of the note in a run's result.
const NOTE: &str = "trial";

pub(super) struct Trial {
    record: RefCell<Record>,
    /// The indices of the states whose files are saved.
    changed: RefCell<Vec<usize>>,
}

impl Trial {
    pub(super) fn asked_for(job: &JobContext) -> Result<Option<Self>, Failure> {
        let given = job.arguments.get("trial");
        if *given == Value::Nil {
            return Ok(None);
        }
        let seconds = units::parse_duration(&text(given))
            .ok()
            .and_then(|it| u32::try_from(it.as_secs()).ok());
        let seconds = seconds.filter(|seconds| (1..=MAX_SECONDS).contains(seconds));
        let seconds =
            seconds.ok_or_else(|| invalid("trial", "must be a time from 1 second to 1 day"))?;
        if job.arguments.flag("concurrent")? {
            return Err(invalid("trial", "cannot be used with 'concurrent'"));
        } else if job.on_agent_thread(|it, _| it.shared.daemon().is_some().into(), Value::Nil)?
            == false.into()
        {
            return Err(invalid("trial", "needs the running agent, so send this as a job"));
        }
        let record = Record::new(job.state_dir()?, &job.jid, seconds);
        Ok(Some(Self { record: record.into(), changed: RefCell::default() }))
    }

    /// Has `run` apply the states. `has_plan` says whether a passed trial also keeps the next plan.
    pub(super) fn hold(
        self,
        job: &JobContext,
        has_plan: bool,
        run: &dyn Fn(Around<'_>) -> FunctionResult,
    ) -> FunctionResult {
        let announce =
            |it: &Invocation<'_>, _| it.shared.on_trial.replace(Some(it.job.jid.clone())).into();
        job.on_agent_thread(announce, Value::Nil)?;
        // A run that has cut the link must come to its end, or its undoing would never begin.
        job.set_patience(Some(self.record.borrow().seconds.max(LEAST_PATIENCE)))?;
        self.record.borrow_mut().has_plan = has_plan;
        // This clears away the copies that a damaged record has left.
        self.record.borrow().remove()?;
        let mut returned = run(&|state, body| self.guard(state, body))?;
        let mut record = self.record.into_inner();
        if record.files.is_empty() {
            record.remove()?;
            has_plan.then(|| kept_plan::commit(&job.settings));
            let comment = "The run changed no file that a trial could put back, so there was none.";
            add_note(&mut returned, [NOTE, "skipped"], comment.into(), Map::new());
        } else {
            record.returned = Some(returned.clone());
            // Without this on the disk the run counts as unfinished, and is undone.
            drop(record.write().inspect_err(|why| log::error!("the trial cannot go on: {why}")));
        }
        Ok(returned)
    }

    /// Runs a state's body, once what it may change is safe on the disk.
    fn guard(&self, state: &mut State<'_>, body: StateFn) -> Verdict {
        let targets = if state.test { Vec::new() } else { targets::of(state) };
        if targets.is_empty() || changes_nothing(state, body) {
            return body(state);
        }
        let (mut record, mut changed) = (self.record.borrow_mut(), self.changed.borrow_mut());
        let (index, count) = (state.run.results.len(), changed.len());
        changed.push(index);
        let plan = state.run.plan;
        let describe = |record: &mut Record, changed: &[usize]| {
            record.states =
                changed.iter().filter_map(|it| plan.states.get(*it)).map(LowState::tag).collect();
            record.watchers = watchers(plan, changed);
        };
        describe(&mut record, &changed);
        let saved = record.files.save(state.job, &targets).and_then(|()| record.write());
        let has_run = saved.is_ok();
        let verdict = match saved {
            Ok(()) => body(state),
            Err(why) => Err(StateError::from(format!(
                "It was not run, since a trial could not undo it: {why}"
            ))),
        };
        if !record.files.settle(&targets, has_run) && state.changes.is_empty() {
            changed.truncate(count);
            describe(&mut record, &changed);
        }
        // The record that is there already covers all but the new files in a whole folder.
        drop(record.write());
        verdict
    }
}

/// Most states find nothing to do, and their files, which may be large, need no saving.
fn changes_nothing(state: &State<'_>, body: StateFn) -> bool {
    let mut dry = State { test: true, changes: Map::new(), warnings: Vec::new(), ..*state };
    matches!(body(&mut dry), Ok(Done(_))) && dry.changes.is_empty()
}

/// The states that put the `changed` ones into effect, directly or through each other. In this plan
/// each reacts to the first state, which stands for the undoing.
fn watchers(plan: &Plan, changed: &[usize]) -> Plan {
    let Some(first) = changed.first().and_then(|index| plan.states.get(*index)) else {
        return Plan::default();
    };
    let (state, function) = (first.state.clone(), first.function.clone());
    let (mut states, mut heard) =
        (vec![LowState { state, function, ..LowState::default() }], changed.to_vec());
    // Listeners come after all others.
    for kinds in [&[Watch, WatchAny][..], &[Listen]] {
        for (index, low) in plan.states.iter().enumerate() {
            let hears = |kinds: &[_]| {
                low.requisites
                    .iter()
                    .any(|it| kinds.contains(&it.kind) && heard.contains(&it.index))
            };
            let acts = ["cmd", "module", "service"].contains(&&*low.state)
                || CATALOGUE.state(&low.full_name()).is_none();
            let is_due = hears(kinds) || hears(&[Onchanges, OnchangesAny]);
            if !acts || !is_due || low.role == Role::Check || heard.contains(&index) {
                continue;
            }
            let kind = if hears(&[Watch, WatchAny, Listen]) { Watch } else { Onchanges };
            let requisites = vec![Requisite { kind, index: 0, turn: 0 }];
            let mut watcher = LowState { requisites, role: Role::Plain, ..low.clone() };
            watcher.arguments.remove("failhard");
            states.push(watcher);
            heard.push(index);
        }
    }
    Plan { states }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_reacts_to_a_changed_file_or_to_such_a_reaction_is_a_watcher() {
        let low = |name: &str, requisite: Option<_>| {
            let (state, function) = name.split_once('.').unwrap();
            let requisites =
                Vec::from_iter(requisite.map(|(kind, index)| Requisite { kind, index, turn: 0 }));
            LowState {
                state: state.into(),
                function: function.into(),
                requisites,
                ..LowState::default()
            }
        };
        let states = vec![
            low("service.dead", Some((Listen, 3))),
            low("file.managed", None),
            low("file.append", None),
            low("cmd.run", Some((Onchanges, 1))),
            low("service.running", Some((Watch, 3))),
            low("cmd.wait", Some((Watch, 2))),
            low("cmd.script", Some((Require, 1))),
            low("pkg.installed", Some((Watch, 1))),
        ];
        let found = watchers(&Plan { states }, &[1]).states;
        let expected = [
            low("file.managed", None),
            low("cmd.run", Some((Onchanges, 0))),
            low("service.running", Some((Watch, 0))),
            low("service.dead", Some((Watch, 0))),
        ];
        assert_eq!(found, expected);
    }
}
