//! From high data to one chunk for each call: `extend`, the `_in` requisites, `use`, `exclude`
//! and `names`, in that order, as Salt applies them.

use indexmap::IndexMap;
use skosh_api::plan::{LowState, RequisiteKind};
use skosh_data::{
    glob, map,
    output::python_str,
    value::{Map, Value},
};

use crate::{
    Errors, MAX_CHUNKS,
    high::{Body, High},
    render::entry,
};

/// A chunk whose order and requisites are still among its arguments.
pub(crate) struct Low {
    pub(crate) chunk: LowState,
    pub(crate) included_from: Vec<String>,
    /// Its place in `names`, from 1.
    pub(crate) name_order: usize,
}

pub(crate) fn too_many() -> String {
    format!("There are more than {MAX_CHUNKS} states")
}

pub(crate) fn is_requisite(key: &str) -> bool {
    let plain = RequisiteKind::ALL.iter().any(|(_, name)| *name == key);
    plain || is_reversed(key) || ["prereq", "use", "listen_in"].contains(&key)
}

pub(crate) fn is_reversed(key: &str) -> bool {
    ["require_in", "watch_in", "onchanges_in", "onfail_in", "prereq_in", "use_in"].contains(&key)
}

pub(crate) fn lower(mut high: High) -> Result<Vec<Low>, Errors> {
    let mut errors = Errors::new();
    let excluded = |kind: &str| -> Vec<String> {
        let typed = high.exclude.iter().map(|item| entry(item).unwrap_or(("sls", item)));
        typed.filter(|(its, _)| *its == kind).map(|(_, name)| python_str(name)).collect()
    };
    let (files, ids) = (excluded("sls"), excluded("id"));
    for (id, body) in std::mem::take(&mut high.extend) {
        if !files.contains(&body.sls) {
            errors.extend(extend(&mut high, &id, body, false).err());
        }
    }
    for (id, body) in turned_round(&high) {
        errors.extend(extend(&mut high, &id, body, true).err());
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    high.ids.retain(|id, body| {
        !ids.contains(id) && !files.iter().any(|sls| glob::matches(sls, &body.sls))
    });
    let mut lows = Vec::new();
    for (id, body) in &high.ids {
        for (state, items) in &body.states {
            expand(id, body, state, items, &mut lows).map_err(|error| vec![error])?;
        }
    }
    Ok(lows)
}

/// The IDs that `name` means: itself, or those where an argument of `state` has it as its value.
fn find<'a>(high: &'a High, name: &str, state: &str, strict: bool) -> Vec<&'a String> {
    let own = high.ids.get_key_value(name);
    if let Some((id, _)) = own.filter(|(_, body)| !strict || body.states.contains_key(state)) {
        return vec![id];
    }
    let has_name = |body: &Body| {
        let mut arguments = body.states.get(state).into_iter().flatten().filter_map(entry);
        arguments.any(|(_, value)| value.as_str() == Some(name))
    };
    high.ids.iter().filter(|(_, body)| has_name(body)).map(|(id, _)| id).collect()
}

fn extend(high: &mut High, name: &str, extra: Body, strict: bool) -> Result<(), String> {
    let Some(first) = extra.states.keys().next() else { return Ok(()) };
    let id = if let [id] = find(high, name, first, strict)[..] { Some(id.clone()) } else { None };
    let Some(body) = id.and_then(|id| high.ids.get_mut(&id)) else {
        let Body { env, sls, .. } = extra;
        return Err(format!(
            "Cannot extend ID '{name}' in '{env}:{sls}'. It is not part of the high state.\n\
             This is likely due to a missing include statement or an incorrectly typed ID.\n\
             Ensure that a state with an ID of '{name}' is available\n\
             in environment '{env}' and to SLS '{sls}'"
        ));
    };
    for (state, additions) in extra.states {
        let items = body.states.entry(state).or_default();
        additions.into_iter().for_each(|addition| overlay(items, addition));
    }
    Ok(())
}

/// A requisite adds to the one that is there. Anything else replaces it.
fn overlay(items: &mut Vec<Value>, new: Value) {
    let same = |old: &&mut Value| match (entry(old), entry(&new)) {
        (Some((old, _)), Some((new, _))) => old == new || (old, new) == ("names", "name"),
        _ => old.as_str().is_some() && new.as_str().is_some(),
    };
    let Some(old) = items.iter_mut().find(same) else { return items.push(new) };
    if let (Value::Map(Map(pairs)), Some((key, Value::List(more)))) = (&mut *old, entry(&new))
        && let Some((_, Value::List(targets))) = pairs.first_mut()
        && is_requisite(key)
    {
        return targets.extend(more.iter().cloned());
    }
    *old = new;
}

