//! Resolves requisites and puts the states in the order in which Salt 3008 runs them.
//!
//! `graph` turns the requisites into edges, with `targets` to find what each one names. `sort`
//! orders the graph, and `listen` then adds the listeners, which have no bearing on the order.

mod graph;
mod listen;
mod sort;
mod targets;

use skosh_api::plan::{LowState, Requisite, Role};

pub(crate) use self::sort::own_orders;
use self::{graph::Graph, targets::Targets};
use crate::{error::Error, low::Unordered, requisites};

/// A minion that reads only version 1 of a plan has no `prereq`, and its own order of listeners.
pub(crate) fn order(
    mut states: Vec<Unordered>,
    reads_version_2: bool,
) -> Result<Vec<LowState>, Vec<Error>> {
    let targets = Targets::of(&states);
    let graph = Graph::of(&mut states, &targets, reads_version_2)?;
    let sequence = sort::sort(&graph, &states).map_err(|error| vec![error])?;
    let in_order = sequence.iter().map(|node| graph.nodes[*node].state);
    let mut failed_listeners = listen::resolve(&mut states, in_order, &targets, reads_version_2)
        .map_err(|error| vec![error])?;

    let mut positions = vec![0; sequence.len()];
    sequence.iter().enumerate().for_each(|(position, node)| positions[*node] = position);
    let mut plan = Vec::with_capacity(sequence.len());
    for index in sequence {
        let node = &graph.nodes[index];
        let declared = &mut states[node.state].low;
        let mut low = match graph.check_of(node.state) {
            Some(check) if check == index => {
                LowState { role: Role::Check, requisites: Vec::new(), ..declared.clone() }
            }
            Some(check) => {
                LowState { role: Role::Checked(positions[check]), ..std::mem::take(declared) }
            }
            None => std::mem::take(declared),
        };
        // An accumulator is for the states that these name.
        let accumulates = low.full_name() == "file.accumulated";
        let is_kept = |key: &str| accumulates && ["require_in", "watch_in"].contains(&key);
        let is_used_up =
            |key: &str| key == "order" || requisites::is_requisite(key) && !is_kept(key);
        low.arguments.0.retain(|(key, _)| !key.as_str().is_some_and(is_used_up));
        let awaited = node.awaits.iter().map(|&(index, kind)| Requisite { kind, index, turn: 0 });
        low.requisites.extend(awaited);
        low.requisites.sort_by_key(|requisite| requisite.kind);
        plan.push(low);
    }
    plan.append(&mut failed_listeners);
    for requisite in plan.iter_mut().flat_map(|low| &mut low.requisites) {
        requisite.index = positions[requisite.index];
    }
    Ok(plan)
}
