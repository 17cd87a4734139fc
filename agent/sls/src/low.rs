//! Turns high data into one low state for each call. It applies `extend`, the `_in` requisites,
//! `use`, `exclude` and `names`, in that order, as Salt does.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use skosh_api::plan::LowState;
use skosh_data::{
    glob, map,
    output::python_str,
    value::{Map, Value},
};

use crate::{
    MAX_STATES,
    error::{Error, Limit, invalid},
    high::{Declaration, High},
    render::entry,
    requisites::{is_direct, is_inherited, is_reversed},
};

/// A low state whose `order` and requisites are still among its arguments.
pub(crate) struct Unordered {
    pub(crate) low: LowState,
    pub(crate) included_from: Vec<String>,
    /// Its position in `names`, counted from 1. It is 0 without `names`.
    pub(crate) name_order: usize,
}

/// As in Salt, the states that the grain `state_runs_disabled` names are left out.
pub(crate) fn lower(mut high: High, grains: &Value) -> Result<Vec<Unordered>, Vec<Error>> {
    let mut errors = Vec::new();
    let excluded = |kind: &str| -> HashSet<String> {
        let typed = high.exclude.iter().map(|item| entry(item).unwrap_or(("sls", item)));
        typed.filter(|(its, _)| *its == kind).map(|(_, name)| python_str(name)).collect()
    };
    let (files, ids) = (excluded("sls"), excluded("id"));
    let mut index = Index::of(&high);
    for (id, declaration) in std::mem::take(&mut high.extend) {
        if !files.contains(&declaration.sls) {
            errors.extend(extend(&mut high, &mut index, &id, declaration, false).err());
        }
    }
    for (id, declaration) in reversed_requisites(&high, &index, &files) {
        errors.extend(extend(&mut high, &mut index, &id, declaration, true).err());
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    high.ids.retain(|id, declaration| {
        let is_in_excluded_file = files.iter().any(|sls| glob::matches(sls, &declaration.sls));
        !ids.contains(id) && !is_in_excluded_file
    });
    let mut states = Vec::new();
    for (id, declaration) in &high.ids {
        for (state, items) in &declaration.states {
            expand(id, declaration, state, items, &mut states).map_err(|error| vec![error])?;
        }
    }
    for pattern in grains.get("state_runs_disabled").and_then(Value::as_list).unwrap_or_default() {
        states.retain(|state| !glob::matches(&python_str(pattern), &state.low.full_name()));
    }
    Ok(states)
}

/// The positions of the IDs that a requisite may mean, so that none has to go through them all.
#[derive(Default)]
struct Index {
    /// By each text that an argument has, or had before an extension replaced it.
    by_value: HashMap<String, BTreeSet<usize>>,
    by_sls: HashMap<String, BTreeSet<usize>>,
}

impl Index {
    fn of(high: &High) -> Self {
        let mut index = Self::default();
        for (position, declaration) in high.ids.values().enumerate() {
            index.by_sls.entry(declaration.sls.clone()).or_default().insert(position);
            index.add_values(position, declaration);
        }
        index
    }

    fn add_values(&mut self, position: usize, declaration: &Declaration) {
        let arguments = declaration.states.values().flatten().filter_map(Value::as_map);
        for text in arguments.flat_map(Map::iter).filter_map(|(_, value)| value.as_str()) {
            self.by_value.entry(text.to_owned()).or_default().insert(position);
        }
    }
}

/// The declarations at the positions that one entry of an [`Index`] has.
fn at<'a>(
    high: &'a High,
    positions: Option<&BTreeSet<usize>>,
) -> Vec<(&'a String, &'a Declaration)> {
    positions.into_iter().flatten().filter_map(|&it| high.ids.get_index(it)).collect()
}

/// Finds the ID `name`, or else the IDs where an argument of `state` has `name` as its value.
fn find<'a>(
    high: &'a High,
    index: &Index,
    name: &str,
    state: &str,
    strict: bool,
) -> Vec<&'a String> {
    let own = high.ids.get_key_value(name);
    if let Some((id, _)) =
        own.filter(|(_, declaration)| !strict || declaration.states.contains_key(state))
    {
        return vec![id];
    }
    let has_name = |declaration: &Declaration| {
        let mut arguments = declaration.states.get(state).into_iter().flatten().filter_map(entry);
        arguments.any(|(_, value)| value.as_str() == Some(name))
    };
    let likely = at(high, index.by_value.get(name)).into_iter();
    likely.filter(|(_, declaration)| has_name(declaration)).map(|(id, _)| id).collect()
}

