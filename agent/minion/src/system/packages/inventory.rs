//! What is installed.

use std::collections::BTreeMap;

use skosh_data::{
    glob, map,
    value::{Map, Value},
};

use super::{Options, Wanted};

/// Names with versions. Several versions of one package have commas between them.
#[derive(Default)]
pub(crate) struct Versions(BTreeMap<String, String>);

/// The packages of the machine. Only apt fills in more than `installed` and `held`.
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
    /// The endings that a name may have and is not listed with, such as `:amd64` on such a machine.
    pub(super) native_endings: Vec<String>,
}

impl Inventory {
    /// The name under which a package is listed.
    pub(crate) fn listed_name<'a>(&self, name: &'a str) -> &'a str {
        self.native_endings.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name)
    }

    /// The changes of a removal. Those of a purge with apt come in two parts.
    pub(crate) fn removals_since(&self, before: &Self, is_purge: bool) -> Map {
        let (installed, mut parts) = (self.installed.changes_since(&before.installed), Map::new());
        if !is_purge {
            return installed;
        }
        parts.insert("removed", self.leftovers.changes_since(&before.leftovers));
        parts.insert("installed", installed);
        parts
    }

    /// As in Salt, a package that was installed again counts as changed.
    pub(crate) fn add_reinstalled(&self, wanted: &[Wanted], options: &Options, changes: &mut Map) {
        for Wanted { name, .. } in wanted.iter().filter(|_| options.reinstalls) {
            let version = self.installed.get(name);
            if !version.is_empty() && changes.get(name).is_none() {
                changes.insert(name.as_str(), change(version, version));
            }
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
