//! Values to text and back: Python's `str()`, JSON and YAML.

use std::fmt::{self, Write};

use minijinja::{Value, value::ValueKind};
use skosh_data::{
    json::{self, Dialect},
    output,
    output::{Format, Style, python_str},
    value::{Map, Value as Plain},
    yaml,
};

use super::{
    Result,
    data::{self, export},
    fail,
};

/// A wider indentation is narrowed to this, since every line of the result repeats it.
const MAX_JSON_INDENT: usize = 16;

/// Python's `str()`.
pub(super) fn text(value: &Value) -> Result<String> {
    match value.kind() {
        ValueKind::Seq if value.is_tuple() => {
            let list = python_str(&export(value)?);
            let comma = if value.len() == Some(1) { "," } else { "" };
            Ok(format!("({}{comma})", &list[1..list.len() - 1]))
        }
        // An imported template is a map too, but it is printed as its output.
        ValueKind::Map if value.downcast_object_ref::<data::Dict>().is_none() => {
            let mut out = String::new();
            write!(out, "{value}").or_else(|_| fail("a value is too large"))?;
            Ok(out)
        }
        _ => Ok(python_str(&export(value)?)),
    }
}

/// Formats an operand of `~`. That cannot fail, so a value past the limits is replaced by the
/// error.
pub(super) fn display(value: &Value, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(&text(value).unwrap_or_else(|error| format!("<{error}>")))
}

/// What `{{ }}` prints. In a dict Salt spells a line break so that YAML reads it back as one.
pub(super) fn printed(value: &Value) -> Result<String> {
    fn nested(plain: &Plain, in_dict: bool) -> String {
        match plain {
            Plain::Str(text) if in_dict && text.contains(['\n', '\r', '\t']) => quoted(text),
            Plain::List(items) => format!("[{}]", join(items.iter().map(|v| nested(v, false)))),
            Plain::Map(map) => {
                let pair = |(k, v): &(_, _)| format!("{}: {}", nested(k, false), nested(v, true));
                format!("{{{}}}", join(map.iter().map(pair)))
            }
            Plain::Str(_) => {
                let list = python_str(&Plain::List(vec![plain.clone()]));
                list[1..list.len() - 1].to_owned()
            }
            _ => python_str(plain),
        }
    }
    let is_list = data::is_sequence(value) && !value.is_tuple();
    if is_list || value.downcast_object_ref::<data::Dict>().is_some() {
        return Ok(nested(&export(value)?, false));
    }
    text(value)
}

fn join(parts: impl Iterator<Item = String>) -> String {
    parts.collect::<Vec<_>>().join(", ")
}

/// Puts text in double quotes, in a form that both JSON and YAML read.
pub(super) fn quoted(text: &str) -> String {
    Dialect::Template { ascii: false }.quote(text)
}

pub(super) fn sorted(mut plain: Plain) -> Plain {
    fn sort(plain: &mut Plain) {
        match plain {
            Plain::List(items) => items.iter_mut().for_each(sort),
            Plain::Map(Map(pairs)) => {
                pairs.sort_by_cached_key(|(key, _)| (key.as_int(), python_str(key)));
                pairs.iter_mut().for_each(|(_, value)| sort(value));
            }
            _ => {}
        }
    }
    sort(&mut plain);
    plain
}

/// Python's `json.dumps`.
pub(super) fn dump_json(plain: &Plain, indent: Option<usize>, ascii: bool) -> String {
    let indent = indent.map(|width| width.min(MAX_JSON_INDENT));
    json::Writer { dialect: Dialect::Template { ascii }, indent }.write(plain)
}

/// YAML on one line.
pub(super) fn flow_yaml(plain: &Plain, nested: bool) -> String {
    let child = |plain| flow_yaml(plain, true);
    match plain {
        Plain::List(items) => format!("[{}]", join(items.iter().map(child))),
        Plain::Map(map) => {
            format!("{{{}}}", join(map.iter().map(|(k, v)| format!("{}: {}", child(k), child(v)))))
        }
        Plain::Str(text) if text.contains(char::is_control) => quoted(text),
        Plain::Str(text) => {
            let special = nested && text.contains([',', '[', ']', '{', '}', '?', ':']);
            if special || block_yaml(plain) != *text {
                format!("'{}'", text.replace('\'', "''"))
            } else {
                text.clone()
            }
        }
        _ => block_yaml(plain).replace('\n', " "),
    }
}

pub(super) fn block_yaml(plain: &Plain) -> String {
    let text = output::render(plain, &Style { format: Format::Yaml, colour: false, indent: None });
    text.trim_end().trim_end_matches("\n...").to_owned()
}

pub(super) fn load_yaml(text: &str) -> Result<Value> {
    match yaml::load(text) {
        Ok(plain) => Ok(data::import(&plain)),
        Err(error) => fail(error.to_string()),
    }
}

pub(super) fn load_json(text: &str) -> Result<Value> {
    json::parse(text).map(|plain| data::import(&plain)).or_else(fail)
}
