//! Python's rules for printing, testing and sorting values. They show in everything that Salt
//! prints and matches.

use std::cmp::Ordering;

use crate::{
    text::{is_unsafe, push_escape},
    value::{Map, Value},
};

/// Python's `str()`. Text comes back as it is, so it is not yet safe for a terminal.
pub fn python_str(value: &Value) -> String {
    value.as_str().map_or_else(|| python_repr(value), String::from)
}

/// Python's `repr()`.
pub fn python_repr(value: &Value) -> String {
    repr(value, false)
}

/// Python's `bool()`.
pub fn is_truthy(value: &Value) -> bool {
    match value {
        Value::Str(text) => !text.is_empty(),
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::List(items) => !items.is_empty(),
        Value::Map(map) => !map.is_empty(),
        _ => number(value).is_some_and(|number| number != 0.0),
    }
}

/// Python's `==`, for which the order of a map does not count, and `1`, `1.0` and `True` are equal.
pub fn is_equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::List(a), Value::List(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equal(a, b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let is_in_b = |(key, a): &Pair| b.iter().any(|it| it.0 == *key && is_equal(a, &it.1));
            a.len() == b.len() && a.iter().all(is_in_b)
        }
        (Value::Int(a), Value::Int(b)) => a == b,
        _ => a == b || number(a).is_some_and(|a| number(b) == Some(a)),
    }
}

/// The name of the value's class in Python.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Nil => "NoneType",
        Value::Bool(_) => "bool",
        Value::Int(_) => "int",
        Value::Float(_) => "float",
        Value::Str(_) => "str",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Map(_) => "dict",
    }
}

pub(crate) fn repr(value: &Value, sort_keys: bool) -> String {
    let inner = |value| repr(value, sort_keys);
    match value {
        Value::Nil => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => float(*number),
        Value::Str(text) => quote(text),
        Value::Bytes(bytes) => {
            let text: String = bytes.iter().copied().map(char::from).collect();
            format!("b{}", quote_with(&text, |c| matches!(c, ' '..='~')))
        }
        Value::List(items) => {
            format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", "))
        }
        Value::Map(map) => {
            let pairs = if sort_keys { sorted(map) } else { map.iter().collect() };
            let pair = |pair: &(Value, Value)| {
                format!("{}: {}", repr(&pair.0, sort_keys), repr(&pair.1, sort_keys))
            };
            format!("{{{}}}", pairs.into_iter().map(pair).collect::<Vec<_>>().join(", "))
        }
    }
}

pub(crate) fn quote(text: &str) -> String {
    // After the first character of a string, Rust escapes the same classes of character as Python.
    let shows = |c: char| c.is_ascii() || format!("a{c}").escape_debug().count() == 2;
    quote_with(text, if text.is_ascii() { |_| true } else { shows })
}

fn quote_with(text: &str, shows: fn(char) -> bool) -> String {
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut out = String::from(mark);
    for c in text.chars() {
        match c {
            _ if c == mark || c == '\\' => out.extend(['\\', c]),
            _ if shows(c) && !is_unsafe(c) => out.push(c),
            _ => push_escape(&mut out, c),
        }
    }
    out.push(mark);
    out
}

pub(crate) fn float(number: f64) -> String {
    // Rust switches to an exponent at the same sizes, but spells it differently.
    let text = format!("{number:?}").to_ascii_lowercase();
    match text.split_once('e') {
        Some((digits, exponent)) => match exponent.strip_prefix('-') {
            Some(exponent) => format!("{digits}e-{exponent:0>2}"),
            None => format!("{digits}e+{exponent}"),
        },
        None => text,
    }
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Bool(truth) => Some(u8::from(truth).into()),
        Value::Int(number) => Some(number as f64),
        Value::Float(number) => Some(number),
        _ => None,
    }
}

/// Python's `splitlines()`.
pub(crate) fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    let is_break =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        let (line, rest) = text.split_at(text.find(is_break).unwrap_or(text.len()));
        let found = (!text.is_empty()).then_some(line);
        text = rest.strip_prefix("\r\n").or(rest.strip_prefix(is_break)).unwrap_or(rest);
        found
    })
}

/// Whether Python could sort the keys: they are all text, or all numbers.
pub(crate) fn is_sortable(map: &Map) -> bool {
    map.iter().all(|(key, _)| key.as_bytes().is_some())
        || map.iter().all(|(key, _)| number(key).is_some())
}

/// Sorts pairs by key. Keys of mixed types are compared as text.
pub(crate) fn sorted(map: &Map) -> Vec<&(Value, Value)> {
    let sortable = is_sortable(map);
    sorted_by(map.iter().collect(), &|(a, _), (b, _)| match (number(a), number(b)) {
        _ if !sortable => python_str(a).cmp(&python_str(b)),
        (Some(a), Some(b)) => a.total_cmp(&b),
        _ => a.as_bytes().cmp(&b.as_bytes()),
    })
}

type Pair = (Value, Value);

/// `order` is not a type parameter, so that the sort is compiled only once.
pub(crate) fn sorted_by<'a>(
    mut pairs: Vec<&'a Pair>,
    order: &dyn Fn(&Pair, &Pair) -> Ordering,
) -> Vec<&'a Pair> {
    pairs.sort_by(|a, b| order(a, b));
    pairs
}
