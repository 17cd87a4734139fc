//! Decides from the results of a state's requisites whether the state runs.

use std::collections::BTreeSet;

use skosh_api::{
    catalogue::CATALOGUE,
    plan::{LowState, RequisiteKind, RequisiteKind::*},
};

use super::{result::StateResult, runner::StateRun};

pub(super) enum Decision {
    Run,
    /// Something that the state watches has changed, so its `mod_watch` may run too.
    RunAndReact,
    Skip(&'static str),
    Fail(String),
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
    if low.requisites.is_empty() {
        return Decision::Run;
    }
    let has = |kinds: &[RequisiteKind], holds: fn(&StateResult) -> bool| {
        targets(run, low, kinds).iter().any(|(_, result)| holds(result))
    };
    let failed = StateResult::has_failed;
    let changed = |it: &StateResult| !it.has_failed() && !it.changes.is_empty();
    let succeeded = |it: &StateResult| !it.has_failed() && it.ran;
    // For a state that cannot react, `watch_any` adds to the targets of `require_any`.
    let name = low.full_name();
    let reacts = CATALOGUE.state(&name).is_none()
        || run.lookup.mod_watch(low).is_some()
        || (run.lookup.custom)(&run.job.settings, &name).is_some();
    let choices: &[&[_]] =
        if reacts { &[&[RequireAny], &[WatchAny]] } else { &[&[RequireAny, WatchAny]] };
    let none_will_do = |kinds: &&[_]| has(kinds, failed) && !has(kinds, succeeded);
    if has(&[Require, Watch, Prereq], failed) || choices.iter().any(none_will_do) {
        return Decision::Fail(name_failures(run, low));
    }

    // If a state's `prereq` targets disagree, it runs whatever its other requisites say.
    if has(&[Prereq], |check| check.result.is_some()) {
        let predicts_change = has(&[Prereq], |check| check.result.is_none());
        return if predicts_change { Decision::Run } else { Decision::Skip("No changes detected") };
    }

    // In a dry run a state that would change something may yet fail.
    let is_fine = |it: &StateResult| it.result == Some(true);
    let may_fail = |it: &StateResult| it.result != Some(true) && it.ran;
    let all_fine = |kind| has(&[kind], is_fine) && !has(&[kind], may_fail);
    let nothing_failed = all_fine(Onfail) || all_fine(OnfailAny) || has(&[OnfailAll], is_fine);
    let has_change = has(&[Onchanges, OnchangesAny], changed);
    let has_news = reacts && has(&[Watch, WatchAny], changed);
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

fn name_failures(run: &StateRun<'_>, low: &LowState) -> String {
    let mut awaited = Vec::from(RequisiteKind::ALL.map(|(kind, _)| kind));
    awaited.retain(|kind| *kind != Listen);
    let (mut names, mut seen) = (Vec::new(), BTreeSet::new());
    for (target, result) in targets(run, low, &awaited) {
        let sls = if target.sls.is_empty() { "None" } else { &target.sls };
        let name = format!("{sls}.{}", target.id);
        if result.has_failed() && seen.insert(name.clone().into_bytes()) {
            names.push(name);
        }
    }
    format!("One or more requisite failed: {}", names.join(", "))
}
