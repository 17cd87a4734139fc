//! Python's `pprint.pformat`.

use crate::jinja::{
    error::Result,
    python::{Class, Value, View, compare, print, text},
};

const WIDTH: usize = 80;

pub(crate) fn format(value: &Value) -> Result<String> {
    match with_sorted_keys(value)? {
        Value::Str(whole) if !fits(&print::quote(&whole), 0) => match &pieces(&whole, 1, 1)[..] {
            [only] => Ok(only.clone()),
            several => Ok(format!("({})", several.join("\n "))),
        },
        sorted => layout(&sorted, 0, 0),
    }
}

fn fits(text: &str, taken: usize) -> bool {
    text.chars().count() + taken <= WIDTH
}

/// The value begins at `column`, and `reserved` characters follow on its last line.
fn layout(value: &Value, column: usize, reserved: usize) -> Result<String> {
    let line = print::repr(value)?;
    let new_line = |column| format!("\n{}", " ".repeat(column));
    let (open, close) = match value {
        _ if fits(&line, column + reserved) => return Ok(line),
        Value::Str(whole) if !whole.is_empty() => {
            return Ok(pieces(whole, column, reserved).join(&new_line(column)));
        }
        Value::Dict(dict) if dict.class() == Class::Ordered && dict.len() > 0 => {
            let pairs = Value::list(Value::View(View::Items, dict.clone()).items()?)?;
            let open = "OrderedDict(";
            return Ok(format!("{open}{})", layout(&pairs, column + open.len(), reserved + 1)?));
        }
        Value::List(_) => ("[", "]"),
        Value::Tuple(items) => ("(", if items.len() == 1 { ",)" } else { ")" }),
        Value::Dict(dict) | Value::Set(dict) if dict.len() > 0 => ("{", "}"),
        _ => return Ok(line),
    };
    let items = value.items()?;
    let entry = |(index, item): (usize, &Value)| {
        let reserved = if index + 1 == items.len() { reserved + close.len() } else { 1 };
        let Value::Dict(dict) = value else { return layout(item, column + 1, reserved) };
        let key = print::repr(item)?;
        let column = column + 1 + key.chars().count() + ": ".len();
        Ok(format!("{key}: {}", layout(&dict.get(item)?.into(), column, reserved)?))
    };
    let entries =
        text::join(items.iter().enumerate().map(entry), &format!(",{}", new_line(column + 1)))?;
    Ok(format!("{open}{entries}{close}"))
}

/// A long text as quoted pieces, each of which ends at a line break or after a space.
fn pieces(whole: &str, column: usize, reserved: usize) -> Vec<String> {
    let (mut pieces, mut start, mut end) = (Vec::new(), 0, 0);
    for (line, line_break) in text::lines(whole) {
        let line_end = end + line.len() + line_break.len();
        while end < line_end {
            let rest = whole[end..line_end].trim_start_matches(|c| !text::is_space(c));
            let word_end = line_end - rest.trim_start_matches(text::is_space).len();
            let taken = column + if word_end == whole.len() { reserved } else { 0 };
            if start < end && !fits(&print::quote(&whole[start..word_end]), taken) {
                pieces.push(print::quote(&whole[start..end]));
                start = end;
            }
            end = word_end;
        }
        pieces.push(print::quote(&whole[start..end]));
        start = end;
    }
    pieces
}

fn with_sorted_keys(value: &Value) -> Result<Value> {
    let each = || value.items()?.iter().map(with_sorted_keys).collect::<Result<Vec<_>>>();
    match value {
        Value::List(_) => Value::list(each()?),
        Value::Tuple(_) => Value::tuple(each()?),
        Value::Dict(dict) if dict.class() == Class::Plain => {
            // Keys that cannot be compared go by the names of their types.
            let by_type = |key: &Value| Value::tuple([key.type_name().into(), key.clone()]);
            let pairs = compare::sorted(dict.pairs()?, false, |(key, _)| Ok(key.clone()))
                .or_else(|_| compare::sorted(dict.pairs()?, false, |(key, _)| by_type(key)))?;
            let pairs = pairs.into_iter().map(|(key, value)| Ok((key, with_sorted_keys(&value)?)));
            Value::dict(pairs.collect::<Result<Vec<_>>>()?)
        }
        _ => Ok(value.clone()),
    }
}
