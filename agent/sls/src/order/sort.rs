//! Sorts the graph. Of the states whose requisites have run, the one with the lowest `order` goes
//! next. A state inherits the `order` of one that directly waits for it, if that is lower.

use std::{cmp::Ordering, collections::BinaryHeap};

use skosh_api::plan::{LowState, RequisiteKind, RequisiteKind::*};
use skosh_data::{
    output::python_str,
    value::{Map, Value},
};

use super::graph::{Graph, as_salt_sees, key_of};
use crate::{
    error::{Error, invalid},
    low::Unordered,
};

/// How far `order: last` lies past every other order.
const LAST: f64 = 1e6;

/// The nodes, in the order of running.
pub(super) fn sort(graph: &Graph, states: &[Unordered]) -> Result<Vec<usize>, Error> {
    let mut orders = Orders::of(states);
    let mut unmet: Vec<usize> = graph.nodes.iter().map(|node| node.awaits.len()).collect();
    let first = (0..unmet.len()).filter(|node| unmet[*node] == 0);
    let mut ready: BinaryHeap<_> = first.map(|node| orders.ready(graph, node)).collect();
    let mut sequence = Vec::new();
    while let Some(Ready { node, .. }) = ready.pop() {
        sequence.push(node);
        for (&waiter, kinds) in &graph.nodes[node].waiters {
            unmet[waiter] -= kinds.len();
            if unmet[waiter] == 0 {
                ready.push(orders.ready(graph, waiter));
            }
        }
    }
    if sequence.len() == unmet.len() { Ok(sequence) } else { Err(describe_cycle(graph, states)) }
}

/// Each state's `order` as a number, before it inherits any.
pub(crate) fn own_orders(states: &[Unordered]) -> Vec<f64> {
    let mut orders = Orders::of(states);
    (0..states.len()).map(|state| orders.settle(state)).collect()
}

/// A node that waits for nothing more. The greatest runs first.
#[derive(PartialEq)]
struct Ready {
    inherited: f64,
    own: f64,
    /// The module, the name and the function, and then the tag.
    labels: [String; 2],
    node: usize,
}

impl Ord for Ready {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.inherited.total_cmp(&self.inherited))
            .then(other.own.total_cmp(&self.own))
            .then_with(|| other.labels.cmp(&self.labels))
    }
}

impl PartialOrd for Ready {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Eq for Ready {}

struct Orders<'a> {
    states: &'a [Unordered],
    /// A number past every whole `order` that was written.
    cap: f64,
    /// The final order of each state that has been ready, itself or through its check.
    settled: Vec<Option<f64>>,
}

impl<'a> Orders<'a> {
    fn of(states: &'a [Unordered]) -> Self {
        let whole = states.iter().filter_map(|state| state.low.arguments.get("order")?.as_int());
        let raise =
            |cap: i64, order: i64| if order >= cap { order.saturating_add(100) } else { cap };
        Self { states, cap: whole.fold(1, raise) as f64, settled: vec![None; states.len()] }
    }

    fn written(&self, state: usize) -> Option<f64> {
        Some(match self.states[state].low.arguments.get("order")? {
            Value::Int(order) => *order as f64,
            Value::Float(order) => *order,
            Value::Bool(order) => u8::from(*order).into(),
            Value::Str(word) if word == "first" => 0.0,
            Value::Str(word) if word == "last" => self.cap + LAST,
            _ => self.cap,
        })
    }

    /// Adds the position in `names`, and counts a negative order from the end.
    fn settle(&mut self, state: usize) -> f64 {
        let name_order = self.states[state].name_order as f64 / 1e4;
        let order = self.written(state).unwrap_or(self.cap) + name_order;
        *self.settled[state].insert(if order < 0.0 { order + (self.cap + LAST) } else { order })
    }

    fn ready(&mut self, graph: &Graph, node: usize) -> Ready {
        let state = graph.nodes[node].state;
        let own = self.settle(state);
        let (mut inherited, mut highest) = (own, 0);
        for (&waiter, kinds) in &graph.nodes[node].waiters {
            let waiter = graph.nodes[waiter].state;
            let ranks =
                kinds.iter().map(|kind| rank(as_salt_sees(*kind, &self.states[waiter].low)));
            if let Some(rank) = ranks.max().filter(|rank| *rank >= highest) {
                let order = self.settled[waiter].or_else(|| self.written(waiter));
                (inherited, highest) = (inherited.min(order.unwrap_or(f64::INFINITY)), rank);
            }
        }
        let low = &self.states[state].low;
        let labels = [[&*low.state, &low.name, &low.function].concat(), low.tag()];
        Ready { inherited, own, labels, node }
    }
}

/// A state does not inherit the `order` of a waiter whose requisite ranks below an earlier waiter's.
fn rank(kind: RequisiteKind) -> u8 {
    match kind {
        Onfail => 0,
        OnfailAny => 1,
        OnfailAll => 2,
        Require => 3,
        RequireAny => 4,
        Onchanges => 5,
        OnchangesAny => 6,
        Watch => 7,
        WatchAny => 8,
        Prereq => 9,
        Listen => 10,
    }
}

/// The first cycle that a search in depth meets. Each node waits for the one before it, and the last
/// is the first again.
fn find_cycle(graph: &Graph) -> Vec<usize> {
    // For each node that the search has reached, how many of its waiters it has followed.
    let mut followed = vec![None; graph.nodes.len()];
    let mut is_on_path = vec![false; graph.nodes.len()];
    for start in 0..graph.nodes.len() {
        let mut path = vec![start];
        while let Some(&node) = path.last() {
            let count = followed[node].get_or_insert(0);
            let next = graph.nodes[node].waiters.get_index(*count).map(|(waiter, _)| *waiter);
            *count += 1;
            is_on_path[node] = next.is_some();
            match next {
                Some(waiter) if is_on_path[waiter] => {
                    return path
                        .into_iter()
                        .skip_while(|it| *it != waiter)
                        .chain([waiter])
                        .collect();
                }
                Some(waiter) if followed[waiter].is_none() => path.push(waiter),
                Some(_) => {}
                None => drop(path.pop()),
            }
        }
    }
    Vec::new()
}

fn describe_cycle(graph: &Graph, states: &[Unordered]) -> Error {
    let low_of = |node: usize| &states[graph.nodes[node].state].low;
    let named = |LowState { sls, id, name, .. }: &LowState| {
        let pairs = [("SLS", sls), ("ID", id), ("NAME", name)].into_iter();
        let pairs = pairs.take(2 + usize::from(id != name));
        python_str(
            &Map(pairs.map(|(key, text)| (key.into(), text.as_str().into())).collect()).into(),
        )
    };
    let cycle = find_cycle(graph);
    let edges = cycle.iter().zip(cycle.iter().skip(1)).map(|(&awaited, &waiter)| {
        let kind = match graph.nodes[awaited].waiters[&waiter][0] {
            // A state that has no `require` of its own was given this one by a `prereq`.
            Require if low_of(waiter).arguments.get("require").is_none() => Prereq,
            kind => as_salt_sees(kind, low_of(waiter)),
        };
        format!("({}, '{}', {})", named(low_of(waiter)), key_of(kind), named(low_of(awaited)))
    });
    invalid!("Recursive requisites were found: {}", edges.collect::<Vec<_>>().join(", "))
}
