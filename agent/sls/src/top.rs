//! Top files: which SLS files a minion gets.

use indexmap::IndexMap;
use skosh_data::{
    output::python_str,
    value::{Map, Value},
};

use crate::{
    error::{Error, invalid},
    jinja::Jinja,
    render::{self, entry},
    tree::{self, Tree},
};

/// Maps each environment to its targets, and each target to the list under it.
pub(crate) type Top = IndexMap<String, IndexMap<String, Vec<Value>>>;

/// For each environment, the names or patterns of SLS files.
pub(crate) type Matches = IndexMap<String, Vec<String>>;

/// The top file of one environment, with those that it includes.
pub(crate) fn load(tree: &mut Tree, jinja: &mut Jinja, env: &str) -> Result<Top, Error> {
    let mut top = Top::new();
    let Some(text) = tree::read_decoded(&*tree.files, env, "top.sls")? else { return Ok(top) };
    let mut render = |file: &(String, String)| match render::data(jinja, env, "", file, Map::new())
    {
        Ok(Value::Map(map)) => Ok(map),
        Ok(other) if render::is_empty(&other) => Ok(Map::new()),
        Ok(_) => Err(invalid!("The top file '{env}:{}' does not render to a dictionary", file.0)),
        Err(error) => Err(error.context(format!("Rendering the top file of '{env}' failed"))),
    };
    let mut first = render(&("top.sls".to_owned(), text))?;
    let includes = first.remove("include").unwrap_or_default();
    add(&mut top, first)?;
    for pattern in includes.as_list().unwrap_or_default() {
        for name in tree.expand(env, &python_str(pattern))? {
            if let Some(file) = tree.sls(env, &name)? {
                add(&mut top, render(&file)?)?;
            }
        }
    }
    Ok(top)
}

fn add(top: &mut Top, file: Map) -> Result<(), Error> {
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
            top.entry(env.clone()).or_default().insert(python_str(&target), items);
        }
    }
    Ok(())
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

/// Finds the minion's SLS files by Salt's `merge` strategy. The top file of `base` may have a
/// section for any environment. Any other top file counts only for its own environment, and only if
/// `base` has no section for that.
pub(crate) fn states(
    tree: &mut Tree,
    jinja: &mut Jinja,
    only: Option<&str>,
) -> Result<Matches, Error> {
    let (environments, mut top) = (tree.environments()?, Top::new());
    let is_wanted = |env: &&String| only.is_none_or(|only| only == *env);
    for own in environments.iter().filter(is_wanted) {
        for (env, targets) in load(tree, jinja, own)? {
            if (own == "base" || *own == env) && is_wanted(&&env) {
                top.entry(env).or_insert(targets);
            }
        }
    }
    let mut matches = Matches::new();
    for (env, targets) in &top {
        for (target, items) in targets {
            collect(jinja, &environments, env, target, items, &mut matches)?;
        }
    }
    Ok(matches)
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
