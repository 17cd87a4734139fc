//! Resolves `listen` and `listen_in`.

use indexmap::{IndexMap, IndexSet};
use skosh_api::plan::{LISTEN_ERROR, LowState, Requisite, RequisiteKind};
use skosh_data::{output::python_str, value::Value};

use super::targets::Targets;
use crate::{
    MAX_REQUISITES,
    error::{Error, Limit},
    low::Unordered,
    render::entry,
};

/// Gives each listener its requisites, and returns a failing state for each target that does not
/// exist. `in_order` is the states as they run, which is the order in which their listeners react.
pub(super) fn resolve(
    states: &mut [Unordered],
    in_order: impl Iterator<Item = usize>,
    targets: &Targets,
    reads_version_2: bool,
) -> Result<Vec<LowState>, Error> {
    let finder = Finder { states, targets, in_order: in_order.collect() };
    let (mut pairs, mut failed) = (IndexSet::new(), IndexMap::new());
    for &own in &finder.in_order {
        let low = &states[own].low;
        for key in ["listen", "listen_in"] {
            for target in low.arguments.get(key).and_then(Value::as_list).unwrap_or_default() {
                let (selves, others) = (finder.with_id_of(own), finder.find(target));
                if let Some((module, name)) = entry(target).filter(|_| others.is_empty()) {
                    let mut failure = failed_listener(module, &python_str(name));
                    // Salt misses the target of a `listen_in` only once it has a change to report.
                    if key == "listen_in" && reads_version_2 {
                        failure.requisites = selves.iter().map(|it| listen(*it, 0)).collect();
                    }
                    let known = failed.entry(failure.tag()).or_insert_with(|| failure.clone());
                    match failure.requisites.is_empty() || known.requisites.is_empty() {
                        true => known.requisites.clear(),
                        false => known.requisites.append(&mut failure.requisites),
                    }
                }
                let (listeners, sources) =
                    if key == "listen" { (selves, others) } else { (others, selves) };
                for source in sources {
                    pairs.extend(listeners.iter().map(|listener| (*listener, source)));
                    if pairs.len() > MAX_REQUISITES {
                        return Err(Limit::Requisites.into());
                    }
                }
            }
        }
    }
    for (turn, (listener, source)) in (0..).zip(pairs) {
        states[listener]
            .low
            .requisites
            .push(listen(source, if reads_version_2 { turn } else { 0 }));
    }
    Ok(failed.into_values().collect())
}

fn listen(index: usize, turn: u32) -> Requisite {
    Requisite { kind: RequisiteKind::Listen, index, turn }
}

struct Finder<'a> {
    states: &'a [Unordered],
    targets: &'a Targets,
    in_order: IndexSet<usize>,
}

impl Finder<'_> {
    fn sorted(&self, found: IndexSet<usize>) -> Vec<usize> {
        let mut found = Vec::from_iter(found);
        found.sort_by_key(|state| self.in_order.get_index_of(state));
        found
    }

    /// Salt goes by module and ID here, so one entry of `names` stands for them all.
    fn with_id_of(&self, state: usize) -> Vec<usize> {
        let low = &self.states[state].low;
        self.sorted(self.targets.named(&low.state, &low.id))
    }

    /// A bare name is the first state that has it. Globs and `sls:` go beyond what Salt takes.
    fn find(&self, target: &Value) -> Vec<usize> {
        let (module, name) = entry(target).unwrap_or(("id", target));
        let name = python_str(name);
        match self.sorted(self.targets.named(module, &name)) {
            named if named.is_empty() => self.sorted(self.targets.matching(module, &name)),
            named if entry(target).is_none() => self.with_id_of(named[0]),
            named => named,
        }
    }
}

fn failed_listener(module: &str, name: &str) -> LowState {
    LowState {
        state: LISTEN_ERROR.to_owned(),
        function: LISTEN_ERROR.to_owned(),
        id: format!("listen_{name}"),
        name: format!("listen_{module}"),
        error: Some(format!("Referenced state {module}: {name} does not exist")),
        ..LowState::default()
    }
}
