//! Python's methods of dicts, lists and text, and its `%` operator.

use minijinja::{
    State, Value,
    formatting::{FormatStyle, format},
    value::{Kwargs, ValueKind},
};

use super::{
    Result,
    arguments::{bind, split},
    data::{self, Dict, List, tuple},
    fail, serialize,
};
use crate::MAX_TEXT;

pub(super) fn call(state: &mut State, this: &Value, name: &str, args: &[Value]) -> Result<Value> {
    let found = if let Some(dict) = this.downcast_object_ref::<Dict>() {
        of_dict(dict, this, name, args)?
    } else if let Some(text) = this.as_str() {
        of_text(text, name, args)?
    } else if let Some(list) = this.downcast_object_ref::<List>() {
        of_list(state, list, name, args)?
    } else if let (Some(bytes), "decode") = (this.as_bytes(), name) {
        Some(String::from_utf8_lossy(bytes).into())
    } else {
        None
    };
    let general =
        |state| minijinja_contrib::pycompat::unknown_method_callback(state, this, name, args);
    found.map_or_else(|| data::own(general(state)?), Ok)
}

/// The entries that `dict(...)` and `update(...)` are given.
pub(super) fn entries(args: &[Value]) -> Result<Vec<(Value, Value)>> {
    let (positional, named) = split(args)?;
    let first = positional.first().map(data::pairs).transpose()?.unwrap_or_default();
    Ok([first, named].concat())
}

fn of_dict(dict: &Dict, this: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let pairs = || data::pairs(this).map(Vec::into_iter);
    let key_and_default = || bind(args, ["key", "default"]);
    Ok(Some(match name {
        "get" => {
            let [key, default] = key_and_default()?;
            dict.get(key.value()?).unwrap_or_else(|| default.or(()))
        }
        "items" | "iteritems" => data::list(pairs()?.map(|(key, value)| tuple(vec![key, value])))?,
        "keys" | "iterkeys" => data::list(pairs()?.map(|(key, _)| key))?,
        "values" | "itervalues" => data::list(pairs()?.map(|(_, value)| value))?,
        "has_key" => dict.get(bind(args, ["key"])?[0].value()?).is_some().into(),
        "copy" => data::dict(pairs()?)?,
        "clear" => {
            dict.lock().clear();
            ().into()
        }
        "update" => entries(args)?.into_iter().try_for_each(|(k, v)| dict.set(k, v))?.into(),
        "setdefault" => {
            let [key, default] = key_and_default()?;
            if dict.get(key.value()?).is_none() {
                dict.set(key.value()?.clone(), default.or(()))?;
            }
            dict.get(key.value()?).unwrap_or_default()
        }
        "pop" => {
            let [key, default] = key_and_default()?;
            let removed = dict.lock().shift_remove(key.value()?);
            let Some(value) = removed.or(default.passed) else {
                return fail(format!("the dict has no key '{}'", key.shown()?));
            };
            value
        }
        _ => return Ok(None),
    }))
}

fn of_list(state: &State, list: &List, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let len = list.lock().len() as i64;
    let from_start = |index: i64| if index < 0 { index + len } else { index };
    let copy = || state.consume_fuel(len as u64 / 2).map(|()| list.lock().clone());
    let position = || {
        let [wanted] = bind(args, ["value"])?;
        let wanted = wanted.value()?;
        let found = copy()?.iter().position(|item| item == wanted);
        found.map_or_else(|| fail(format!("{wanted} is not in the list")), Ok)
    };
    Ok(Some(match name {
        "append" => list.push(bind(args, ["value"])?[0].value()?.clone())?.into(),
        "extend" => {
            let more = bind(args, ["values"])?[0].items()?;
            state.consume_fuel(more.len() as u64)?;
            more.into_iter().try_for_each(|item| list.push(item))?.into()
        }
        "insert" => {
            let [index, value] = bind(args, ["index", "value"])?;
            let value = list.adopt(value.value()?.clone())?;
            list.lock().insert(from_start(index.int_or(0)?).clamp(0, len) as usize, value);
            ().into()
        }
        "pop" => match from_start(bind(args, ["index"])?[0].int_or(-1)?) {
            index if (0..len).contains(&index) => list.lock().remove(index as usize),
            _ => return fail("the index to pop is out of range"),
        },
        "index" => position()?.into(),
        "remove" => {
            let index = position()?;
            list.lock().remove(index);
            ().into()
        }
        "copy" => data::list(copy()?)?,
        "clear" => {
            list.lock().clear();
            ().into()
        }
        "reverse" => {
            list.lock().reverse();
            ().into()
        }
        "sort" => {
            let mut items = copy()?;
            items.sort();
            if bind(args, ["reverse"])?[0].flag(false) {
                items.reverse();
            }
            *list.lock() = items;
            ().into()
        }
        _ => return Ok(None),
    }))
}

