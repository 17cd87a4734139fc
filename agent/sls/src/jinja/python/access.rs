//! Attributes, items and slices. `None` means that there is no such thing, which Jinja turns into
//! an undefined value.

use std::sync::Arc;

use super::{Class, Key, Range, Text, Value, methods::Method, print};
use crate::jinja::{
    budget,
    error::{Result, fail},
};

/// Jinja's `value.name`: an attribute, or else an item.
pub(crate) fn dot(value: &Value, name: &Text) -> Result<Option<Value>> {
    match attribute(value, name)? {
        None => item(value, &name.clone().into()),
        found => Ok(found),
    }
}

/// Jinja's `value[key]`: an item, or else an attribute.
pub(crate) fn subscript(value: &Value, key: &Value) -> Result<Option<Value>> {
    match (item(value, key)?, key) {
        (None, Value::Str(name) | Value::Markup(name)) => attribute(value, name),
        (found, _) => Ok(found),
    }
}

/// The reason why `value[key]` is undefined.
pub(crate) fn missing(value: &Value, key: &Value) -> String {
    let owner = match value {
        Value::None => "None".to_owned(),
        _ => format!("{} object", value.type_name()),
    };
    let spelt = print::repr(key).unwrap_or_else(|_| key.type_name().to_owned());
    match key.as_str() {
        Some(_) => format!("'{owner}' has no attribute {spelt}"),
        None => format!("{owner} has no element {spelt}"),
    }
}

/// Python's `getattr`.
pub(crate) fn attribute(value: &Value, name: &Text) -> Result<Option<Value>> {
    Ok(match (value.defined()?, &**name) {
        (Value::Object(object), _) => object.attribute(name)?,
        (Value::Namespace(attributes), _) => attributes.get(&name.clone().into())?,
        (Value::Tuple(pair), "grouper") if pair.class() == Class::Group => pair.get(0),
        (Value::Tuple(pair), "list") if pair.class() == Class::Group => pair.get(1),
        (Value::Range(range), "start") => Some(range.start.into()),
        (Value::Range(range), "stop") => Some(range.stop.into()),
        (Value::Range(range), "step") => Some(range.step.into()),
        (Value::Int(_) | Value::Float(_), "real") => Some(value.clone()),
        _ => Method::find(value, name).map(Value::object),
    })
}

/// Python's `value[key]`.
pub(crate) fn item(value: &Value, key: &Value) -> Result<Option<Value>> {
    if let Value::Dict(dict) = value.defined()? {
        return if Key::takes_type_of(key) { dict.get(key) } else { Ok(None) };
    }
    let Some(index) = key.as_int().filter(|_| is_indexed(value)) else { return Ok(None) };
    budget::scan(value.as_str().map_or(0, str::len))?;
    let Some(index) = offset(index, value.len()?) else { return Ok(None) };
    Ok(match value {
        Value::List(list) | Value::Tuple(list) => list.get(index),
        Value::Range(range) => Some(range.at(index)),
        Value::Bytes(bytes) => Some(Value::Int(bytes[index].into())),
        _ => value.expect_str()?.chars().nth(index).map(|c| value.with_text(c.to_string())),
    })
}

/// Whether the value has items at numbered places.
pub(crate) fn is_indexed(value: &Value) -> bool {
    use Value::{Bytes, List, Markup, Range, Str, Tuple};
    matches!(value, Str(_) | Markup(_) | Bytes(_) | List(_) | Tuple(_) | Range(_))
}

/// The place that an index means, which counts from the end if it is negative.
pub(crate) fn offset(index: i128, len: usize) -> Option<usize> {
    let from_start = if index < 0 { index + len as i128 } else { index };
    usize::try_from(from_start).ok().filter(|offset| *offset < len)
}

/// The place that one end of a slice means, which is never outside the sequence.
pub(crate) fn bound(index: i128, len: usize) -> usize {
    (if index < 0 { index + len as i128 } else { index }).clamp(0, len as i128) as usize
}

/// Python's `value[start:stop:step]`.
pub(crate) fn slice(value: &Value, [start, stop, step]: [Option<i128>; 3]) -> Result<Value> {
    if !is_indexed(value) {
        return Err(value.is_not("subscriptable"));
    }
    let (len, step) = (value.len()? as i128, step.unwrap_or(1));
    if step == 0 {
        return fail!("slice step cannot be zero");
    }
    let (first, last) = if step > 0 { (0, len) } else { (len - 1, -1) };
    let within = |index: i128| {
        (if index < 0 { index + len } else { index }).clamp(first.min(last), first.max(last))
    };
    let chosen =
        Range { start: start.map_or(first, within), stop: stop.map_or(last, within), step };
    let places = (0..chosen.len()).map(|count| (chosen.start + count as i128 * step) as usize);
    match value {
        Value::List(list) => Value::list(places.filter_map(|at| list.get(at))),
        Value::Tuple(list) => Value::tuple(places.filter_map(|at| list.get(at))),
        Value::Bytes(bytes) => Ok(Value::bytes(&Vec::from_iter(places.map(|at| bytes[at])))),
        Value::Range(range) => {
            let at = |place: i128| range.start.saturating_add(range.step.saturating_mul(place));
            let step = range.step.saturating_mul(step);
            Ok(Value::Range(Arc::new(Range {
                start: at(chosen.start),
                stop: at(chosen.stop),
                step,
            })))
        }
        _ => {
            let characters: Vec<char> = value.expect_str()?.chars().collect();
            budget::scan(size_of_val(&*characters))?;
            Ok(value.with_text(String::from_iter(places.map(|at| characters[at]))))
        }
    }
}
