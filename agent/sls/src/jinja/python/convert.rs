//! Turns the values of the rest of Skosh into a template's and back, and copies them.

use std::collections::HashMap;

use skosh_data::value::{Map, Value as Plain};

use super::{Class, Dict, Key, List, Value, print};
use crate::{
    MAX_DEPTH, MAX_TEXT,
    jinja::error::{Result, fail},
};

pub(crate) fn import(plain: &Plain) -> Value {
    import_as(plain, Class::Plain)
}

/// Every dict in the result is of this class.
pub(crate) fn import_as(plain: &Plain, class: Class) -> Value {
    import_at(plain, class, 0)
}

fn import_at(plain: &Plain, class: Class, level: usize) -> Value {
    let child = |plain| import_at(plain, class, level + 1);
    match plain {
        Plain::Nil => Value::None,
        Plain::Bool(truth) => Value::Bool(*truth),
        Plain::Int(number) => Value::Int((*number).into()),
        Plain::Float(number) => Value::Float(*number),
        Plain::Str(text) => text.as_str().into(),
        Plain::Bytes(bytes) => Value::bytes(bytes),
        Plain::List(items) => {
            Value::List(List::at_level(items.iter().map(child).collect(), Class::Plain, level))
        }
        Plain::Map(map) => {
            let entries = map.iter().map(|(key, value)| (Key(child(key)), child(value)));
            Value::Dict(Dict::at_level(entries.collect(), class, level))
        }
    }
}

pub(crate) fn export(value: &Value) -> Result<Plain> {
    export_at(value, 0, &mut { 4 * MAX_TEXT })
}

/// `room` bounds the size, because a list that holds another twice doubles at each level.
fn export_at(value: &Value, level: usize, room: &mut usize) -> Result<Plain> {
    let weight = 16 + value.as_str().map_or(0, str::len);
    let Some(left) = room.checked_sub(weight) else { return fail!("a value is too large") };
    *room = left;
    if level > MAX_DEPTH {
        return fail!("lists and dicts nest deeper than {MAX_DEPTH} levels");
    }
    let mut child = |value: &Value| export_at(value, level + 1, room);
    Ok(match value.defined()? {
        Value::None => Plain::Nil,
        Value::Bool(truth) => Plain::Bool(*truth),
        Value::Int(number) => i64::try_from(*number).map_or(number.to_string().into(), Plain::Int),
        Value::Float(number) => Plain::Float(*number),
        Value::Bytes(bytes) => Plain::Bytes(bytes.to_vec()),
        Value::Dict(dict) => {
            let pairs = dict.pairs()?;
            let pairs = pairs.iter().map(|(key, value)| Ok((child(key)?, child(value)?)));
            Map(pairs.collect::<Result<_>>()?).into()
        }
        _ if value.as_str().is_none() && value.is_iterable() => {
            Plain::List(value.items()?.iter().map(child).collect::<Result<_>>()?)
        }
        _ => print::str(value)?.to_string().into(),
    })
}

/// Python's `copy.deepcopy`.
pub(crate) fn deep_copy(value: &Value) -> Result<Value> {
    copy_into(value, &mut HashMap::new())
}

/// `copies` has what is copied already, so that what was shared stays shared.
fn copy_into(value: &Value, copies: &mut HashMap<usize, Value>) -> Result<Value> {
    let identity = match value {
        Value::List(list) | Value::Tuple(list) => list.identity(),
        Value::Dict(dict) | Value::Set(dict) => dict.identity(),
        _ => return Ok(value.clone()),
    };
    if let Some(copy) = copies.get(&identity) {
        return Ok(copy.clone());
    }
    let copy = if let Value::Dict(dict) = value {
        let copy = Dict::new(dict.class());
        for (key, value) in dict.pairs()? {
            copy.insert(key, copy_into(&value, copies)?)?;
        }
        Value::Dict(copy)
    } else {
        let items = value.items()?.into_iter().map(|item| copy_into(&item, copies));
        let items = items.collect::<Result<Vec<_>>>()?;
        match value {
            Value::List(_) => Value::list(items)?,
            Value::Tuple(_) => Value::tuple(items)?,
            _ => Value::set(items)?,
        }
    };
    copies.insert(identity, copy.clone());
    Ok(copy)
}