fn of_text(text: &str, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let part = || Ok::<_, minijinja::Error>(bind(args, ["text"])?[0].text()?.to_owned());
    let triple = |(a, b, c): (&str, &str, &str)| tuple(vec![a.into(), b.into(), c.into()]);
    Ok(Some(match name {
        "split" | "rsplit" => {
            let [separator, most] = bind(args, ["sep", "maxsplit"])?;
            let count = usize::try_from(most.int_or(-1)?).map_or(usize::MAX, |most| most + 1);
            let separator = separator.given().map(|_| separator.text()).transpose()?;
            if separator == Some("") {
                return fail("the separator is empty");
            }
            data::list(split_text(text, separator, count, name == "rsplit"))?
        }
        "partition" => {
            let at = part()?;
            triple(text.split_once(&at).map_or((text, "", ""), |(a, b)| (a, &at, b)))
        }
        "rpartition" => {
            let at = part()?;
            triple(text.rsplit_once(&at).map_or(("", "", text), |(a, b)| (a, &at, b)))
        }
        "removeprefix" => text.strip_prefix(&part()?).unwrap_or(text).into(),
        "removesuffix" => text.strip_suffix(&part()?).unwrap_or(text).into(),
        "index" => match text.split_once(&part()?) {
            Some((before, _)) => before.chars().count().into(),
            None => return fail("the substring is not found"),
        },
        "isdigit" | "isdecimal" => {
            (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).into()
        }
        "zfill" | "ljust" | "rjust" | "center" => {
            let [width, fill] = bind(args, ["width", "fillchar"])?;
            let width = width.int_or(0)?.clamp(0, MAX_TEXT as i64) as usize;
            let fill = fill.text_or(if name == "zfill" { "0" } else { " " })?;
            super::text::justify(text, name, width, fill.chars().next().unwrap_or(' ')).into()
        }
        "encode" => Value::from_bytes(text.into()),
        "format" => {
            let (positional, named) = split(args)?;
            let mut args = positional.iter().map(formattable).collect::<Result<Vec<_>>>()?;
            let named = named.into_iter().map(|(name, value)| (name.to_string(), value));
            args.push(named.collect::<Kwargs>().into());
            format(FormatStyle::StrFormat, text, &args)?.into()
        }
        _ => return Ok(None),
    }))
}

/// At most `count` parts, taken from the left or from the right.
fn split_text<'a>(text: &'a str, at: Option<&str>, count: usize, right: bool) -> Vec<&'a str> {
    let mut parts: Vec<&str> = match at {
        Some(at) if right => text.rsplitn(count, at).collect(),
        Some(at) => text.splitn(count, at).collect(),
        None => {
            let trim = if right { str::trim_end } else { str::trim_start };
            let (mut parts, mut rest) = (Vec::new(), trim(text));
            while !rest.is_empty() {
                let cut = match right {
                    _ if parts.len() + 1 == count => None,
                    true => rest.rsplit_once(char::is_whitespace).map(|(rest, part)| (part, rest)),
                    false => rest.split_once(char::is_whitespace),
                };
                let (part, after) = cut.unwrap_or((rest, ""));
                parts.push(part);
                rest = trim(after);
            }
            parts
        }
    };
    if right {
        parts.reverse();
    }
    parts
}

/// Formatting with an undefined value is an error, not an empty text.
fn formattable(value: &Value) -> Result<Value> {
    match data::defined(value)?.kind() {
        ValueKind::Seq | ValueKind::Iterable => data::own(value.clone()),
        _ => Ok(value.clone()),
    }
}

pub(super) fn modulo(left: Value, right: Value) -> Result<Value> {
    if let Some(text) = left.as_str() {
        let args = if right.is_tuple() { data::items(&right)? } else { vec![right] };
        let args = args.iter().map(formattable).collect::<Result<Vec<_>>>()?;
        return Ok(format(FormatStyle::Printf, text, &args)?.into());
    }
    let float = |value: &Value| f64::try_from(value.clone()).ok().filter(|_| value.is_number());
    let (Some(a), Some(b)) = (float(&left), float(&right)) else {
        return fail(format!("cannot work out {} % {}", serialize::text(&left)?, right.kind()));
    };
    if b == 0.0 {
        return fail("modulo by zero");
    }
    // The result takes the sign of the divisor.
    Ok(match (i128::try_from(left.clone()), i128::try_from(right.clone())) {
        (Ok(a), Ok(b)) if left.is_integer() && right.is_integer() => {
            let rest = a.wrapping_rem(b);
            let rest = if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest };
            i64::try_from(rest).map_or(rest.into(), Value::from)
        }
        _ => (a - b * (a / b).floor()).into(),
    })
}
