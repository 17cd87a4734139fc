//! Salt's high data: SLS files rendered, with their includes, and checked for form.
//!
//! The errors are worded as Salt's are, since people search for them.

use std::collections::HashSet;

use indexmap::IndexMap;
use skosh_data::{
    output::python_str,
    value::{Map, Value},
};

use crate::{
    Errors, MAX_CHUNKS, MAX_INCLUDE_DEPTH,
    jinja::Jinja,
    low,
    render::{self, entry},
    top::Matches,
    tree::{self, Tree},
};

/// The `order` of the first state that has none of its own.
const FIRST_ORDER: i64 = 10_000;

/// What stands under one ID.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Body {
    pub(crate) sls: String,
    pub(crate) env: String,
    pub(crate) included_from: Vec<String>,
    /// For each state module, its list: the function as text, and each argument as a map.
    pub(crate) states: IndexMap<String, Vec<Value>>,
}

impl Body {
    fn to_value(&self) -> Value {
        let mut map = Map::new();
        for (state, items) in &self.states {
            map.insert(state.as_str(), items.clone());
        }
        map.insert("__sls__", self.sls.as_str());
        map.insert("__env__", self.env.as_str());
        if !self.included_from.is_empty() {
            map.insert("__sls_included_from__", Value::from_iter(self.included_from.clone()));
        }
        map.into()
    }
}

#[derive(Debug, Default)]
pub(crate) struct High {
    pub(crate) ids: IndexMap<String, Body>,
    pub(crate) extend: Vec<(String, Body)>,
    pub(crate) exclude: Vec<Value>,
}

impl High {
    /// What `state.show_sls` returns.
    pub(crate) fn to_value(&self) -> Value {
        let pair = |id: &String, body: &Body| (id.as_str().into(), body.to_value());
        let mut map = Map(self.ids.iter().map(|(id, body)| pair(id, body)).collect());
        if !self.extend.is_empty() {
            let each = self.extend.iter().map(|(id, body)| Map(vec![pair(id, body)]));
            map.insert("__extend__", each.collect::<Value>());
        }
        if !self.exclude.is_empty() {
            map.insert("__exclude__", self.exclude.clone());
        }
        map.into()
    }

    fn absorb(&mut self, other: Self, errors: &mut Errors) {
        self.extend.extend(other.extend);
        self.exclude.extend(other.exclude);
        for (id, new) in other.ids {
            if let Some(old) = self.ids.get(&id) {
                errors.push(format!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    The \
                     conflicting ID is '{id}' and is found in SLS '{}:{}' and SLS '{}:{}'",
                    old.env, old.sls, new.env, new.sls
                ));
            }
            self.ids.insert(id, new);
        }
    }
}

pub(crate) fn build(tree: &mut Tree, jinja: &mut Jinja, matches: &Matches) -> Result<High, Errors> {
    let environments = tree.environments().map_err(|error| vec![error])?;
    let mut builder = Builder {
        tree,
        jinja,
        environments,
        done: HashSet::new(),
        order: FIRST_ORDER,
        ids: 0,
        errors: Errors::new(),
    };
    let mut high = High::default();
    for (env, patterns) in matches {
        for pattern in patterns {
            if !builder.environments.contains(env) {
                builder
                    .errors
                    .push(format!("No matching salt environment for environment '{env}' found"));
                continue;
            }
            let missing = format!("No matching sls found for '{pattern}' in env '{env}'");
            for found in builder.files(env, pattern, &missing, 0) {
                high.absorb(found, &mut builder.errors);
            }
        }
    }
    if builder.errors.is_empty() { Ok(high) } else { Err(builder.errors) }
}

struct Builder<'a> {
    tree: &'a mut Tree,
    jinja: &'a mut Jinja,
    environments: Vec<String>,
    done: HashSet<(String, String)>,
    order: i64,
    ids: usize,
    errors: Errors,
}

