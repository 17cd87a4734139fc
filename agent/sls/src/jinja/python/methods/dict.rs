//! The methods of dicts.

use super::Body;
use crate::jinja::{
    error::{Result, error, fail},
    python::{Arguments, Dict, Value, View, print},
};

pub(super) fn method(name: &str) -> Option<Body<Dict>> {
    Some(match name {
        "get" => |dict, arguments| {
            let [key, default] = arguments.bind(["key", "default"])?;
            Ok(dict.get(key.value()?)?.or(default.passed).into())
        },
        "keys" => |dict, arguments| view(View::Keys, dict, arguments),
        "values" => |dict, arguments| view(View::Values, dict, arguments),
        "items" => |dict, arguments| view(View::Items, dict, arguments),
        "update" => |dict, arguments| dict.extend(arguments.entries()?).map(|()| Value::None),
        "setdefault" => |dict, arguments| {
            let [key, default] = arguments.bind(["key", "default"])?;
            let value = dict.get(key.value()?)?.unwrap_or_else(|| default.or(Value::None));
            dict.insert(key.value()?.clone(), value.clone()).map(|()| value)
        },
        "pop" => |dict, arguments| {
            let [key, default] = arguments.bind(["key", "default"])?;
            match dict.remove(key.value()?)?.or(default.passed) {
                Some(value) => Ok(value),
                None => fail!("the dict has no key {}", print::repr(key.value()?)?),
            }
        },
        "popitem" => |dict, arguments| {
            arguments.none()?;
            let last = dict.edit(|entries| entries.pop());
            let (key, value) = last.ok_or_else(|| error!("popitem(): dictionary is empty"))?;
            Value::tuple([key.0, value])
        },
        "clear" => |dict, arguments| {
            arguments.none()?;
            dict.edit(|entries| entries.clear());
            Ok(Value::None)
        },
        "copy" => |dict, arguments| {
            arguments.none()?;
            let copy = Dict::new(dict.class());
            copy.extend(dict.pairs()?).map(|()| copy.into())
        },
        "fromkeys" => |_, arguments| {
            let [keys, value] = arguments.bind(["iterable", "value"])?;
            Value::dict(keys.value()?.items()?.into_iter().map(|key| (key, value.or(Value::None))))
        },
        _ => return None,
    })
}

fn view(view: View, dict: &Dict, arguments: Arguments) -> Result<Value> {
    arguments.none().map(|()| Value::View(view, dict.clone()))
}
