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
    MAX_INCLUDE_DEPTH, MAX_STATES,
    error::{Error, Limit, invalid},
    jinja::Jinja,
    render::{self, entry},
    requisites,
    top::Matches,
    tree::{self, Tree},
};

/// The `order` of the first state that has none of its own.
const FIRST_ORDER: i64 = 10_000;

/// Everything that is declared under one ID.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Declaration {
    pub(crate) sls: String,
    pub(crate) env: String,
    pub(crate) included_from: Vec<String>,
    /// For each state module, its list: the function as text, and each argument as a map.
    pub(crate) states: IndexMap<String, Vec<Value>>,
}

impl Declaration {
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
    pub(crate) ids: IndexMap<String, Declaration>,
    pub(crate) extend: Vec<(String, Declaration)>,
    pub(crate) exclude: Vec<Value>,
}

impl High {
    /// What `state.show_sls` returns.
    pub(crate) fn to_value(&self) -> Value {
        let pair =
            |id: &String, declaration: &Declaration| (id.as_str().into(), declaration.to_value());
        let mut map = Map(self.ids.iter().map(|(id, declaration)| pair(id, declaration)).collect());
        if !self.extend.is_empty() {
            let each = self.extend.iter().map(|(id, declaration)| Map(vec![pair(id, declaration)]));
            map.insert("__extend__", each.collect::<Value>());
        }
        if !self.exclude.is_empty() {
            map.insert("__exclude__", self.exclude.clone());
        }
        map.into()
    }

    fn absorb(&mut self, other: Self, errors: &mut Vec<Error>) {
        self.extend.extend(other.extend);
        self.exclude.extend(other.exclude);
        for (id, new) in other.ids {
            if let Some(old) = self.ids.get(&id) {
                errors.push(invalid!(
                    "Detected conflicting IDs, SLS IDs need to be globally unique.\n    The \
                     conflicting ID is '{id}' and is found in SLS '{}:{}' and SLS '{}:{}'",
                    old.env,
                    old.sls,
                    new.env,
                    new.sls
                ));
            }
            self.ids.insert(id, new);
        }
    }
}

