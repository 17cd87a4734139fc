//! Decides from the results of a state's requisites whether the state runs.

use skosh_api::{
    catalogue::CATALOGUE,
    plan::{LowState, RequisiteKind, RequisiteKind::*},
};

use super::runner::{StateResult, StateRun};

pub(super) enum Decision {
    Run,
    /// Something that the state watches has changed, so its `mod_watch` may run too.
    RunAndReact,
    Skip(&'static str),
    Fail(String),
}

fn failed(outcome: &StateResult) -> bool {
    outcome.result == Some(false)
}

fn changed(outcome: &StateResult) -> bool {
    !failed(outcome) && !outcome.changes.is_empty()
}

/// The states that `low` names in requisites of these kinds, with their results.
pub(crate) fn targets<'a>(
    run: &'a StateRun<'_>,
    low: &LowState,
    kinds: &[RequisiteKind],
) -> Vec<(&'a LowState, &'a StateResult)> {
    let named = low.requisites.iter().filter(|requisite| kinds.contains(&requisite.kind));
    named.filter_map(|it| run.plan.states.get(it.index).zip(run.results.get(it.index))).collect()
}

pub(super) fn judge(run: &StateRun<'_>, low: &LowState) -> Decision {
    let has = |kinds: &[RequisiteKind], holds: fn(&StateResult) -> bool| {
        targets(run, low, kinds).iter().any(|(_, outcome)| holds(outcome))
    };
    let succeeded = |outcome: &StateResult| !failed(outcome) && outcome.ran;
    let none_will_do = |kind| has(&[kind], failed) && !has(&[kind], succeeded);
    if has(&[Require, Watch], failed) || none_will_do(RequireAny) || none_will_do(WatchAny) {
        let mut names = Vec::new();
        for (target, outcome) in targets(run, low, &RequisiteKind::ALL.map(|(kind, _)| kind)[..9]) {
            let sls = if target.sls.is_empty() { "None" } else { &target.sls };
            let name = format!("{sls}.{}", target.id);
            if failed(outcome) && !names.contains(&name) {
                names.push(name);
            }
        }
        return Decision::Fail(format!("One or more requisite failed: {}", names.join(", ")));
    }

    // In a dry run a state that would change something may yet fail.
    let is_fine = |outcome: &StateResult| outcome.result == Some(true);
    let may_fail = |outcome: &StateResult| outcome.result != Some(true) && outcome.ran;
    let all_fine = |kind| has(&[kind], is_fine) && !has(&[kind], may_fail);
    let nothing_failed = all_fine(Onfail) || all_fine(OnfailAny) || has(&[OnfailAll], is_fine);
    let has_change = has(&[Onchanges, OnchangesAny], changed);
    let reacts =
        || CATALOGUE.state(&low.full_name()).is_none() || run.lookup.mod_watch(low).is_some();
    let has_news = has(&[Watch, WatchAny], changed) && reacts();
    if nothing_failed && !(has_change && has_news) {
        Decision::Skip("State was not run because onfail req did not change")
    } else if !has_change && has(&[Onchanges, OnchangesAny], |_| true) {
        Decision::Skip("State was not run because none of the onchanges reqs changed")
    } else if has_news {
        Decision::RunAndReact
    } else {
        Decision::Run
    }
}
