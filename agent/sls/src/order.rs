//! Resolves requisites and puts the states in the order in which Salt 3008 runs them.
//!
//! Of the states whose requisites have run, the one with the lowest `order` goes next. A state
//! inherits the `order` of one that directly waits for it, if that is lower.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap},
};

use skosh_api::plan::{LowState, Requisite, RequisiteKind};
use skosh_data::{glob, output::python_str, value::Value};

use crate::{
    MAX_REQUISITES,
    error::{Error, Limit, invalid},
    low::Unordered,
    render::entry,
    requisites,
};

pub(crate) const NO_PREREQ: &str = "The requisite 'prereq' is not supported";

/// How far `order: last` lies past every other order.
const LAST: f64 = 1e6;
/// Salt's state modules that have a `mod_watch`. For any other, `watch` ranks as `require`.
const WATCHERS: [&str; 6] = ["cmd", "module", "mount", "pkg", "service", "test"];

pub(crate) fn order(mut states: Vec<Unordered>) -> Result<Vec<LowState>, Vec<Error>> {
    let failed_listeners = resolve(&mut states)?;
    let sequence = sort(&states).map_err(|error| vec![error])?;
    let mut positions = vec![0; states.len()];
    sequence.iter().enumerate().for_each(|(position, index)| positions[*index] = position);
    let low_states = sequence.iter().map(|index| {
        let mut low = std::mem::take(&mut states[*index].low);
        let is_used_up = |key: &str| key == "order" || requisites::is_requisite(key);
        low.arguments.0.retain(|(key, _)| !key.as_str().is_some_and(is_used_up));
        low.requisites
            .iter_mut()
            .for_each(|requisite| requisite.index = positions[requisite.index]);
        low.requisites.sort_by_key(|requisite| (requisite.kind, requisite.index));
        low.requisites.dedup();
        low
    });
    Ok(low_states.chain(failed_listeners).collect())
}

/// The states' indices, by kind of target (a state module, `id` or `sls`) and then by name.
struct Index(BTreeMap<String, BTreeMap<String, BTreeSet<usize>>>);

