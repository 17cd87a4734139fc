//! What is installed.

use std::collections::BTreeMap;

use skosh_data::{
    glob, map,
    value::{Map, Value},
};

/// Names with versions. Several versions of one package have commas between them.
#[derive(Default)]
pub(crate) struct Versions(BTreeMap<String, String>);

/// The packages of the machine. Only apt fills in more than `installed`.
#[derive(Default)]
pub(crate) struct Inventory {
    pub installed: Versions,
    /// These were removed, and left their settings behind.
    pub leftovers: Versions,
    pub held: Vec<String>,
    /// These are among `installed`, but their unpacking or removal was cut short.
    pub half_installed: Vec<String>,
    /// These are among `installed`, and dpkg is set to purge them.
    pub marked_for_purge: Vec<String>,
    pub(super) architecture: Option<String>,
}

impl Inventory {
    /// The name under which a package is listed, which has no `:amd64` on such a machine.
    pub(crate) fn listed_name<'a>(&self, name: &'a str) -> &'a str {
        match (name.rsplit_once(':'), self.architecture.as_deref()) {
            (Some((bare, suffix)), Some(native)) if [native, "all", "any"].contains(&suffix) => {
                bare
            }
            _ => name,
        }
    }
}

impl Versions {
    pub(super) fn add(&mut self, name: &str, version: &str) {
        let versions = self.0.entry(name.into()).or_insert_with(|| version.into());
        if versions != version && !versions.split(',').any(|other| other == version) {
            versions.extend([",", version]);
        }
    }

    /// The version, which is empty for a package that is not listed.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    /// The package of this name with its version. As in Salt, a name with `*` in it is a glob.
    pub(crate) fn named(&self, wanted: &str) -> impl Iterator<Item = (&str, &str)> {
        let is_glob = wanted.contains('*');
        let all = self.0.iter().map(|(name, version)| (name.as_str(), version.as_str()));
        all.filter(move |(name, _)| *name == wanted || is_glob && glob::matches(wanted, name))
    }

    /// The differences from `before`, in the shape of Salt's `changes`.
    pub(crate) fn changes_since(&self, before: &Self) -> Map {
        let gone = before.0.keys().filter(|name| !self.0.contains_key(*name));
        let changed = self.0.keys().chain(gone).filter(|name| before.get(name) != self.get(name));
        let entry =
            |name: &String| (name.as_str().into(), change(before.get(name), self.get(name)));
        Map(changed.map(entry).collect())
    }
}

pub(crate) fn change(old: impl Into<Value>, new: impl Into<Value>) -> Value {
    map! { "old" => old.into(), "new" => new.into() }
}