impl Builder<'_> {
    /// Each file that the pattern names and that has not been rendered yet.
    fn files(&mut self, env: &str, pattern: &str, missing: &str, depth: usize) -> Vec<High> {
        let mut found = Vec::new();
        let names = self.tree.expand(env, pattern).map_err(|error| self.errors.push(error));
        for sls in names.unwrap_or_default() {
            if self.ids > MAX_CHUNKS || !self.done.insert((env.to_owned(), sls.clone())) {
                continue;
            }
            let file = self.tree.sls(env, &sls).and_then(|file| file.ok_or(missing.to_owned()));
            match file.and_then(|file| self.file(env, &sls, &file, depth)) {
                Ok(high) => found.push(high),
                Err(error) => self.errors.push(error),
            }
        }
        found
    }

    fn file(
        &mut self,
        env: &str,
        sls: &str,
        file: &(String, String),
        depth: usize,
    ) -> Result<High, String> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(format!(
                "Includes nest deeper than {MAX_INCLUDE_DEPTH} levels at SLS '{env}:{sls}'"
            ));
        }
        let mut data = match render::data(self.jinja, env, sls, file, Map::new()) {
            Ok(Value::Map(map)) => map,
            Ok(other) if render::is_empty(&other) => Map::new(),
            Ok(_) => return Err(format!("SLS {sls} does not render to a dictionary")),
            Err(error) => return Err(format!("Rendering SLS '{env}:{sls}' failed: {error}")),
        };
        let mut list = |key, title| match data.remove(key) {
            None => Ok(Vec::new()),
            Some(Value::List(items)) => Ok(items),
            Some(_) => Err(format!("{title} Declaration in SLS {sls} is not formed as a list")),
        };
        let (includes, exclude) = (list("include", "Include")?, list("exclude", "Exclude")?);
        let extend = match data.remove("extend") {
            None => Vec::new(),
            Some(Value::Map(ids)) => self.bodies(ids, env, sls, false),
            Some(_) => return Err(format!("Extension value in SLS '{sls}' is not a dictionary")),
        };
        let ids = self.bodies(data, env, sls, true).into_iter().collect();
        let mut high = High { ids, extend, exclude };
        self.ids += high.ids.len();
        if self.ids > MAX_CHUNKS {
            return Err(low::too_many());
        }
        for include in &includes {
            self.include(&mut high, include, (env, sls, &file.0), depth);
        }
        // After the includes, so that their states run first.
        for items in high.ids.values_mut().flat_map(|body| body.states.values_mut()) {
            if !items.iter().filter_map(entry).any(|(key, _)| key == "order") {
                items.push(skosh_data::map! { "order" => self.order });
                self.order += 1;
            }
        }
        Ok(high)
    }

    fn include(
        &mut self,
        high: &mut High,
        include: &Value,
        (env, sls, path): (&str, &str, &str),
        depth: usize,
    ) {
        let (its_env, name) = entry(include).unwrap_or((env, include));
        let name = python_str(name);
        if !self.environments.iter().any(|known| known == its_env) {
            return self.errors.push(format!(
                "Nonexistent saltenv '{its_env}' found in include of '{name}' within SLS '{env}:{sls}'"
            ));
        }
        let Some(name) = tree::resolve_include(&name, path) else {
            return self.errors.push(format!(
                "Attempted relative include of '{name}' within SLS '{env}:{sls}' goes beyond top level package "
            ));
        };
        let missing = format!(
            "Specified SLS {name} in saltenv {its_env} is not available on the salt master or through a configured fileserver"
        );
        for mut found in self.files(its_env, &name, &missing, depth + 1) {
            found.ids.values_mut().for_each(|body| body.included_from.push(sls.to_owned()));
            high.absorb(found, &mut self.errors);
        }
    }

    /// `whole` is false under `extend`, where the function may be left out.
    fn bodies(&mut self, ids: Map, env: &str, sls: &str, whole: bool) -> Vec<(String, Body)> {
        let mut bodies = Vec::new();
        for (id, value) in ids.0 {
            let Value::Str(id) = id else {
                let id = python_str(&id);
                self.errors.push(format!(
                    "ID '{id}' in SLS '{sls}' is not formed as a string. It may need to be quoted."
                ));
                continue;
            };
            match declarations(&id, sls, value, whole) {
                Ok(states) => {
                    let (sls, env) = (sls.to_owned(), env.to_owned());
                    bodies.push((id, Body { sls, env, included_from: Vec::new(), states }));
                }
                Err(error) => self.errors.push(error),
            }
        }
        bodies
    }
}