fn extend(
    high: &mut High,
    index: &mut Index,
    name: &str,
    extra: Declaration,
    strict: bool,
) -> Result<(), Error> {
    let Some(first) = extra.states.keys().next() else { return Ok(()) };
    let id =
        if let [id] = find(high, index, name, first, strict)[..] { Some(id.clone()) } else { None };
    let Some((position, _, declaration)) = id.and_then(|id| high.ids.get_full_mut(&id)) else {
        let Declaration { env, sls, .. } = extra;
        return Err(invalid!(
            "Cannot extend ID '{name}' in '{env}:{sls}'. It is not part of the high state.\n\
             This is likely due to a missing include statement or an incorrectly typed ID.\n\
             Ensure that a state with an ID of '{name}' is available\n\
             in environment '{env}' and to SLS '{sls}'"
        ));
    };
    index.add_values(position, &extra);
    for (state, additions) in extra.states {
        let items = declaration.states.entry(state).or_default();
        additions.into_iter().for_each(|addition| overlay(items, addition));
    }
    Ok(())
}

/// Applies one item of an extension. A requisite is appended to the existing one, and anything else
/// replaces it.
fn overlay(items: &mut Vec<Value>, new: Value) {
    let is_same = |old: &&mut Value| match (entry(old), entry(&new)) {
        (Some((old, _)), Some((new, _))) => old == new || (old, new) == ("names", "name"),
        _ => old.as_str().is_some() && new.as_str().is_some(),
    };
    let mut is_new = true;
    for old in items.iter_mut().filter(is_same) {
        is_new = false;
        if let (Value::Map(Map(pairs)), Some((key, Value::List(more)))) = (&mut *old, entry(&new))
            && let Some((_, Value::List(targets))) = pairs.first_mut()
            && is_direct(key)
        {
            targets.extend_from_slice(more);
        } else {
            *old = new.clone();
        }
    }
    if is_new {
        items.push(new);
    }
}

/// Each `_in` requisite and each `use`, as an extension of the state that it changes. The `_in`
/// requisites of `excluded` files go with their states.
fn reversed_requisites(
    high: &High,
    index: &Index,
    excluded: &HashSet<String>,
) -> Vec<(String, Declaration)> {
    let mut extensions = Vec::new();
    for (id, declaration) in &high.ids {
        let mut add = |id: &str, state: &str, items| {
            let (sls, env, states) = (
                declaration.sls.clone(),
                declaration.env.clone(),
                IndexMap::from([(state.to_owned(), items)]),
            );
            extensions
                .push((id.to_owned(), Declaration { sls, env, states, included_from: Vec::new() }));
        };
        for (state, items) in &declaration.states {
            let reversed =
                items.iter().filter_map(entry).filter(|(key, _)| is_reversed(key) || *key == "use");
            for (key, value) in reversed {
                let kind = key.strip_suffix("_in").filter(|kind| *kind != "use");
                let has_no_effect = match kind {
                    Some(_) => excluded.contains(&declaration.sls),
                    None => value.as_list().is_none(),
                };
                if has_no_effect {
                    continue;
                }
                for (its_state, name) in targets(high, index, value) {
                    if let Some(kind) = kind {
                        let back = map! { state.as_str() => id.as_str() };
                        add(&name, &its_state, vec![map! { kind => vec![back] }]);
                        continue;
                    }
                    for other in find(high, index, &name, &its_state, true) {
                        let its_items = &high.ids[other].states[&its_state];
                        match key {
                            "use" => add(id, state, inherited(its_items, items)),
                            _ => add(other, &its_state, inherited(items, its_items)),
                        }
                    }
                }
            }
        }
    }
    extensions
}

