//! Renders a winrepo-ng tree, whose files define the packages that Windows can install.

use skosh_api::winrepo::{Reply, Subject};
use skosh_data::{
    output::python_str,
    value::{Map, Value},
    version::compare_on_windows,
};

use crate::{
    error::{Error, invalid},
    jinja::Jinja,
    render,
    tree::{self, Tree},
};

const DEFAULT_SOURCE: &str = "salt://win/repo-ng/";

/// The definitions in the files that have been rendered so far.
struct Repository<'a> {
    tree: &'a Tree,
    jinja: &'a mut Jinja,
    env: String,
    folder: String,
    /// `packages` has every definition whole.
    found: Reply,
}

pub(crate) fn answer(
    tree: &mut Tree,
    jinja: &mut Jinja,
    env: &str,
    subject: &Subject,
) -> Result<Reply, Error> {
    let setting = jinja.globals.site.minion.config.get("winrepo_source_dir");
    let url = setting.map_or_else(|| DEFAULT_SOURCE.into(), python_str);
    let (env, folder) = tree::parse_salt_url(&url, env)
        .ok_or_else(|| invalid!("winrepo_source_dir must start with salt://, and is '{url}'"))??;
    let folder = if folder.is_empty() { folder } else { folder + "/" };
    let listing = tree.list(&env)?;
    let paths = listing.iter().filter_map(|path| path.strip_prefix(&folder));
    let paths = paths.filter(|path| path.ends_with(".sls") && !is_hidden(path));

    let names = match subject {
        Subject::Named(names) => names.clone(),
        Subject::Installed(_) => Vec::new(),
        Subject::Definition { name, .. } => vec![name.as_str().into()],
    };
    // A file is nearly always named for its package, which spares rendering hundreds of others.
    let (likely, others): (Vec<_>, Vec<_>) = paths.partition(|path| {
        let stem = path.trim_end_matches(".sls").trim_end_matches("/init");
        names.contains(&tree::base_name(stem).into())
    });
    let mut repository =
        Repository { tree, jinja, env, folder: folder.clone(), found: Reply::default() };
    likely.into_iter().try_for_each(|path| repository.add(path))?;
    for path in others {
        let is_found = |name| repository.found.packages.iter().any(|(other, _)| other == name);
        if matches!(subject, Subject::Installed(_)) || !names.iter().all(is_found) {
            repository.add(path)?;
        }
    }
    let mut reply = repository.found;
    let packages = reply.packages.0.into_iter();
    let chosen = packages.filter_map(|(name, versions)| {
        let part = part_for(subject, &name, versions.as_map()?)?;
        Some((name, part.into()))
    });
    reply.packages = Map(chosen.collect());
    Ok(reply)
}

/// Whether a file is in a folder such as `.git`.
fn is_hidden(path: &str) -> bool {
    tree::directory_of(path).split('/').any(|folder| folder.starts_with('.'))
}

/// What the minion needs of a package, if anything.
fn part_for(subject: &Subject, name: &Value, versions: &Map) -> Option<Map> {
    let listed_as = |(version, definition): &(Value, Value)| {
        (version.clone(), definition.get("full_name").map(python_str).into())
    };
    let mut listed: Vec<(Value, Value)> = versions.iter().map(listed_as).collect();
    let is_wanted = match subject {
        Subject::Named(names) => names.contains(name),
        Subject::Installed(names) => listed.iter().any(|(_, name)| names.contains(name)),
        Subject::Definition { name: wanted, version } => {
            let definition = versions.get(version).filter(|_| name.as_str() == Some(wanted))?;
            return Some(Map(vec![(version.as_str().into(), definition.clone())]));
        }
    };
    listed
        .sort_by(|(left, _), (right, _)| compare_on_windows(&python_str(left), &python_str(right)));
    is_wanted.then_some(Map(listed))
}

impl Repository<'_> {
    /// A file that does not render is noted, and one that cannot be fetched fails the request.
    fn add(&mut self, path: &str) -> Result<(), Error> {
        let whole = format!("{}{path}", self.folder);
        let Some(bytes) = self.tree.files.read(&self.env, &whole).map_err(Error::Callback)? else {
            return Ok(());
        };
        self.found.total += 1;
        let data = tree::decode(&whole, &bytes)
            .and_then(|text| render::data(self.jinja, &self.env, "", &(whole, text), Map::new()));
        let errors = match data {
            Err(error) => vec![format!("Failed to compile, {error}")],
            Ok(data) if render::is_empty(&data) => Vec::new(),
            Ok(Value::Map(packages)) => self.define(packages),
            Ok(_) => vec!["Compiled contents, not a dictionary/hash".into()],
        };
        if !errors.is_empty() {
            self.found.errors.insert(path, Value::from_iter(errors));
        }
        Ok(())
    }

    /// As in Salt, one mistake leaves out all of a file's packages.
    fn define(&mut self, packages: Map) -> Vec<String> {
        let mut errors = Vec::new();
        for (name, versions) in packages.iter() {
            let name = python_str(name);
            if self.found.packages.get(&name).is_some() {
                errors.push(format!("package '{name}' already defined"));
            } else if versions.as_map().is_none() && *versions != Value::Nil {
                errors.push(format!("package '{name}' has no versions"));
            }
            for (version, definition) in versions.as_map().into_iter().flat_map(Map::iter) {
                let problem = match (version, definition.get("full_name")) {
                    (Value::Str(_), Some(_)) => continue,
                    (Value::Str(_), None) => "has no full_name",
                    _ => "is not a string",
                };
                errors.push(format!(
                    "package '{name}', version number {} {problem}",
                    python_str(version)
                ));
            }
        }
        if errors.is_empty() {
            let named = packages.0.into_iter().map(|(name, it)| (python_str(&name).into(), it));
            self.found.packages.0.extend(named);
        }
        errors
    }
}