/// Each `_in` requisite and each `use`, as an extension of the state that it changes.
fn turned_round(high: &High) -> Vec<(String, Body)> {
    let mut extensions = Vec::new();
    for (id, body) in &high.ids {
        let mut add = |id: &str, state: &str, items| {
            let (sls, env, states) =
                (body.sls.clone(), body.env.clone(), IndexMap::from([(state.to_owned(), items)]));
            extensions.push((id.to_owned(), Body { sls, env, states, included_from: Vec::new() }));
        };
        for (state, items) in &body.states {
            let reversed =
                items.iter().filter_map(entry).filter(|(key, _)| is_reversed(key) || *key == "use");
            for (key, value) in reversed {
                for (its_state, name) in targets(high, value) {
                    if let Some(kind) = key.strip_suffix("_in").filter(|kind| *kind != "use") {
                        let back = map! { state.as_str() => id.as_str() };
                        add(&name, &its_state, vec![map! { kind => vec![back] }]);
                        continue;
                    }
                    for other in find(high, &name, &its_state, true) {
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
fn targets(high: &High, value: &Value) -> Vec<(String, String)> {
    let all = || {
        high.ids
            .iter()
            .flat_map(|(id, body)| body.states.iter().map(move |state| (id, body, state)))
    };
    let mut found = Vec::new();
    let pairs = value.as_map().into_iter().flat_map(Map::iter);
    found.extend(pairs.map(|(state, name)| (python_str(state), python_str(name))));
    for target in value.as_list().unwrap_or_default() {
        match entry(target) {
            Some(("sls", sls)) => {
                let within = all().filter(|(_, body, _)| sls.as_str() == Some(&body.sls));
                found.extend(within.map(|(id, _, (state, _))| (state.clone(), id.clone())));
            }
            Some((state, name)) if state != "id" => {
                found.push((state.to_owned(), python_str(name)))
            }
            bare => {
                let name = bare.map_or(target, |(_, name)| name);
                let by_id = all().find(|(id, ..)| name.as_str() == Some(id));
                let is_named =
                    |items: &[Value]| items.iter().any(|item| item.get("name") == Some(name));
                let one = by_id.or_else(|| all().find(|(_, _, (_, items))| is_named(items)));
                // One that is not found goes on, to be reported as Salt reports a typed one.
                found.push(
                    one.map_or(("id".to_owned(), python_str(name)), |(id, _, (state, _))| {
                        (state.clone(), id.clone())
                    }),
                );
            }
        }
    }
    found
}

/// The arguments that `use` passes from one state to another.
fn inherited(from: &[Value], to: &[Value]) -> Vec<Value> {
    let passes = |key: &str| {
        let is_own = ["name", "names"].contains(&key) || is_requisite(key);
        !is_own && to.iter().all(|item| item.get(key).is_none())
    };
    from.iter().filter(|item| entry(item).is_some_and(|(key, _)| passes(key))).cloned().collect()
}

fn gather(arguments: &mut Map, items: &[Value]) {
    for (key, value) in items.iter().filter_map(Value::as_map).flat_map(Map::iter) {
        arguments.insert(key.clone(), value.clone());
    }
}

fn expand(
    id: &str,
    body: &Body,
    state: &str,
    items: &[Value],
    lows: &mut Vec<Low>,
) -> Result<(), String> {
    let Some(function) = items.iter().find_map(Value::as_str) else {
        return Err(format!("No function declared in state '{id}' in SLS '{}'", body.sls));
    };
    let mut arguments = Map::new();
    gather(&mut arguments, items);
    arguments.remove("state");
    let name = arguments.remove("name").filter(|name| name.as_str().is_some()).unwrap_or(id.into());
    let listed = arguments.remove("names").unwrap_or_default();
    let listed = listed.as_list().filter(|names| !names.is_empty());
    let mut seen = std::collections::HashSet::new();
    for item in listed.unwrap_or(std::slice::from_ref(&name)) {
        let mut arguments = arguments.clone();
        let name = match item.as_map().and_then(|map| map.iter().next()) {
            Some((name, own)) => {
                gather(&mut arguments, own.as_list().unwrap_or_default());
                arguments.remove("name").unwrap_or(name.clone())
            }
            None => item.clone(),
        };
        let name = python_str(&name);
        if !seen.insert(name.clone()) {
            continue;
        }
        if lows.len() >= MAX_CHUNKS {
            return Err(too_many());
        }
        let [state, function, id, sls, env] =
            [state, function, id, &body.sls, &body.env].map(str::to_owned);
        let chunk =
            LowState { state, function, id, name, sls, env, arguments, ..LowState::default() };
        let name_order = if listed.is_some() { seen.len() } else { 0 };
        lows.push(Low { chunk, included_from: body.included_from.clone(), name_order });
    }
    Ok(())
}
