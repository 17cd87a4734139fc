//! The graph of which state waits for which.
//!
//! The order in which edges are added is Salt's, since it decides what a check waits for and whose
//! `order` a state inherits.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use skosh_api::plan::{LowState, RequisiteKind, RequisiteKind::*};
use skosh_data::{glob, value::Value};

use super::targets::Targets;
use crate::{
    MAX_REQUISITES,
    error::{Error, Limit, invalid},
    low::Unordered,
    render::entry,
};

/// Why a state with `prereq` fails on a minion of the first release.
const NO_PREREQ: &str = "The requisite 'prereq' is not supported by this minion: update it";

/// The requisites that order states, as Salt goes through them.
const ORDERING: [RequisiteKind; 10] = [
    Require,
    RequireAny,
    Watch,
    WatchAny,
    Prereq,
    Onfail,
    OnfailAny,
    OnfailAll,
    Onchanges,
    OnchangesAny,
];

/// A state, or the dry run that checks a state for a `prereq`.
#[derive(Default)]
pub(super) struct Node {
    pub(super) state: usize,
    /// The nodes that this one waits for.
    pub(super) awaits: IndexSet<(usize, RequisiteKind)>,
    /// The nodes that wait for this one.
    pub(super) waiters: IndexMap<usize, Vec<RequisiteKind>>,
}

pub(super) struct Graph {
    /// Each state is the node of its own index. The checks come after them.
    pub(super) nodes: Vec<Node>,
    checks: HashMap<usize, usize>,
    edges: usize,
}

impl Graph {
    pub(super) fn of(
        states: &mut [Unordered],
        targets: &Targets,
        has_prereq: bool,
    ) -> Result<Self, Vec<Error>> {
        let nodes = (0..states.len()).map(|state| Node { state, ..Node::default() }).collect();
        let (mut graph, mut errors) =
            (Self { nodes, checks: HashMap::new(), edges: 0 }, Vec::new());
        for (own, Unordered { low, .. }) in states.iter_mut().enumerate() {
            let found = requisites(low, targets).map_err(|error| errors.push(error));
            for (kind, target) in found.unwrap_or_default() {
                match kind {
                    Prereq if has_prereq => graph.add_prereq(own, target),
                    // The target requires the failing state, and so does not run without it.
                    Prereq => {
                        low.error = Some(NO_PREREQ.to_owned());
                        graph.add_edge(target, Require, own);
                    }
                    _ => {
                        let waiters = graph.check_of(own).into_iter().chain([own]);
                        waiters.for_each(|waiter| graph.add_edge(waiter, kind, target));
                    }
                }
                if graph.edges > MAX_REQUISITES {
                    return Err(vec![Limit::Requisites.into()]);
                }
            }
        }
        if errors.is_empty() { Ok(graph) } else { Err(errors) }
    }

    /// The node that checks a state, if a `prereq` names that state.
    pub(super) fn check_of(&self, state: usize) -> Option<usize> {
        self.checks.get(&state).copied()
    }

    fn add_edge(&mut self, waiter: usize, kind: RequisiteKind, awaited: usize) {
        if self.nodes[waiter].awaits.insert((awaited, kind)) {
            self.nodes[awaited].waiters.entry(waiter).or_default().push(kind);
            self.edges += 1;
        }
    }

    /// The target is checked first, then `own` runs, and then the target does.
    fn add_prereq(&mut self, own: usize, target: usize) {
        let check = self.check_of(target).unwrap_or_else(|| self.add_check(target));
        self.add_edge(own, Prereq, check);
        self.add_edge(target, Require, own);
        if let Some(own_check) = self.check_of(own) {
            self.add_edge(own_check, Prereq, check);
        }
    }

    fn add_check(&mut self, state: usize) -> usize {
        let check = self.nodes.len();
        self.nodes.push(Node { state, ..Node::default() });
        self.checks.insert(state, check);
        for (awaited, kind) in self.nodes[state].awaits.clone() {
            if kind != Prereq {
                self.add_edge(check, kind, awaited);
            }
        }
        check
    }
}

/// Each requisite of a state that bears on the order, with each state that it names.
fn requisites(
    low: &LowState,
    targets: &Targets,
) -> Result<IndexSet<(RequisiteKind, usize)>, Error> {
    let location = || format!("in state [{}] in SLS [{}]", low.name, low.sls);
    let mut all = IndexSet::new();
    for kind in ORDERING {
        let (key, shown) = (key_of(kind), key_of(as_salt_sees(kind, low)));
        for target in low.arguments.get(key).and_then(Value::as_list).unwrap_or_default() {
            let (module, name) = match entry(target).unwrap_or(("id", target)) {
                (_, Value::Nil) => continue,
                (module, Value::Str(name)) => (module, name),
                (module, _) => {
                    return Err(invalid!(
                        "Requisite [{shown}: {module}] {} must have a string as the value",
                        location()
                    ));
                }
            };
            let found = targets.matching(module, name);
            if found.is_empty() && !(module == "sls" && glob::has_wildcard(name)) {
                return Err(invalid!(
                    "Referenced state does not exist for requisite [{shown}: ({module}: {name})] {}",
                    location()
                ));
            }
            all.extend(found.into_iter().map(|index| (kind, index)));
        }
    }
    Ok(all)
}

pub(super) fn key_of(kind: RequisiteKind) -> &'static str {
    RequisiteKind::ALL[kind as usize].1
}

/// Salt turns `watch` into `require` for a state whose module has no `mod_watch`. The plan does not,
/// since only the minion knows what its `modules.d` can do.
pub(super) fn as_salt_sees(kind: RequisiteKind, waiter: &LowState) -> RequisiteKind {
    const WATCHERS: [&str; 9] =
        ["at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"];
    match kind {
        _ if WATCHERS.contains(&&*waiter.state) => kind,
        Watch => Require,
        WatchAny => RequireAny,
        _ => kind,
    }
}
