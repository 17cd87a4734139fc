//! Renders one minion's pillar.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::{IndexMap, IndexSet};
use skosh_data::{
    merge,
    output::{is_truthy, python_str},
    value::{Map, Value},
};

use crate::{
    Keyring, MAX_DEPTH, MAX_INCLUDE_DEPTH, Options, Rules, Site,
    error::{Error, Limit, invalid},
    gpg,
    jinja::Jinja,
    render::{self, entry},
    top::{self, Includes, Top},
    tree::{self, Tree},
};

/// Renders the pillar of `site`, with the override in `options`.
///
/// The errors can quote pillar, so a minion may be shown only [`Error::redacted`].
pub fn render_pillar(site: &Site, options: &Options) -> Result<Value, Vec<Error>> {
    let (rules, (mut renderer, options)) = (&site.rules.pillar, Renderer::new(site, options));
    // A minion must not have the master decrypt a message that it has come by elsewhere.
    decrypt(&mut options.pillar.clone(), &rules.decrypt, None).map_err(|error| vec![error])?;

    // As in Salt, the override is merged both first and last, so its list items come first.
    let (mut pillar, mut errors) = (options.pillar.clone(), Vec::new());
    let matches = renderer.matches(&options).map_err(|error| vec![Error::PillarTop(error.into())]);
    for (env, sls) in matches? {
        match renderer.file(&env, &sls, Map::new(), 0) {
            Ok(data) => renderer.merge(&mut pillar, data),
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    renderer.merge(&mut pillar, options.pillar);
    decrypt(&mut pillar, &rules.decrypt, site.keyring.as_deref()).map_err(|error| vec![error])?;
    Ok(pillar.into())
}

/// The top files of pillar, rendered for one minion and joined, with every target in them.
pub fn pillar_top(site: &Site, options: &Options) -> Result<Value, Error> {
    let (mut renderer, options) = Renderer::new(site, options);
    let mut shown = Map::new();
    for (env, mut targets) in renderer.top(&options)? {
        targets.sort_by_key(|_, items| order(items));
        let entries = targets.into_iter().map(|(target, items)| {
            let matchers = items.iter().filter(|item| item.get("match").is_some()).cloned();
            let names: IndexSet<_> = items.iter().filter_map(Value::as_str).collect();
            (target.into(), matchers.chain(names.into_iter().map(Value::from)).collect())
        });
        shown.insert(env, Map(entries.collect()));
    }
    Ok(shown.into())
}

/// Applies `decrypt_pillar`. A path that leads nowhere is passed over.
fn decrypt(
    pillar: &mut Map,
    paths: &[Vec<String>],
    keyring: Option<&dyn Keyring>,
) -> Result<(), Error> {
    fn find<'a>(map: &'a mut Map, path: &[String]) -> Option<&'a mut Value> {
        let (first, rest) = path.split_first()?;
        match &mut map.0.iter_mut().find(|(key, _)| key.as_str() == Some(first))?.1 {
            value if rest.is_empty() => Some(value),
            Value::Map(inner) => find(inner, rest),
            _ => None,
        }
    }
    for path in paths {
        if let Some(value) = find(pillar, path) {
            gpg::decrypt(value, keyring).map_err(|cause| Error::PillarDecrypt {
                key: path.join(":"),
                cause: cause.into(),
            })?;
        }
    }
    Ok(())
}

/// An environment, and the name of an SLS in it.
type SlsName = (String, String);

struct Renderer {
    tree: Tree,
    jinja: Jinja,
    rules: Arc<Rules>,
    /// What any target with `ignore_missing` lists, whether or not it matches this minion.
    optional: HashSet<SlsName>,
    /// The files rendered so far. This also stops a cycle of includes.
    done: HashMap<SlsName, Map>,
}

impl Renderer {
    /// The options come back with their `pillarenv` settled.
    fn new(site: &Site, options: &Options) -> (Self, Options) {
        let rules = &site.rules.pillar;
        let default =
            if rules.pillarenv_from_saltenv { &options.saltenv } else { &rules.pillarenv };
        let pillarenv = options.pillarenv.clone().or(default.clone());
        let options = Options { pillarenv, ..options.clone() };
        let opts = options.opts(&site.minion);
        let renderer = Self {
            tree: Tree::new(site.files.clone()),
            jinja: Jinja::new(
                site.clone(),
                Map::new().into(),
                opts,
                None,
                options.jinja.clone(),
                render::for_template,
            ),
            rules: site.rules.clone(),
            optional: HashSet::new(),
            done: HashMap::new(),
        };
        (renderer, options)
    }

    fn merge(&self, under: &mut Map, over: Map) {
        merge::entries(&mut under.0, over.0, self.rules.pillar.strategy);
    }

