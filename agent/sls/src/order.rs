//! Resolves requisites and puts the chunks in the order in which Salt 3008 runs them.
//!
//! Of the chunks whose requisites have run, the one with the lowest `order` goes next. A chunk
//! borrows the `order` of one that directly waits for it, if that is lower.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use skosh_api::plan::{LowState, Requisite, RequisiteKind};
use skosh_data::{glob, output::python_str, value::Value};

use crate::{
    Errors, MAX_REQUISITES,
    low::{self, Low},
    render::entry,
};

pub(crate) const NO_PREREQ: &str = "The requisite 'prereq' is not supported";

/// How far past every other `last` lies.
const LAST: f64 = 1e6;
/// Salt's state modules that have a `mod_watch`. For any other, `watch` ranks as `require`.
const WATCHERS: [&str; 6] = ["cmd", "module", "mount", "pkg", "service", "test"];

pub(crate) fn order(mut lows: Vec<Low>) -> Result<Vec<LowState>, Errors> {
    let strays = resolve(&mut lows)?;
    let sequence = sort(&lows).map_err(|error| vec![error])?;
    let mut places = vec![0; lows.len()];
    sequence.iter().enumerate().for_each(|(place, index)| places[*index] = place);
    let chunks = sequence.iter().map(|index| {
        let mut chunk = std::mem::take(&mut lows[*index].chunk);
        let is_used_up = |key: &str| key == "order" || low::is_requisite(key);
        chunk.arguments.0.retain(|(key, _)| !key.as_str().is_some_and(is_used_up));
        chunk.requisites.iter_mut().for_each(|requisite| requisite.index = places[requisite.index]);
        chunk.requisites.sort_by_key(|requisite| (requisite.kind, requisite.index));
        chunk.requisites.dedup();
        chunk
    });
    Ok(chunks.chain(strays).collect())
}

/// The chunks under each kind of target (a state module, `id` or `sls`) and name.
struct Index(BTreeMap<String, BTreeMap<String, BTreeSet<usize>>>);

impl Index {
    fn of(lows: &[Low]) -> Self {
        let mut all = BTreeMap::<String, BTreeMap<String, BTreeSet<usize>>>::new();
        for (index, Low { chunk, included_from, .. }) in lows.iter().enumerate() {
            let by_name = [&*chunk.state, "id"]
                .into_iter()
                .flat_map(|kind| [(kind, &chunk.id), (kind, &chunk.name)]);
            let by_file = included_from.iter().chain([&chunk.sls]).map(|sls| ("sls", sls));
            for (kind, name) in by_name.chain(by_file) {
                all.entry(kind.to_owned())
                    .or_default()
                    .entry(name.clone())
                    .or_default()
                    .insert(index);
            }
        }
        Self(all)
    }

    /// A name such as `echo [x]` stands for itself if it is there, and else is a pattern.
    fn find(&self, kind: &str, name: &str) -> BTreeSet<usize> {
        let Some(names) = self.0.get(kind) else { return BTreeSet::new() };
        let mut found = names.get(name).cloned().unwrap_or_default();
        if crate::tree::is_pattern(name) {
            found.extend(
                names.iter().filter(|(its, _)| glob::matches(name, its)).flat_map(|(_, set)| set),
            );
        }
        found
    }
}

/// Fills in the requisites. Gives a failing chunk for each `listen` whose target does not exist.
fn resolve(lows: &mut [Low]) -> Result<Vec<LowState>, Errors> {
    let index = Index::of(lows);
    let (mut errors, mut strays, mut edges) = (Errors::new(), Vec::new(), Vec::new());
    // These two point from the target to the chunk that names it.
    let backwards = [(RequisiteKind::Listen, "listen_in"), (RequisiteKind::Require, "prereq")];
    for (own, Low { chunk, .. }) in lows.iter_mut().enumerate() {
        for (kind, key) in RequisiteKind::ALL.into_iter().chain(backwards) {
            for target in chunk.arguments.get(key).and_then(Value::as_list).unwrap_or_default() {
                let (state, name) = entry(target).unwrap_or(("id", target));
                let place = || format!("in state [{}] in SLS [{}]", chunk.name, chunk.sls);
                let Some(name) = name.as_str() else {
                    if *name != Value::Nil {
                        errors.push(format!(
                            "Requisite [{key}: {state}] {} must have a string as the value",
                            place()
                        ));
                    }
                    continue;
                };
                let found = index.find(state, name);
                if found.is_empty() && kind == RequisiteKind::Listen {
                    strays.push(stray_listener(state, name));
                } else if found.is_empty() && !(state == "sls" && crate::tree::is_pattern(name)) {
                    errors.push(format!("Referenced state does not exist for requisite [{key}: ({state}: {name})] {}", place()));
                }
                let is_backwards = backwards.contains(&(kind, key));
                edges.extend(found.into_iter().map(|other| {
                    if is_backwards { (other, kind, own) } else { (own, kind, other) }
                }));
                if edges.len() > MAX_REQUISITES {
                    return Err(vec![format!("There are more than {MAX_REQUISITES} requisites")]);
                }
                // Its target waits for it, and so does not go ahead without the step before it.
                if key == "prereq" {
                    chunk.error = Some(NO_PREREQ.to_owned());
                }
            }
        }
    }
    for (own, kind, index) in edges {
        lows[own].chunk.requisites.push(Requisite { kind, index });
    }
    if errors.is_empty() { Ok(strays) } else { Err(errors) }
}

