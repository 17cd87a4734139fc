//! Finds the states that a requisite names.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use skosh_data::glob;

use crate::low::Unordered;

/// The states' indices, by kind of target (a state module, `id` or `sls`) and then by name.
pub(super) struct Targets(BTreeMap<String, IndexMap<String, BTreeSet<usize>>>);

impl Targets {
    pub(super) fn of(states: &[Unordered]) -> Self {
        let mut all = BTreeMap::<String, IndexMap<String, BTreeSet<usize>>>::new();
        for (index, Unordered { low, included_from, .. }) in states.iter().enumerate() {
            let by_name = [&*low.state, "id"]
                .into_iter()
                .flat_map(|kind| [(kind, &low.id), (kind, &low.name)]);
            let by_file = included_from.iter().chain([&low.sls]).map(|sls| ("sls", sls));
            for (kind, name) in by_name.chain(by_file) {
                let names = all.entry(kind.to_owned()).or_default();
                names.entry(name.clone()).or_default().insert(index);
            }
        }
        Self(all)
    }

    pub(super) fn named(&self, kind: &str, name: &str) -> IndexSet<usize> {
        let found = self.0.get(kind).and_then(|names| names.get(name));
        found.into_iter().flatten().copied().collect()
    }

    /// A name with wildcards is a glob. One such as `echo [x]`, which as a glob matches nothing,
    /// still finds the state of that very name.
    pub(super) fn matching(&self, kind: &str, pattern: &str) -> IndexSet<usize> {
        let names = self.0.get(kind).filter(|_| glob::has_wildcard(pattern)).into_iter().flatten();
        let fitting = names.filter(|(name, _)| glob::matches(pattern, name));
        let found: IndexSet<usize> = fitting.flat_map(|(_, states)| states).copied().collect();
        if found.is_empty() { self.named(kind, pattern) } else { found }
    }
}
