//! Top files: which SLS files a minion gets.

use indexmap::{IndexMap, IndexSet};
use skosh_data::{
    glob,
    output::python_str,
    value::{Map, Value},
};

use crate::{
    Options,
    error::{Error, invalid},
    jinja::Jinja,
    render::{self, entry},
    rules::{Rules, TopStrategy},
    tree::{self, Tree},
};

/// Maps each environment to its section.
pub(crate) type Top = IndexMap<String, Section>;

/// Maps each target to the list under it.
pub(crate) type Section = IndexMap<String, Vec<Value>>;

/// For each environment, the names or patterns of SLS files.
pub(crate) type Matches = IndexMap<String, Vec<String>>;

/// Whether the includes of a top file may be patterns. In Salt they may for states only.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Includes {
    Names,
    Patterns,
}

/// The top file of one environment, followed by those that it includes.
pub(crate) fn load(
    tree: &mut Tree,
    jinja: &mut Jinja,
    (env, path): (&str, &str),
    includes: Includes,
) -> Result<Vec<Top>, Error> {
    let Some(text) = tree::read_decoded(&*tree.files, env, path)? else { return Ok(Vec::new()) };
    let mut render = |file: &(String, String)| match render::data(jinja, env, "", file, Map::new())
    {
        Ok(Value::Map(map)) => Ok(map),
        Ok(other) if render::is_empty(&other) => Ok(Map::new()),
        Ok(_) => Err(invalid!("The top file '{env}:{}' does not render to a dictionary", file.0)),
        Err(error) => Err(error.context(format!("Rendering the top file of '{env}' failed"))),
    };
    let mut first = render(&(path.into(), text))?;
    let mut names = IndexSet::new();
    for name in first.remove("include").unwrap_or_default().as_list().unwrap_or_default() {
        let name = python_str(name);
        if includes == Includes::Patterns || !glob::has_wildcard(&name) {
            names.extend(tree.expand(env, &name)?);
        }
    }
    let mut files = vec![sections(first)?];
    for name in names {
        if let Some(file) = tree.sls(env, &name)? {
            files.push(sections(render(&file)?)?);
        }
    }
    Ok(files)
}

fn sections(file: Map) -> Result<Top, Error> {
    let mut top = Top::new();
    for (env, targets) in file.0.into_iter().filter(|(env, _)| env.as_str() != Some("include")) {
        let env = python_str(&env);
        let Value::Map(targets) = targets else {
            return Err(invalid!("Unable to render top file. No targets found for '{env}'."));
        };
        for (target, items) in targets.0 {
            let items = match items {
                Value::List(items) => items,
                Value::Nil => Vec::new(),
                one => vec![one],
            };
            items.iter().filter_map(Value::as_str).try_for_each(check_spacing)?;
            top.entry(env.clone()).or_default().insert(python_str(&target), items);
        }
    }
    Ok(top)
}

/// With a special space after its colon, `match: grain` is to YAML the name of an SLS. The target
/// would then be taken for a glob, and match nothing.
fn check_spacing(item: &str) -> Result<(), Error> {
    let is_special = |c: char| !c.is_ascii() && c.is_whitespace() || c == '\u{200b}';
    match item.split_once(':') {
        Some((_, rest)) if rest.starts_with(is_special) => Err(Error::SpecialSpace(item.into())),
        _ => Ok(()),
    }
}

/// The setting of this name among a target's items, such as `match`.
pub(crate) fn setting<'a>(items: &'a [Value], name: &str) -> Option<&'a Value> {
    items.iter().rev().find_map(|item| item.get(name))
}

pub(crate) fn is_target(jinja: &Jinja, target: &str, items: &[Value]) -> Result<bool, Error> {
    let kind = setting(items, "match").and_then(Value::as_str).unwrap_or("compound");
    let matched = jinja.globals.matches(kind, target);
    matched
        .map_err(|error| error.context(format!("The target '{target}' in the top file is wrong")))
}