fn stray_listener(state: &str, name: &str) -> LowState {
    LowState {
        state: "Listen_Error".to_owned(),
        function: "Listen_Error".to_owned(),
        id: format!("listen_{name}"),
        name: format!("listen_{state}"),
        error: Some(format!("Referenced state {state}: {name} does not exist")),
        ..LowState::default()
    }
}

fn awaited(chunk: &LowState) -> impl Iterator<Item = &Requisite> {
    chunk.requisites.iter().filter(|requisite| requisite.kind != RequisiteKind::Listen)
}

/// A chunk passes over the `order` of a waiter whose requisite ranks below an earlier waiter's.
fn rank(kind: RequisiteKind, waiter: &LowState) -> u8 {
    use RequisiteKind::*;
    let watches = WATCHERS.contains(&&*waiter.state);
    match kind {
        Onfail | Listen => 0,
        OnfailAny => 1,
        OnfailAll => 2,
        Watch if watches => 7,
        WatchAny if watches => 8,
        Require | Watch => 3,
        RequireAny | WatchAny => 4,
        Onchanges => 5,
        OnchangesAny => 6,
    }
}

/// The indices of the chunks, in the order of running.
fn sort(lows: &[Low]) -> Result<Vec<usize>, String> {
    let written = || lows.iter().map(|low| low.chunk.arguments.get("order"));
    let raise = |cap: i64, order: i64| if order >= cap { order.saturating_add(100) } else { cap };
    let cap = written().flatten().filter_map(Value::as_int).fold(1, raise) as f64;
    let number = |order: Option<&Value>| match order {
        Some(Value::Int(order)) => *order as f64,
        Some(Value::Float(order)) => *order,
        Some(word) if word.as_str() == Some("first") => 0.0,
        Some(word) if word.as_str() == Some("last") => cap + LAST,
        _ => cap,
    };
    let orders: Vec<f64> = written().map(number).collect();
    let mut waiters = vec![Vec::new(); lows.len()];
    for (own, Low { chunk, .. }) in lows.iter().enumerate() {
        awaited(chunk).for_each(|it| waiters[it.index].push((own, rank(it.kind, chunk))));
    }
    let key = |index: usize| {
        let Low { chunk, name_order, .. } = &lows[index];
        let own = orders[index] + *name_order as f64 / 1e4;
        let own = if own < 0.0 { own + cap + LAST } else { own };
        let (mut borrowed, mut highest) = (own, 0);
        for &(waiter, rank) in &waiters[index] {
            if rank >= highest {
                (borrowed, highest) = (borrowed.min(orders[waiter]), rank);
            }
        }
        let label = [&*chunk.state, &chunk.name, &chunk.function].concat();
        Reverse((
            [borrowed, own].map(|order| (order * 1e4).round() as i128),
            label,
            chunk.tag(),
            index,
        ))
    };
    let mut unmet: Vec<usize> = lows.iter().map(|low| awaited(&low.chunk).count()).collect();
    let mut ready: BinaryHeap<_> =
        (0..lows.len()).filter(|index| unmet[*index] == 0).map(key).collect();
    let mut sequence = Vec::new();
    while let Some(Reverse((.., index))) = ready.pop() {
        sequence.push(index);
        for &(waiter, _) in &waiters[index] {
            unmet[waiter] -= 1;
            if unmet[waiter] == 0 {
                ready.push(key(waiter));
            }
        }
    }
    if sequence.len() == lows.len() { Ok(sequence) } else { Err(cycle(lows, &unmet)) }
}

/// Each chunk that is left waits for another that is left, so following them comes full circle.
fn cycle(lows: &[Low], unmet: &[usize]) -> String {
    let mut steps = indexmap::IndexMap::new();
    let mut here = unmet.iter().position(|count| *count > 0);
    while let Some(index) = here.filter(|index| !steps.contains_key(index)) {
        let next = awaited(&lows[index].chunk).find(|requisite| unmet[requisite.index] > 0);
        steps.extend(next.map(|next| (index, *next)));
        here = next.map(|next| next.index);
    }
    let start = here.and_then(|index| steps.get_index_of(&index)).unwrap_or(0);
    let named = |index: usize| {
        let LowState { sls, id, name, .. } = &lows[index].chunk;
        let pairs = [("SLS", sls), ("ID", id), ("NAME", name)]
            .into_iter()
            .take(2 + usize::from(id != name));
        python_str(
            &skosh_data::value::Map(
                pairs.map(|(key, text)| (key.into(), text.as_str().into())).collect(),
            )
            .into(),
        )
    };
    let edges = steps.iter().skip(start).map(|(index, next)| {
        format!(
            "({}, '{}', {})",
            named(*index),
            RequisiteKind::ALL[next.kind as usize].1,
            named(next.index)
        )
    });
    format!("Recursive requisites were found: {}", edges.collect::<Vec<_>>().join(", "))
}