pub(crate) fn build(
    tree: &mut Tree,
    jinja: &mut Jinja,
    matches: &Matches,
) -> Result<High, Vec<Error>> {
    let mut builder = Builder::new(tree, jinja)?;
    let mut high = High::default();
    for (env, patterns) in matches {
        for pattern in patterns {
            if !builder.environments.contains(env) {
                builder
                    .errors
                    .push(invalid!("No matching salt environment for environment '{env}' found"));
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

/// The high data of a file that is rendered already, and has no name.
pub(crate) fn of_data(
    tree: &mut Tree,
    jinja: &mut Jinja,
    env: &str,
    data: Map,
    is_ordered: bool,
) -> Result<High, Vec<Error>> {
    let mut builder = Builder::new(tree, jinja)?;
    builder.is_ordered &= is_ordered;
    let high = builder.declarations(data, (env, "", ""), 0).map_err(|error| vec![error])?;
    if builder.errors.is_empty() { Ok(high) } else { Err(builder.errors) }
}

struct Builder<'a> {
    tree: &'a mut Tree,
    jinja: &'a mut Jinja,
    environments: Vec<String>,
    done: HashSet<(String, String)>,
    /// Whether a state with no `order` gets the next.
    is_ordered: bool,
    order: i64,
    ids: usize,
    errors: Vec<Error>,
}

impl<'a> Builder<'a> {
    fn new(tree: &'a mut Tree, jinja: &'a mut Jinja) -> Result<Self, Vec<Error>> {
        Ok(Self {
            environments: tree.environments().map_err(|error| vec![error])?,
            is_ordered: jinja.globals.site.rules.state_auto_order,
            tree,
            jinja,
            done: HashSet::new(),
            order: FIRST_ORDER,
            ids: 0,
            errors: Vec::new(),
        })
    }

    /// Renders each file that matches the pattern and has not been rendered yet.
    fn files(&mut self, env: &str, pattern: &str, missing: &str, depth: usize) -> Vec<High> {
        let mut found = Vec::new();
        let names = self.tree.expand(env, pattern).map_err(|error| self.errors.push(error));
        for sls in names.unwrap_or_default() {
            if self.ids > MAX_STATES || !self.done.insert((env.to_owned(), sls.clone())) {
                continue;
            }
            let file =
                self.tree.sls(env, &sls).and_then(|file| file.ok_or_else(|| invalid!("{missing}")));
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
    ) -> Result<High, Error> {
        if depth > MAX_INCLUDE_DEPTH {
            return Err(Limit::IncludeDepth(format!("{env}:{sls}")).into());
        }
        let data = match render::data(self.jinja, env, sls, file, Map::new()) {
            Ok(Value::Map(map)) => map,
            Ok(other) if render::is_empty(&other) => Map::new(),
            Ok(_) => return Err(invalid!("SLS {sls} does not render to a dictionary")),
            Err(error) => return Err(error.context(format!("Rendering SLS '{env}:{sls}' failed"))),
        };
        self.declarations(data, (env, sls, &file.0), depth)
    }

    fn declarations(
        &mut self,
        mut data: Map,
        (env, sls, path): (&str, &str, &str),
        depth: usize,
    ) -> Result<High, Error> {
        let mut list = |key, title| match data.remove(key) {
            None => Ok(Vec::new()),
            Some(Value::List(items)) => Ok(items),
            Some(_) => Err(invalid!("{title} Declaration in SLS {sls} is not formed as a list")),
        };
        let (includes, exclude) = (list("include", "Include")?, list("exclude", "Exclude")?);
        let extend = match data.remove("extend") {
            None => Vec::new(),
            Some(Value::Map(ids)) => self.id_declarations(ids, env, sls, false),
            Some(_) => return Err(invalid!("Extension value in SLS '{sls}' is not a dictionary")),
        };
        let ids = self.id_declarations(data, env, sls, true).into_iter().collect();
        let mut high = High { ids, extend, exclude };
        self.ids += high.ids.len();
        if self.ids > MAX_STATES {
            return Err(Limit::States.into());
        }
        for include in &includes {
            self.include(&mut high, include, (env, sls, path), depth);
        }
        // Orders are assigned after the includes, so that included states run first.
        for items in high.ids.values_mut().flat_map(|declaration| declaration.states.values_mut()) {
            let has_order = items.iter().filter_map(entry).any(|(key, _)| key == "order");
            if !has_order && self.is_ordered {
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
            return self.errors.push(invalid!(
                "Nonexistent saltenv '{its_env}' found in include of '{name}' within SLS '{env}:{sls}'"
            ));
        }
        let Some(name) = tree::resolve_include(&name, path) else {
            return self.errors.push(invalid!(
                "Attempted relative include of '{name}' within SLS '{env}:{sls}' goes beyond top level package "
            ));
        };
        let missing = format!(
            "Specified SLS {name} in saltenv {its_env} is not available on the salt master or through a configured fileserver"
        );
        for mut found in self.files(its_env, &name, &missing, depth + 1) {
            found
                .ids
                .values_mut()
                .for_each(|declaration| declaration.included_from.push(sls.to_owned()));
            high.absorb(found, &mut self.errors);
        }
    }

    /// `needs_function` is false under `extend`, where the function may be left out.
    fn id_declarations(
        &mut self,
        ids: Map,
        env: &str,
        sls: &str,
        needs_function: bool,
    ) -> Vec<(String, Declaration)> {
        let mut declarations = Vec::new();
        for (id, value) in ids.0 {
            let Value::Str(id) = id else {
                let id = python_str(&id);
                self.errors.push(invalid!(
                    "ID '{id}' in SLS '{sls}' is not formed as a string. It may need to be quoted."
                ));
                continue;
            };
            // Salt keeps its own data under such IDs, and runs none of them.
            if id.starts_with("__") {
                continue;
            }
            match state_declarations(&id, sls, value, needs_function) {
                Ok(states) => {
                    let (sls, env) = (sls.to_owned(), env.to_owned());
                    declarations
                        .push((id, Declaration { sls, env, included_from: Vec::new(), states }));
                }
                Err(error) => self.errors.push(error),
            }
        }
        declarations
    }
}

/// Brings `file.managed: [...]` to the form `file: [..., managed]`.
fn state_declarations(
    id: &str,
    sls: &str,
    declaration: Value,
    needs_function: bool,
) -> Result<IndexMap<String, Vec<Value>>, Error> {
    let mut pairs = match declaration {
        Value::Map(map) => map.0,
        Value::Str(short) if short.contains('.') => vec![(short.into(), Value::List(Vec::new()))],
        _ => return Err(invalid!("ID {id} in SLS {sls} is not a dictionary")),
    };
    // Salt moves the keys that it rewrites to the end, which affects the order in which they run.
    pairs.sort_by_key(|(key, _)| python_str(key).contains('.'));
    let mut states = IndexMap::new();
    for (key, items) in pairs {
        let key = python_str(&key);
        let mut items = match items {
            _ if key.starts_with("__") => continue,
            Value::List(items) => items,
            Value::Nil => {
                return Err(invalid!(
                    "ID '{id}' in SLS '{sls}' contains a short declaration ({key}) with a trailing \
                     colon. When not passing any arguments to a state, the colon must be omitted."
                ));
            }
            _ => return Err(invalid!("State '{id}' in SLS '{sls}' is not formed as a list")),
        };
        let mut parts = key.split('.');
        let state = parts.next().unwrap_or_default().to_owned();
        items.extend(parts.next().map(Value::from));
        verify(&items, &format!("state '{id}' in SLS '{sls}'"), needs_function)?;
        if states.insert(state, items).is_some() {
            return Err(invalid!(
                "ID '{id}' in SLS '{sls}' contains multiple state declarations of the same type"
            ));
        }
    }
    Ok(states)
}

pub(crate) fn verify(items: &[Value], location: &str, needs_function: bool) -> Result<(), Error> {
    let functions: Vec<&str> = items.iter().filter_map(Value::as_str).collect();
    if let Some(function) = functions.iter().find(|function| function.trim().contains(' ')) {
        return Err(invalid!(
            "The function \"{function}\" in {location} has whitespace, a function with whitespace is \
             not supported, perhaps this is an argument that is missing a \":\""
        ));
    }
    if functions.len() > 1 {
        let functions = functions.join(", ");
        return Err(invalid!(
            "Too many functions declared in {location}. Please choose one of the following: {functions}"
        ));
    }
    if functions.is_empty() && needs_function {
        return Err(invalid!("No function declared in {location}"));
    }
    for (key, value) in items.iter().filter_map(entry) {
        if key == "names" && value.as_list().is_none() {
            return Err(invalid!(
                "The 'names' argument in {location} needs to be formed as a list"
            ));
        }
        if !requisites::is_requisite(key) {
            continue;
        }
        let targets = match value.as_list() {
            Some(targets) => targets,
            None if requisites::is_reversed(key) => continue,
            None => {
                return Err(invalid!(
                    "The {key} statement in {location} needs to be formed as a list"
                ));
            }
        };
        for target in targets.iter().filter(|target| target.as_str().is_none()) {
            let Some((state, _)) =
                entry(target).filter(|_| target.as_map().map(Map::len) == Some(1))
            else {
                let target = python_str(target);
                return Err(invalid!(
                    "Requisite declaration {target} in {location} is not formed as a single key dictionary"
                ));
            };
            if let Some((module, _)) = state.split_once('.') {
                return Err(invalid!(
                    "Invalid requisite type '{state}' in {location}. Requisite types must not contain \
                     dots, did you mean '{module}'?"
                ));
            }
        }
    }
    Ok(())
}
