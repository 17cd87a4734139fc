//! Salt's filters for dicts and nested data.

use super::{
    Filter::{self, Bare, Plain},
    numbers,
};
use crate::jinja::{
    error::{Result, error, fail},
    modules::nested,
    python::{Arguments, Class, Dict, Value, access, compare, text},
};

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "traverse" => Plain(|value, arguments| {
            let [key, default, delimiter] = arguments.bind(["key", "default", "delimiter"])?;
            Ok(nested::traverse(value, key.value()?, delimiter.text_or(":")?)?
                .or(default.passed)
                .into())
        }),
        "set_dict_key_value" => Plain(|dict, arguments| change(dict, arguments, None)),
        "update_dict_key_value" => Plain(|dict, arguments| change(dict, arguments, Some("update"))),
        "append_dict_key_value" => Plain(|dict, arguments| change(dict, arguments, Some("append"))),
        "extend_dict_key_value" => Plain(|dict, arguments| change(dict, arguments, Some("extend"))),
        "compare_dicts" => Plain(compare_dicts),
        "to_entries" => Bare(to_entries),
        "from_entries" => Bare(from_entries),
        "mysql_to_dict" => Plain(table_to_dict),
        "json_encode_dict" | "json_decode_dict" => {
            Bare(|dict| dict.expect_dict().and_then(|_| encoded(dict)))
        }
        "json_encode_list" | "json_decode_list" => {
            Bare(|list| encoded(&Value::list(list.items()?)?))
        }
        "method_call" => Plain(|value, mut arguments| {
            let name =
                arguments.shift().ok_or_else(|| error!("the argument 'f_name' is missing"))?;
            call_method(value, name.expect_str()?, arguments).map(Value::from)
        }),
        _ => return None,
    })
}

/// `None` if the value has no such attribute.
fn call_method(value: &Value, name: &str, arguments: Arguments) -> Result<Option<Value>> {
    match access::attribute(value, &name.into())? {
        Some(Value::Object(method)) => method.call(arguments).map(Some),
        Some(other) => Err(other.is_not("callable")),
        None if name.starts_with("__") => fail!("the method '{name}' is not supported"),
        None => Ok(None),
    }
}

/// Changes the entry at a path such as `a:b:c`, making the dicts on the way. The entry is given
/// the value through this method, or else is replaced by it.
fn change(root: &Value, arguments: Arguments, method: Option<&str>) -> Result<Value> {
    let [keys, value, delimiter, ordered] =
        arguments.bind(["keys", "value", "delimiter", "ordered_dict"])?;
    let class = if ordered.flag(false)? { Class::Ordered } else { Class::Plain };
    let mut keys: Vec<&str> = keys.text()?.split(delimiter.text_or(":")?).collect();
    let (last, value) = (Value::from(keys.pop()), value.value()?.clone());
    let mut dict = root.expect_dict()?.clone();
    for key in keys {
        let inner = match dict.get(&key.into())? {
            Some(Value::Dict(inner)) => inner,
            _ => Dict::new(class),
        };
        dict.insert(key.into(), inner.clone().into())?;
        dict = inner;
    }
    let Some(method) = method else { return dict.insert(last, value).map(|()| root.clone()) };
    let entry = match dict.get(&last)? {
        Some(entry) if !entry.is_none() => entry,
        _ if method == "update" => Dict::new(class).into(),
        _ => Value::list::<Value>([])?,
    };
    dict.insert(last, entry.clone())?;
    let (own, given) = (entry.type_name(), value.defined()?.type_name());
    match call_method(&entry, method, Arguments { positional: vec![value], named: Vec::new() }) {
        Ok(Some(_)) => Ok(root.clone()),
        Ok(None) => fail!("The last key contains a <class '{own}'>, which cannot {method}."),
        Err(cause) => {
            Err(cause
                .prefixed(&format!("Cannot {method} <class '{own}'> with a <class '{given}'>. ")))
        }
    }
}

fn compare_dicts(old: &Value, arguments: Arguments) -> Result<Value> {
    let new = arguments.one("new")?;
    let (old, new) = (old.expect_dict()?, new.expect_dict()?);
    let mut changes = Vec::new();
    for (key, _) in Dict::of([new.pairs()?, old.pairs()?].concat())?.pairs()? {
        let change = match (old.get(&key)?, new.get(&key)?) {
            (Some(before), Some(after)) if compare::equal(&before, &after)? => continue,
            (Some(before), None) => [("new", "".into()), ("old", before)],
            (before, after) => [("old", before.unwrap_or("".into())), ("new", after.into())],
        };
        changes.push((key, Value::dict(change)?));
    }
    Value::dict(changes)
}

fn to_entries(value: &Value) -> Result<Value> {
    let pairs = match value.defined()? {
        Value::Dict(dict) => dict.pairs()?,
        Value::List(list) => (0usize..).map(Value::from).zip(list.read().to_vec()).collect(),
        _ => return fail!("Input data must be a dict or list"),
    };
    let entries =
        pairs.into_iter().map(|(key, value)| Value::dict([("key", key), ("value", value)]));
    Value::list(entries.collect::<Result<Vec<_>>>()?)
}

fn from_entries(entries: &Value) -> Result<Value> {
    let dict = Dict::new(Class::Plain);
    for entry in entries.items()? {
        let fields = entry.pairs()?;
        let field = |name: &str| {
            let is_named =
                |key: &Value| key.as_str().is_some_and(|key| key.eq_ignore_ascii_case(name));
            Value::from(
                fields.iter().rfind(|(key, _)| is_named(key)).map(|(_, value)| value.clone()),
            )
        };
        let keys = compare::retained(vec![field("key"), field("name")], Value::is_true)?;
        keys.into_iter().take(1).try_for_each(|key| dict.insert(key, field("value")))?;
    }
    Ok(dict.into())
}

/// Reads the lines of a table as `mysql` prints it, into a dict by one of its columns.
fn table_to_dict(lines: &Value, arguments: Arguments) -> Result<Value> {
    let (key, rows, mut headers) = (arguments.one("key")?, Dict::new(Class::Plain), Vec::new());
    for line in lines.items()? {
        if !line.is_true()? || line.expect_str()?.starts_with('+') {
            continue;
        }
        let cells = line.expect_str()?.split('|').map(|cell| cell.trim_matches(text::is_space));
        let cells: Vec<Value> = cells.map(Value::from).collect();
        if headers.len() < 2 {
            headers = cells;
            continue;
        }
        let row = Dict::new(Class::Plain);
        for (index, header) in headers.iter().enumerate().take(headers.len() - 1).skip(1) {
            let cell = cells.get(index).ok_or_else(|| error!("a row has too few cells"))?;
            row.insert(header.clone(), numbers::to_number(cell)?)?;
        }
        rows.insert(row.get(&key)?.ok_or_else(|| error!("no column has that name"))?, row.into())?;
    }
    Ok(rows.into())
}

/// A copy in which every text is bytes.
fn encoded(value: &Value) -> Result<Value> {
    match value {
        Value::Str(text) | Value::Markup(text) => Ok(Value::bytes(text.as_bytes())),
        Value::List(_) | Value::Tuple(_) => {
            Value::list(value.items()?.iter().map(encoded).collect::<Result<Vec<_>>>()?)
        }
        Value::Dict(dict) => {
            let pairs = dict
                .pairs()?
                .into_iter()
                .map(|(key, value)| Ok((encoded(&key)?, encoded(&value)?)));
            Value::dict(pairs.collect::<Result<Vec<_>>>()?)
        }
        _ => Ok(value.clone()),
    }
}