/// Brings `file.managed: [...]` to the form `file: [..., managed]`.
fn declarations(
    id: &str,
    sls: &str,
    body: Value,
    whole: bool,
) -> Result<IndexMap<String, Vec<Value>>, String> {
    let mut pairs = match body {
        Value::Map(map) => map.0,
        Value::Str(short) if short.contains('.') => vec![(short.into(), Value::List(Vec::new()))],
        _ => return Err(format!("ID {id} in SLS {sls} is not a dictionary")),
    };
    // Salt moves those that it respells to the end, which shows in their order.
    pairs.sort_by_key(|(key, _)| python_str(key).contains('.'));
    let mut states = IndexMap::new();
    for (key, items) in pairs {
        let key = python_str(&key);
        let mut items = match items {
            _ if key.starts_with("__") => continue,
            Value::List(items) => items,
            Value::Nil => {
                return Err(format!(
                    "ID '{id}' in SLS '{sls}' contains a short declaration ({key}) with a trailing \
                     colon. When not passing any arguments to a state, the colon must be omitted."
                ));
            }
            _ => return Err(format!("State '{id}' in SLS '{sls}' is not formed as a list")),
        };
        let mut parts = key.split('.');
        let state = parts.next().unwrap_or_default().to_owned();
        items.extend(parts.next().map(Value::from));
        verify(&items, &format!("state '{id}' in SLS '{sls}'"), whole)?;
        if states.insert(state, items).is_some() {
            return Err(format!(
                "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
            ));
        }
    }
    Ok(states)
}

pub(crate) fn verify(items: &[Value], place: &str, whole: bool) -> Result<(), String> {
    let functions: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
    if let Some(function) = functions.iter().find(|function| function.trim().contains(' ')) {
        return Err(format!(
            "The function \"{function}\" in {place} has whitespace, a function with whitespace is \
             not supported, perhaps this is an argument that is missing a \":\""
        ));
    }
    if functions.len() > 1 {
        let functions = functions.join(", ");
        return Err(format!(
            "Too many functions declared in {place}. Please choose one of the following: {functions}"
        ));
    }
    if functions.is_empty() && whole {
        return Err(format!("No function declared in {place}"));
    }
    for (key, value) in items.iter().filter_map(entry) {
        if key == "names" && value.as_list().is_none() {
            return Err(format!("The 'names' argument in {place} needs to be formed as a list"));
        }
        if !low::is_requisite(key) {
            continue;
        }
        let targets = match value.as_list() {
            Some(targets) => targets,
            None if low::is_reversed(key) => continue,
            None => {
                return Err(format!("The {key} statement in {place} needs to be formed as a list"));
            }
        };
        for target in targets.iter().filter(|target| target.as_str().is_none()) {
            let Some((state, _)) =
                entry(target).filter(|_| target.as_map().map(Map::len) == Some(1))
            else {
                let target = python_str(target);
                return Err(format!(
                    "Requisite declaration {target} in {place} is not formed as a single key dictionary"
                ));
            };
            if let Some((module, _)) = state.split_once('.') {
                return Err(format!(
                    "Invalid requisite type '{state}' in {place}. Requisite types must not contain \
                     dots, did you mean '{module}'?"
                ));
            }
        }
    }
    Ok(())
}