/// Finds the minion's SLS files.
pub(crate) fn states(
    tree: &mut Tree,
    jinja: &mut Jinja,
    options: &Options,
) -> Result<Matches, Error> {
    let rules = jinja.globals.site.rules.clone();
    let mut environments = environments(tree, &rules)?;
    let only = options.saltenv.as_ref();
    let owners = only.or(rules.state_top_saltenv.as_ref()).map(|env| vec![env.clone()]);
    let path = match &options.state_top {
        Some(named) => tree::normalise(named.strip_prefix("salt://").unwrap_or(named))
            .ok_or_else(|| invalid!("The top file '{named}' is not within the file server"))?,
        None => rules.state_top.clone(),
    };
    let mut files = IndexMap::new();
    for owner in owners.unwrap_or_else(|| environments.clone()) {
        let loaded = load(tree, jinja, (&owner, &path), Includes::Patterns)?;
        files.insert(owner, loaded);
    }
    let top = match &rules.top_strategy {
        TopStrategy::Merge => merge(files),
        TopStrategy::MergeAll => merge_all(files),
        TopStrategy::Same { default_top } => same(&files, default_top),
    };
    environments.push("base".into());
    let mut matches = Matches::new();
    for (env, targets) in top.iter().filter(|(env, _)| only.is_none_or(|only| only == *env)) {
        for (target, items) in targets {
            collect(jinja, &environments, env, target, items, &mut matches)?;
        }
    }
    add_external(&mut matches, options);
    Ok(matches)
}

/// The environments whose top files are read. `env_order` leaves out those that it does not name.
fn environments(tree: &Tree, rules: &Rules) -> Result<Vec<String>, Error> {
    let served = tree.environments()?;
    Ok(match rules.env_order.is_empty() {
        true => served,
        false => rules.env_order.iter().filter(|env| served.contains(env)).cloned().collect(),
    })
}

/// The top file of `base` may have a section for any environment. Any other top file counts only
/// for its own environment, and only if that has no section yet.
fn merge(mut files: IndexMap<String, Vec<Top>>) -> Top {
    let mut top = Top::new();
    for (env, targets) in files.shift_remove("base").into_iter().flatten().flatten() {
        top.entry(env).or_default().extend(targets);
    }
    for (owner, files) in files {
        for (env, targets) in files.into_iter().flatten().filter(|(env, _)| *env == owner) {
            top.entry(env).or_insert(targets);
        }
    }
    top
}

/// Each environment has the sections for it in its own top file, or with none, in `default_top`'s.
fn same(files: &IndexMap<String, Vec<Top>>, default_top: &str) -> Top {
    let mut top = Top::new();
    for (env, own) in files {
        let used = if own.iter().all(Top::is_empty) { files.get(default_top) } else { Some(own) };
        for targets in used.into_iter().flatten().filter_map(|file| file.get(env)) {
            top.entry(env.clone()).or_default().extend(targets.clone());
        }
    }
    top
}

/// Every section counts, and a target that is in several has the SLS files of them all.
fn merge_all(files: IndexMap<String, Vec<Top>>) -> Top {
    let mut top = Top::new();
    for (env, targets) in files.into_values().flatten().flatten() {
        let section = top.entry(env).or_default();
        for (target, later) in targets {
            let items = match section.get(&target) {
                Some(earlier) => joined(earlier, &later),
                None => later,
            };
            section.insert(target, items);
        }
    }
    top
}

/// Of the items that are maps, Salt keeps only the last, which it takes for the `match`.
fn joined(earlier: &[Value], later: &[Value]) -> Vec<Value> {
    let is_name = |item: &&Value| item.as_str().is_some();
    let matcher = earlier.iter().chain(later).rfind(|item| item.as_map().is_some());
    let added = later.iter().filter(is_name).filter(|name| !earlier.contains(name));
    matcher.into_iter().chain(earlier.iter().filter(is_name)).chain(added).cloned().collect()
}

/// Adds what a Salt master's `master_tops` gave.
fn add_external(matches: &mut Matches, options: &Options) {
    for (env, names) in options.master_tops.iter() {
        let mut other: Vec<_> = names.as_list().into_iter().flatten().map(python_str).collect();
        let first = matches.entry(python_str(env)).or_default();
        if options.master_tops_first {
            std::mem::swap(first, &mut other);
        }
        other.retain(|name| !first.contains(name));
        first.extend(other);
    }
}

fn collect(
    jinja: &Jinja,
    environments: &[String],
    env: &str,
    target: &str,
    items: &[Value],
    matches: &mut Matches,
) -> Result<(), Error> {
    if !is_target(jinja, target, items)? {
        return Ok(());
    }
    matches.entry(env.to_owned()).or_default();
    for item in items {
        let (env, name) = match entry(item) {
            Some(("subfilter", Value::Map(filters))) => {
                for (target, items) in filters.iter() {
                    let items = items.as_list().unwrap_or(std::slice::from_ref(items));
                    collect(jinja, environments, env, &python_str(target), items, matches)?;
                }
                continue;
            }
            Some((other, name)) if environments.iter().any(|env| env == other) => (other, name),
            _ => (env, item),
        };
        matches.entry(env.to_owned()).or_default().extend(name.as_str().map(str::to_owned));
    }
    Ok(())
}