impl Index {
    fn of(states: &[Unordered]) -> Self {
        let mut all = BTreeMap::<String, BTreeMap<String, BTreeSet<usize>>>::new();
        for (index, Unordered { low, included_from, .. }) in states.iter().enumerate() {
            let by_name = [&*low.state, "id"]
                .into_iter()
                .flat_map(|kind| [(kind, &low.id), (kind, &low.name)]);
            let by_file = included_from.iter().chain([&low.sls]).map(|sls| ("sls", sls));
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

    /// A name such as `echo [x]` matches itself literally, and also whatever it matches as a glob.
    fn find(&self, kind: &str, name: &str) -> BTreeSet<usize> {
        let Some(names) = self.0.get(kind) else { return BTreeSet::new() };
        let mut found = names.get(name).cloned().unwrap_or_default();
        if glob::has_wildcard(name) {
            found.extend(
                names.iter().filter(|(its, _)| glob::matches(name, its)).flat_map(|(_, set)| set),
            );
        }
        found
    }
}

/// Fills in the requisites. Returns a failing state for each `listen` whose target does not exist.
fn resolve(states: &mut [Unordered]) -> Result<Vec<LowState>, Vec<Error>> {
    let index = Index::of(states);
    let (mut errors, mut failed_listeners, mut edges) = (Vec::new(), Vec::new(), Vec::new());
    // These two point from the target to the state that names it.
    let backwards = [(RequisiteKind::Listen, "listen_in"), (RequisiteKind::Require, "prereq")];
    for (own, Unordered { low, .. }) in states.iter_mut().enumerate() {
        for (kind, key) in RequisiteKind::ALL.into_iter().chain(backwards) {
            for target in low.arguments.get(key).and_then(Value::as_list).unwrap_or_default() {
                let (state, name) = entry(target).unwrap_or(("id", target));
                let location = || format!("in state [{}] in SLS [{}]", low.name, low.sls);
                let Some(name) = name.as_str() else {
                    if *name != Value::Nil {
                        errors.push(invalid!(
                            "Requisite [{key}: {state}] {} must have a string as the value",
                            location()
                        ));
                    }
                    continue;
                };
                let found = index.find(state, name);
                if found.is_empty() && kind == RequisiteKind::Listen {
                    failed_listeners.push(failed_listener(state, name));
                } else if found.is_empty() && !(state == "sls" && glob::has_wildcard(name)) {
                    errors.push(invalid!("Referenced state does not exist for requisite [{key}: ({state}: {name})] {}", location()));
                }
                let is_backwards = backwards.contains(&(kind, key));
                edges.extend(found.into_iter().map(|other| {
                    if is_backwards { (other, kind, own) } else { (own, kind, other) }
                }));
                if edges.len() > MAX_REQUISITES {
                    return Err(vec![Limit::Requisites.into()]);
                }
                // `prereq` is not supported, so this state fails. Its target requires it, and so
                // does not run without it.
                if key == "prereq" {
                    low.error = Some(NO_PREREQ.to_owned());
                }
            }
        }
    }
    for (own, kind, index) in edges {
        states[own].low.requisites.push(Requisite { kind, index });
    }
    if errors.is_empty() { Ok(failed_listeners) } else { Err(errors) }
}

fn failed_listener(state: &str, name: &str) -> LowState {
    LowState {
        state: "Listen_Error".to_owned(),
        function: "Listen_Error".to_owned(),
        id: format!("listen_{name}"),
        name: format!("listen_{state}"),
        error: Some(format!("Referenced state {state}: {name} does not exist")),
        ..LowState::default()
    }
}

fn awaited(low: &LowState) -> impl Iterator<Item = &Requisite> {
    low.requisites.iter().filter(|requisite| requisite.kind != RequisiteKind::Listen)
}

/// The rank of a requisite. A state does not inherit the `order` of a waiter whose requisite ranks
/// below an earlier waiter's.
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

/// The indices of the states, in the order of running.
fn sort(states: &[Unordered]) -> Result<Vec<usize>, Error> {
    let written = || states.iter().map(|state| state.low.arguments.get("order"));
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
    let mut waiters = vec![Vec::new(); states.len()];
    for (own, Unordered { low, .. }) in states.iter().enumerate() {
        awaited(low).for_each(|it| waiters[it.index].push((own, rank(it.kind, low))));
    }
    let key = |index: usize| {
        let Unordered { low, name_order, .. } = &states[index];
        let own = orders[index] + *name_order as f64 / 1e4;
        let own = if own < 0.0 { own + cap + LAST } else { own };
        let (mut borrowed, mut highest) = (own, 0);
        for &(waiter, rank) in &waiters[index] {
            if rank >= highest {
                (borrowed, highest) = (borrowed.min(orders[waiter]), rank);
            }
        }
        let label = [&*low.state, &low.name, &low.function].concat();
        Reverse((
            [borrowed, own].map(|order| (order * 1e4).round() as i128),
            label,
            low.tag(),
            index,
        ))
    };
    let mut unmet: Vec<usize> = states.iter().map(|state| awaited(&state.low).count()).collect();
    let mut ready: BinaryHeap<_> =
        (0..states.len()).filter(|index| unmet[*index] == 0).map(key).collect();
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
    if sequence.len() == states.len() { Ok(sequence) } else { Err(cycle(states, &unmet)) }
}

/// Describes a cycle. Each state that is left waits for another that is left, so following the
/// requisites must find one.
fn cycle(states: &[Unordered], unmet: &[usize]) -> Error {
    let mut steps = indexmap::IndexMap::new();
    let mut here = unmet.iter().position(|count| *count > 0);
    while let Some(index) = here.filter(|index| !steps.contains_key(index)) {
        let next = awaited(&states[index].low).find(|requisite| unmet[requisite.index] > 0);
        steps.extend(next.map(|next| (index, *next)));
        here = next.map(|next| next.index);
    }
    let start = here.and_then(|index| steps.get_index_of(&index)).unwrap_or(0);
    let named = |index: usize| {
        let LowState { sls, id, name, .. } = &states[index].low;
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
    invalid!("Recursive requisites were found: {}", edges.collect::<Vec<_>>().join(", "))
}