/// The state module and the ID or name of each target of an `_in` requisite.
fn targets(high: &High, index: &Index, value: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    let pairs = value.as_map().into_iter().flat_map(Map::iter);
    found.extend(pairs.map(|(state, name)| (python_str(state), python_str(name))));
    for target in value.as_list().unwrap_or_default() {
        match entry(target) {
            Some(("sls", sls)) => {
                for (id, declaration) in at(high, sls.as_str().and_then(|it| index.by_sls.get(it)))
                {
                    found
                        .extend(declaration.states.keys().map(|state| (state.clone(), id.clone())));
                }
            }
            Some((state, name)) if state != "id" => {
                found.push((state.to_owned(), python_str(name)))
            }
            bare => {
                let name = bare.map_or(target, |(_, name)| name);
                // Salt passes over a bare name that it does not find.
                found.extend(match first_named(high, index, name) {
                    Some((state, id)) => Some((state.clone(), id.clone())),
                    None => bare.map(|_| ("id".to_owned(), python_str(name))),
                });
            }
        }
    }
    found
}

/// The module and the ID of the first state with this ID, or else with this `name`.
fn first_named<'a>(
    high: &'a High,
    index: &Index,
    name: &Value,
) -> Option<(&'a String, &'a String)> {
    let own = name.as_str().and_then(|id| high.ids.get_key_value(id));
    own.and_then(|(id, declaration)| Some((declaration.states.keys().next()?, id))).or_else(|| {
        let likely = match name.as_str() {
            Some(text) => at(high, index.by_value.get(text)),
            None => high.ids.iter().collect(),
        };
        let is_named = |items: &[Value]| items.iter().any(|item| item.get("name") == Some(name));
        likely.into_iter().find_map(|(id, declaration)| {
            Some((declaration.states.iter().find(|(_, items)| is_named(items))?.0, id))
        })
    })
}

/// The arguments that `use` passes from one state to another. Salt sees only those that are a list
/// item of their own.
fn inherited(from: &[Value], to: &[Value]) -> Vec<Value> {
    fn sole_key(item: &Value) -> Option<&str> {
        entry(item).filter(|_| item.as_map().map(Map::len) == Some(1)).map(|(key, _)| key)
    }
    let passes = |key: &str| is_inherited(key) && to.iter().all(|item| item.get(key).is_none());
    from.iter().filter(|item| sole_key(item).is_some_and(passes)).cloned().collect()
}

fn gather(arguments: &mut Map, items: &[Value]) {
    for (key, value) in items.iter().filter_map(Value::as_map).flat_map(Map::iter) {
        arguments.insert(key.clone(), value.clone());
    }
}

fn expand(
    id: &str,
    declaration: &Declaration,
    state: &str,
    items: &[Value],
    states: &mut Vec<Unordered>,
) -> Result<(), Error> {
    let Some(function) = items.iter().find_map(Value::as_str) else {
        return Err(invalid!("No function declared in state '{id}' in SLS '{}'", declaration.sls));
    };
    let mut arguments = Map::new();
    gather(&mut arguments, items);
    arguments.remove("state");
    let name = arguments.remove("name").filter(|name| name.as_str().is_some()).unwrap_or(id.into());
    arguments.remove("names");
    let listed = names(items);
    // Of two entries with one name and different arguments, the later holds.
    let mut by_name = IndexMap::new();
    let unlisted = listed.is_empty().then_some((0, &name));
    for (name_order, item) in (1..).zip(listed).chain(unlisted) {
        let mut arguments = arguments.clone();
        let name = match item.as_map().and_then(|map| map.iter().next()) {
            Some((name, own)) => {
                gather(&mut arguments, own.as_list().unwrap_or_default());
                arguments.remove("name").unwrap_or(name.clone())
            }
            None => item.clone(),
        };
        by_name.insert(python_str(&name), (name_order, arguments));
        if states.len() + by_name.len() > MAX_STATES {
            return Err(Limit::States.into());
        }
    }
    for (name, (name_order, mut arguments)) in by_name {
        // Salt keeps a state's environment among its arguments, where one of that name replaces it.
        let env = arguments.remove("__env__").map_or(declaration.env.clone(), |it| python_str(&it));
        let [state, function, id, sls] = [state, function, id, &declaration.sls].map(str::to_owned);
        let low =
            LowState { state, function, id, name, sls, env, arguments, ..LowState::default() };
        let included_from = declaration.included_from.clone();
        states.push(Unordered { low, included_from, name_order });
    }
    Ok(())
}

/// The entries of every `names` of a state, without repeats.
fn names(items: &[Value]) -> Vec<&Value> {
    let mut seen = HashSet::new();
    let lists = items.iter().filter_map(|item| item.get("names")?.as_list());
    lists.flatten().filter(|name| seen.insert(name.encode())).collect()
}
