//! Values to text and back: Python's `str()`, JSON and YAML.

use std::fmt::{self, Write};

use minijinja::{Value, value::ValueKind};
use skosh_data::{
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
use crate::MAX_DEPTH;

/// Python's `str()`.
pub(super) fn text(value: &Value) -> Result<String> {
    match value.kind() {
        ValueKind::Seq if value.is_tuple() => {
            let list = python_str(&export(value)?);
            let comma = if value.len() == Some(1) { "," } else { "" };
            Ok(format!("({}{comma})", &list[1..list.len() - 1]))
        }
        // An imported template is a map too, but stands for its output.
        ValueKind::Map if value.downcast_object_ref::<data::Dict>().is_none() => {
            let mut out = String::new();
            write!(out, "{value}").or_else(|_| fail("a value is too large"))?;
            Ok(out)
        }
        _ => Ok(python_str(&export(value)?)),
    }
}

/// What `~` joins. It has no way to fail, so a value past the limits is shown as the reason.
pub(super) fn display(value: &Value, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(&text(value).unwrap_or_else(|error| format!("<{error}>")))
}

/// What `{{ }}` prints. In a dict Salt spells a line break so that YAML reads it back as one.
pub(super) fn printed(value: &Value) -> Result<String> {
    fn nested(plain: &Plain, in_dict: bool) -> String {
        match plain {
            Plain::Str(text) if in_dict && text.contains(['\n', '\r', '\t']) => quoted(text, false),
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

/// In double quotes, as both JSON and YAML read it.
pub(super) fn quoted(text: &str, ascii: bool) -> String {
    let mut out = String::new();
    for c in serde_json::Value::from(text).to_string().chars() {
        if c > '~' && (ascii || c.is_control()) {
            out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            out.push(c);
        }
    }
    out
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
#[derive(Clone, Copy)]
pub(super) struct Json {
    pub(super) indent: Option<usize>,
    pub(super) ascii: bool,
}

impl Json {
    pub(super) fn dump(self, plain: &Plain, level: usize) -> String {
        let group = |open, parts: Vec<String>, close| match self.indent {
            Some(width) if !parts.is_empty() => {
                let line = |level| format!("\n{}", " ".repeat(width.min(16) * level));
                let parts = parts.join(&format!(",{}", line(level + 1)));
                format!("{open}{}{parts}{}{close}", line(level + 1), line(level))
            }
            _ => format!("{open}{}{close}", parts.join(", ")),
        };
        match plain {
            Plain::Nil => "null".to_owned(),
            Plain::Bool(truth) => truth.to_string(),
            Plain::Int(_) | Plain::Float(_) => python_str(plain),
            Plain::Str(_) | Plain::Bytes(_) => {
                quoted(&String::from_utf8_lossy(plain.as_bytes().unwrap_or_default()), self.ascii)
            }
            Plain::List(items) => {
                group('[', items.iter().map(|item| self.dump(item, level + 1)).collect(), ']')
            }
            Plain::Map(map) => {
                let pair = |(key, value): &(Plain, Plain)| {
                    let key = key.as_str().map_or_else(|| self.dump(key, 0), str::to_owned);
                    format!("{}: {}", quoted(&key, self.ascii), self.dump(value, level + 1))
                };
                group('{', map.iter().map(pair).collect(), '}')
            }
        }
    }
}

/// YAML on one line.
pub(super) fn flow_yaml(plain: &Plain, nested: bool) -> String {
    let child = |plain| flow_yaml(plain, true);
    match plain {
        Plain::List(items) => format!("[{}]", join(items.iter().map(child))),
        Plain::Map(map) => {
            format!("{{{}}}", join(map.iter().map(|(k, v)| format!("{}: {}", child(k), child(v)))))
        }
        Plain::Str(text) if text.contains(char::is_control) => quoted(text, false),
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

pub(crate) fn parse_json(text: &str) -> std::result::Result<Plain, String> {
    fn convert(json: serde_json::Value, level: usize) -> Option<Plain> {
        use serde_json::Value::*;
        let child = |json| if level < MAX_DEPTH { convert(json, level + 1) } else { None };
        Some(match json {
            Null => Plain::Nil,
            Bool(truth) => truth.into(),
            Number(number) => number.as_i64().map_or(number.as_f64().into(), Plain::Int),
            String(text) => text.into(),
            Array(items) => items.into_iter().map(child).collect::<Option<_>>()?,
            Object(map) => {
                let pairs = map.into_iter().map(|(key, value)| Some((key.into(), child(value)?)));
                Map(pairs.collect::<Option<_>>()?).into()
            }
        })
    }
    let json = serde_json::from_str(text).map_err(|error| format!("bad JSON: {error}"))?;
    convert(json, 0).ok_or_else(|| format!("the JSON nests deeper than {MAX_DEPTH} levels"))
}

pub(super) fn load_json(text: &str) -> Result<Value> {
    parse_json(text).map(|plain| data::import(&plain)).or_else(fail)
}
