//! Renders one minion's pillar.

use std::collections::HashMap;

use indexmap::IndexMap;
use skosh_data::{
    merge,
    output::python_str,
    value::{Map, Value},
};

use crate::{
    MAX_DEPTH, MAX_INCLUDE_DEPTH, Options, Site,
    error::{Error, Limit, invalid},
    jinja::Jinja,
    render::{self, entry},
    top::{self, Top},
    tree::{self, Tree},
};

/// Renders the pillar of `site`, less the override in `options`, which [`crate::Compiler`] adds.
///
/// The errors can quote pillar, so a minion may be shown only [`Error::redacted`].
pub fn render_pillar(site: &Site, options: &Options) -> Result<Value, Vec<Error>> {
    let opts = options.opts(&site.minion);
    let mut renderer = Renderer {
        tree: Tree::new(site.files.clone()),
        jinja: Jinja::new(
            site.clone(),
            options.pillar.clone().into(),
            opts,
            None,
            options.jinja.clone(),
        ),
        done: HashMap::new(),
    };
    let (mut pillar, mut errors) = (Map::new(), Vec::new());
    let matches = renderer.matches(options.pillarenv.as_deref()).map_err(|error| vec![error])?;
    for ((env, sls), optional) in matches {
        match renderer.file(&env, &sls, Map::new(), optional, 0) {
            Ok(data) => merge::maps(&mut pillar, data),
            Err(error) => errors.push(error),
        }
    }
    if errors.is_empty() { Ok(pillar.into()) } else { Err(errors) }
}

struct Renderer {
    tree: Tree,
    jinja: Jinja,
    /// The files rendered so far, by environment and name. This also stops a cycle of includes.
    done: HashMap<(String, String), Map>,
}

impl Renderer {
    /// Each environment and SLS in the order of merging, and whether it may be missing.
    fn matches(&mut self, only: Option<&str>) -> Result<IndexMap<(String, String), bool>, Error> {
        let is_wanted = |env: &str| only.is_none_or(|only| only == env);
        let (environments, mut top) = (self.tree.environments()?, Top::new());
        for own in environments.iter().filter(|env| is_wanted(env)) {
            for (env, targets) in top::load(&mut self.tree, &mut self.jinja, own)? {
                top.entry(env).or_default().extend(targets);
            }
        }
        let mut matches = IndexMap::new();
        top.retain(|env, _| is_wanted(env) && environments.contains(env));
        for (env, mut targets) in top {
            let order = |items: &[Value]| top::setting(items, "order").and_then(Value::as_int);
            targets.sort_by_key(|_, items| order(items).unwrap_or(0));
            for (target, items) in &targets {
                if !top::is_target(&self.jinja, target, items)? {
                    continue;
                }
                let optional = top::setting(items, "ignore_missing") == Some(&Value::Bool(true));
                for pattern in items.iter().filter_map(Value::as_str) {
                    for sls in self.tree.expand(&env, pattern)? {
                        *matches.entry((env.clone(), sls)).or_default() |= optional;
                    }
                }
            }
        }
        Ok(matches)
    }

    fn file(
        &mut self,
        env: &str,
        sls: &str,
        defaults: Map,
        optional: bool,
        depth: usize,
    ) -> Result<Map, Error> {
        let Some(file) = self.tree.sls(env, sls)? else {
            let missing = Error::MissingPillar { sls: sls.into(), env: env.into() };
            return if optional { Ok(Map::new()) } else { Err(missing) };
        };
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Limit::IncludeDepth(sls.into()).into());
        }
        let mut own = match render::data(&mut self.jinja, env, sls, &file, defaults) {
            Ok(Value::Map(map)) => map,
            Ok(other) if render::is_empty(&other) => Map::new(),
            Ok(_) => return Err(invalid!("SLS '{sls}' does not render to a dictionary")),
            Err(cause) => return Err(Error::PillarRender { sls: sls.into(), cause: cause.into() }),
        };
        let includes = own.remove("include").unwrap_or(Value::List(Vec::new()));
        let Some(includes) = includes.as_list() else {
            return Err(invalid!("Include Declaration in SLS '{sls}' is not formed as a list"));
        };
        // As in Salt, a file that is included again gives its own keys, not those of its includes.
        self.done.insert((env.to_owned(), sls.to_owned()), own.clone());
        let mut merged = Map::new();
        for include in includes {
            let (name, settings) = entry(include)
                .map_or((python_str(include), &Value::Nil), |(name, settings)| {
                    (name.to_owned(), settings)
                });
            let name = tree::resolve_include(&name, &file.0).unwrap_or(name);
            let defaults =
                settings.get("defaults").and_then(Value::as_map).cloned().unwrap_or_default();
            let key = settings.get("key").and_then(Value::as_str);
            for name in self.tree.expand(env, &name)? {
                let data = match self.done.get(&(env.to_owned(), name.clone())) {
                    Some(data) => data.clone(),
                    None => self.file(env, &name, defaults.clone(), false, depth + 1)?,
                };
                merge::maps(
                    &mut merged,
                    nest(data, key).map_err(|error| error.context(format!("SLS '{sls}'")))?,
                );
            }
        }
        merge::maps(&mut merged, own);
        Ok(merged)
    }
}

/// Puts included data under a key such as `a:b`.
fn nest(data: Map, key: Option<&str>) -> Result<Map, Error> {
    fn depth(value: &Value) -> usize {
        let in_list = value.as_list().into_iter().flatten();
        let in_map = value.as_map().into_iter().flat_map(Map::iter).map(|(_, value)| value);
        in_list.chain(in_map).map(|child| depth(child) + 1).max().unwrap_or(0)
    }
    let Some(key) = key.filter(|_| !data.is_empty()) else { return Ok(data) };
    if data.iter().any(|(_, value)| depth(value) + key.split(':').count() >= MAX_DEPTH) {
        return Err(Limit::PillarDepth.into());
    }
    Ok(key.rsplit(':').fold(data, |inner, part| Map(vec![(part.into(), inner.into())])))
}