    /// Joins the top files. Of two equal targets in one environment, the later counts.
    fn top(&mut self, options: &Options) -> Result<Top, Error> {
        let one_top = self.rules.pillar.has_one_top;
        let only = options.pillarenv.as_deref();
        let only = only.or(one_top.then(|| options.saltenv.as_deref().unwrap_or("base")));
        let mut top = Top::new();
        for own in self.tree.environments()? {
            if only.is_some_and(|only| only != own) {
                continue;
            }
            let file = (&own[..], &self.rules.state_top[..]);
            let files = top::load(&mut self.tree, &mut self.jinja, file, Includes::Names)?;
            for (env, targets) in files.into_iter().flatten() {
                let ignores = |item: &Value| item.get("ignore_missing").is_some_and(is_truthy);
                let lenient = targets.values().filter(|items| items.iter().any(ignores));
                let names = lenient.flatten().filter_map(Value::as_str);
                self.optional.extend(names.map(|name| (env.clone(), name.to_owned())));
                top.entry(env).or_default().extend(targets);
            }
        }
        top.retain(|env, _| options.pillarenv.as_ref().is_none_or(|only| only == env));
        Ok(top)
    }

    /// The minion's files, in the order of merging. One that two patterns match is merged twice.
    fn matches(&mut self, options: &Options) -> Result<Vec<SlsName>, Error> {
        let mut patterns = IndexMap::<String, IndexSet<String>>::new();
        for (env, mut targets) in self.top(options)? {
            targets.sort_by_key(|_, items| order(items));
            for (target, items) in &targets {
                if top::is_target(&self.jinja, target, items)? {
                    let names = items.iter().filter_map(Value::as_str).map(String::from);
                    patterns.entry(env.clone()).or_default().extend(names);
                }
            }
        }
        let env_order = &self.rules.env_order;
        patterns.sort_by_key(|env, _| {
            env_order.iter().position(|it| it == env).unwrap_or(env_order.len())
        });
        let (environments, mut files) = (self.tree.environments()?, Vec::new());
        for (env, patterns) in patterns {
            match environments.contains(&env) {
                true => {}
                false if env == "base" || patterns.is_empty() => continue,
                false => return Err(Error::MissingPillarEnvironment(env)),
            }
            for pattern in patterns {
                let names = self.tree.expand(&env, &pattern)?;
                files.extend(names.into_iter().map(|sls| (env.clone(), sls)));
            }
        }
        Ok(files)
    }

    fn file(&mut self, env: &str, sls: &str, defaults: Map, depth: usize) -> Result<Map, Error> {
        let name = (env.to_owned(), sls.to_owned());
        let unrendered =
            |cause: Error| Error::PillarRender { sls: sls.into(), cause: cause.into() };
        let Some(file) = self.tree.sls(env, sls).map_err(unrendered)? else {
            let missing = Error::MissingPillar { sls: sls.into(), env: env.into() };
            return if self.optional.contains(&name) { Ok(Map::new()) } else { Err(missing) };
        };
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Limit::IncludeDepth(sls.into()).into());
        }
        let mut own = match render::data(&mut self.jinja, env, sls, &file, defaults.clone()) {
            Ok(Value::Map(map)) => map,
            Ok(other) if render::is_empty(&other) => Map::new(),
            Ok(_) => return Err(invalid!("SLS '{sls}' does not render to a dictionary")),
            Err(cause) => return Err(unrendered(cause)),
        };
        let includes = own.remove("include").unwrap_or(Value::List(Vec::new()));
        let Some(includes) = includes.as_list() else {
            return Err(invalid!("Include Declaration in SLS '{sls}' is not formed as a list"));
        };
        // As in Salt, a file that is included again gives its own keys, not those of its includes.
        self.done.insert(name, own.clone());
        let mut parts = self.included(includes, (env, sls, &file.0), defaults, depth)?;
        parts.insert(if self.rules.pillar.includes_override_sls { 0 } else { parts.len() }, own);
        let merged = parts.into_iter().reduce(|mut merged, part| {
            self.merge(&mut merged, part);
            merged
        });
        Ok(merged.unwrap_or_default())
    }

    /// The data of each include in turn. As in Salt, one with no settings of its own has the
    /// `defaults` of the include before it, or else of the file that names it.
    fn included(
        &mut self,
        includes: &[Value],
        (env, sls, path): (&str, &str, &str),
        mut defaults: Map,
        depth: usize,
    ) -> Result<Vec<Map>, Error> {
        let mut parts = Vec::new();
        for include in includes {
            let (mut name, mut key) = (python_str(include), None);
            if let Some((own_name, settings)) = entry(include) {
                let given = settings.get("defaults").and_then(Value::as_map);
                (name, defaults) = (own_name.to_owned(), given.cloned().unwrap_or_default());
                key = settings.get("key").and_then(Value::as_str).filter(|key| !key.is_empty());
            }
            let is_relative = name.starts_with('.');
            let full_name = tree::resolve_include(&name, path).unwrap_or(name);
            let names = self.tree.expand(env, &full_name)?;
            // Salt goes through the files of an absolute name twice, so that the own keys of each
            // win over what any of them includes.
            let again = if is_relative { &[] } else { &names[..] };
            for name in names.iter().chain(again) {
                let data = match self.done.get(&(env.to_owned(), name.clone())) {
                    Some(data) => data.clone(),
                    None => self.file(env, name, defaults.clone(), depth + 1)?,
                };
                parts.push(nest(data, key).map_err(|error| error.context(format!("SLS '{sls}'")))?);
            }
        }
        Ok(parts)
    }
}

/// A target's `order`, which may be a number in quotes.
fn order(items: &[Value]) -> i64 {
    let order = top::setting(items, "order");
    order.and_then(|it| it.as_int().or_else(|| it.as_str()?.trim().parse().ok())).unwrap_or(0)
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
