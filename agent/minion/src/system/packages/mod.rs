//! The machine's package manager. Everything here blocks.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use skosh_data::{
    map,
    value::{Map, Value},
};

#[cfg(unix)]
pub(crate) use self::unix::Manager;
#[cfg(windows)]
pub(crate) use self::windows::Manager;
use crate::{
    job::{JobContext, arguments::text, plain_word},
    system::{
        Error, Result, files,
        files::{Attributes, Content, Scratch},
    },
};

/// Names with versions. Several versions of one package have commas between them.
#[derive(Default)]
pub(crate) struct Installed(Vec<(String, String)>);

impl Installed {
    fn add(&mut self, name: &str, version: &str) {
        match self.0.binary_search_by(|(other, _)| other.as_str().cmp(name)) {
            Ok(place) if self.0[place].1 == version => {}
            Ok(place) => self.0[place].1.extend([",", version]),
            Err(place) => self.0.insert(place, (name.into(), version.into())),
        }
    }

    /// The version, which is empty for a package that is not installed.
    pub(crate) fn version(&self, name: &str) -> &str {
        let place = self.0.binary_search_by(|(other, _)| other.as_str().cmp(name));
        place.map_or("", |place| &self.0[place].1)
    }

    pub(crate) fn iter(&self) -> std::slice::Iter<'_, (String, String)> {
        self.0.iter()
    }

    /// The differences from `before`, in the shape of Salt's `changes`.
    pub(crate) fn changes_since(&self, before: &Self) -> Map {
        let gone = before.iter().filter(|(name, _)| self.version(name).is_empty());
        let mut changes = Map::new();
        for (name, _) in self.iter().chain(gone) {
            if before.version(name) != self.version(name) {
                changes
                    .0
                    .push((name.as_str().into(), change(before.version(name), self.version(name))));
            }
        }
        changes
    }
}

pub(crate) fn change(old: &str, new: &str) -> Value {
    map! { "old" => old, "new" => new }
}

/// A package that is asked for.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub name: String,
    /// The version may hold the wildcard `*`.
    pub version: Option<String>,
    /// The path or URL of its file.
    pub source: Option<String>,
}

impl Wanted {
    /// Reads the packages from Salt's arguments, which `get` gives by name.
    pub(crate) fn all<'a>(names: &[&str], get: &dyn Fn(&str) -> &'a Value) -> Result<Vec<Self>> {
        let given = |value: &Value| (*value != Value::Nil).then(|| text(value));
        let mut all = Vec::new();
        let (list, has_files) = match (get("pkgs"), get("sources")) {
            (Value::Nil, Value::Nil) => {
                let version = given(get("version"));
                all.extend(names.iter().map(|&name| Self {
                    name: name.into(),
                    version: version.clone(),
                    source: None,
                }));
                (&[][..], false)
            }
            (Value::List(list), Value::Nil) => (&list[..], false),
            (Value::Nil, Value::List(list)) => (&list[..], true),
            _ => {
                return Err(
                    "Only one of \"pkgs\" and \"sources\" is permitted, and it must be a list."
                        .into(),
                );
            }
        };
        for item in list {
            let (name, detail) = match item.as_map().map(|map| &map.0[..]) {
                Some([(name, detail)]) => (text(name), given(detail)),
                None if !has_files => (text(item), None),
                _ => {
                    return Err(format!("'{}' is not of the form 'name: value'", text(item)).into());
                }
            };
            let (version, source) = if has_files { (None, detail) } else { (detail, None) };
            all.push(Self { name, version, source });
        }
        for Self { name, version, .. } in &all {
            // To apt a dash at the end means "remove".
            if plain_word("package name", name)?.ends_with('-') {
                return Err(format!("'{name}' is not a valid package name").into());
            }
            if version.as_ref().is_some_and(|version| version.starts_with(['<', '>', '=', '!'])) {
                return Err(Error::Unsupported(format!(
                    "A range of versions, as for {name}, is not supported by Skosh"
                )));
            }
        }
        Ok(all)
    }

    pub(crate) fn is_met(&self, installed: &Installed) -> bool {
        let matches = |have: &str| {
            let Some(wanted) = &self.version else { return true };
            // An epoch counts only if it is asked for.
            let bare = have
                .split_once(':')
                .filter(|_| !wanted.contains(':'))
                .map_or(have, |(_, bare)| bare);
            skosh_data::glob::matches(wanted, bare)
        };
        installed.version(&self.name).split_terminator(',').any(matches)
    }

    /// `name` or `name=version`.
    pub(crate) fn label(&self) -> String {
        self.version.iter().fold(self.name.clone(), |name, version| name + "=" + version)
    }
}

/// How to install.
#[derive(Default)]
pub(crate) struct Options {
    /// Brings a package that is there already to its newest version.
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no repositories"))]
    pub upgrades: bool,
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no repositories"))]
    pub skips_recommended: bool,
    /// The flags for an installer on Windows.
    #[cfg_attr(unix, expect(dead_code, reason = "only Windows has installers"))]
    pub flags: Option<String>,
}

/// Installs packages, after fetching those that have a source through `find`.
pub(crate) fn install(
    job: &JobContext,
    manager: Manager,
    wanted: &[Wanted],
    options: &Options,
    find: &dyn Fn(&str) -> Result<Option<Content>>,
) -> Result<()> {
    let (mut paths, mut folders) = (Vec::new(), Vec::new());
    for source in wanted.iter().filter_map(|package| package.source.as_ref()) {
        match find(source)?.ok_or_else(|| Error::SourceNotFound(files::redacted(source)))? {
            Content::Local(path) => paths.push(files::shown(&path)),
            content => {
                let scratch = Scratch::new(None)?;
                let path = scratch.file_like(source);
                content.save(job, &path, None, &Attributes::default())?;
                paths.push(files::shown(&path));
                folders.push(scratch);
            }
        }
    }
    if paths.is_empty() {
        manager.install(job, wanted, options)
    } else {
        manager.install_files(job, &paths, options)
    }
}
