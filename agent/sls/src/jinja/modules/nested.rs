//! Salt's ways to reach into nested data and to merge it. They cannot be those of `skosh_data`,
//! because a template's dicts are shared and change in place.

use crate::jinja::{
    budget,
    error::{Result, fail},
    python::{Dict, Value, access, compare, convert, number},
};

/// The value at a path such as `a:b:0`. It is the shared value, and not a copy.
pub(crate) fn traverse(root: &Value, path: &Value, delimiter: &str) -> Result<Option<Value>> {
    let steps = match path.as_str() {
        Some(_) if delimiter.is_empty() => return fail!("empty separator"),
        Some(path) => path.split(delimiter).map(Value::from).collect(),
        None if path.as_int().is_some() => vec![path.clone()],
        None => path.items()?,
    };
    let mut here = root.clone();
    for name in &steps {
        let Some(next) = step(&here, name)? else { return Ok(None) };
        here = next;
    }
    Ok(Some(here))
}

fn step(value: &Value, name: &Value) -> Result<Option<Value>> {
    let Value::List(items) = value else {
        return match (access::item(value, name)?, value, name.as_str()) {
            // `ports:80` finds the number 80 too.
            (None, Value::Dict(_), Some(name)) => {
                access::item(value, &convert::import(&skosh_data::args::typed(name)))
            }
            (found, ..) => Ok(found),
        };
    };
    let key = match name.as_str() {
        Some(text) => number::parse_int(text, 10)?.map_or(name.clone(), Value::Int),
        None => number::int(name)?.into(),
    };
    budget::spend(items.len())?;
    for item in items.read().iter() {
        if let Value::Dict(dict) = item
            && let Some(found) = dict.get(&key)?
        {
            return Ok(Some(found));
        }
    }
    access::item(value, &key)
}

/// Salt's `dictupdate.update`: dicts merge at every depth, and anything else is replaced.
pub(super) fn update(target: &Value, source: &Value, merges_lists: bool) -> Result<()> {
    let (target, source) = (target.expect_dict()?, source.expect_dict()?);
    for (key, new) in source.pairs()? {
        match (target.get(&key)?, &new) {
            (Some(old @ Value::Dict(_)), Value::Dict(_)) => update(&old, &new, merges_lists)?,
            (Some(old @ Value::List(_)), Value::List(_)) if merges_lists => {
                target.insert(key, joined(&old, &new)?)?;
            }
            _ => target.insert(key, new)?,
        }
    }
    Ok(())
}

/// A copy of the first list, and then what only the second has.
pub(super) fn joined(first: &Value, second: &Value) -> Result<Value> {
    let more = compare::retained(second.items()?, |item| Ok(!compare::contains(first, item)?))?;
    Value::list([convert::deep_copy(first)?.items()?, more].concat())
}

/// A copy of `first`, updated with `second`.
pub(super) fn updated(first: &Value, second: &Value, merges_lists: bool) -> Result<Value> {
    let merged = convert::deep_copy(first)?;
    update(&merged, second, merges_lists).map(|()| merged)
}

/// Salt's `dictupdate.merge`, which takes a strategy that it does not know for `recurse`.
pub(super) fn merge(
    first: &Value,
    second: &Value,
    strategy: &str,
    merges_lists: bool,
) -> Result<Value> {
    let (own, other) = (first.expect_dict()?, second.expect_dict()?);
    match strategy {
        "aggregate" => fail!("the merge strategy 'aggregate' is not supported"),
        "none" => updated(first, second, false),
        "list" => {
            let paired = |(key, value): (Value, Value)| match other.get(&key)? {
                Some(more) => Ok((key, Value::list([value, more])?)),
                None => Ok((key, value)),
            };
            Dict::of(own.pairs()?.into_iter().map(paired).collect::<Result<Vec<_>>>()?)
                .map(Value::Dict)
        }
        "overwrite" => {
            // This changes `first` too, as it does in Salt.
            for (key, value) in other.pairs()? {
                if own.get(&key)?.is_some() {
                    own.insert(key, value)?;
                }
            }
            updated(first, second, merges_lists)
        }
        _ => updated(first, second, merges_lists),
    }
}
