//! What the outcomes of a chunk's requisites mean for it.

use skosh_api::plan::{LowState, RequisiteKind, RequisiteKind::*};

use super::runner::{Outcome, Run};
use crate::modules::state_table as table;

pub(crate) enum Leave {
    Run,
    /// Something that it watches has changed.
    RunAndReact,
    Skip(&'static str),
    Fail(String),
}

fn failed(outcome: &Outcome) -> bool {
    outcome.result == Some(false)
}

fn changed(outcome: &Outcome) -> bool {
    !failed(outcome) && !outcome.changes.is_empty()
}

/// The chunks that it names in one of these ways, with their outcomes.
pub(crate) fn targets<'a>(
    run: &'a Run<'_>,
    chunk: &LowState,
    kinds: &[RequisiteKind],
) -> Vec<(&'a LowState, &'a Outcome)> {
    let named = chunk.requisites.iter().filter(|requisite| kinds.contains(&requisite.kind));
    named.filter_map(|it| run.plan.chunks.get(it.index).zip(run.outcomes.get(it.index))).collect()
}

pub(crate) fn judge(run: &Run<'_>, chunk: &LowState) -> Leave {
    let has = |kinds: &[RequisiteKind], holds: fn(&Outcome) -> bool| {
        targets(run, chunk, kinds).iter().any(|(_, outcome)| holds(outcome))
    };
    let succeeded = |outcome: &Outcome| !failed(outcome) && outcome.ran;
    let none_will_do = |kind| has(&[kind], failed) && !has(&[kind], succeeded);
    if has(&[Require, Watch], failed) || none_will_do(RequireAny) || none_will_do(WatchAny) {
        let mut names = Vec::new();
        for (target, outcome) in targets(run, chunk, &RequisiteKind::ALL.map(|(kind, _)| kind)[..9])
        {
            let sls = if target.sls.is_empty() { "None" } else { &target.sls };
            let name = format!("{sls}.{}", target.id);
            if failed(outcome) && !names.contains(&name) {
                names.push(name);
            }
        }
        return Leave::Fail(format!("One or more requisite failed: {}", names.join(", ")));
    }

    // In a dry run a state that would change something may yet fail.
    let is_fine = |outcome: &Outcome| outcome.result == Some(true);
    let may_fail = |outcome: &Outcome| outcome.result != Some(true) && outcome.ran;
    let all_fine = |kind| has(&[kind], is_fine) && !has(&[kind], may_fail);
    let nothing_failed = all_fine(Onfail) || all_fine(OnfailAny) || has(&[OnfailAll], is_fine);
    let has_change = has(&[Onchanges, OnchangesAny], changed);
    let reacts = table::find(&[&*chunk.state, ".", &chunk.function].concat()).is_none()
        || table::mod_watch(&chunk.state).is_some();
    let has_news = reacts && has(&[Watch, WatchAny], changed);
    if nothing_failed && !(has_change && has_news) {
        Leave::Skip("State was not run because onfail req did not change")
    } else if !has_change && has(&[Onchanges, OnchangesAny], |_| true) {
        Leave::Skip("State was not run because none of the onchanges reqs changed")
    } else if has_news {
        Leave::RunAndReact
    } else {
        Leave::Run
    }
}
