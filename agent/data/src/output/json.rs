//! JSON as Python writes it: keys in their order, and text beyond ASCII as it is.

use std::fmt::Write;

use super::{MAX_INDENT, python_str, spaces};
use crate::{text::is_unsafe, value::Value};

pub(super) fn render(value: &Value, indent: Option<i32>) -> String {
    let step = usize::try_from(indent.unwrap_or(4)).ok().map(|step| step.min(MAX_INDENT));
    let mut json = Json { out: String::new(), step };
    json.value(value, 0);
    json.out
}

struct Json {
    out: String,
    /// `None` puts everything on one line.
    step: Option<usize>,
}

impl Json {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::List(items) => {
                self.out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.separate(index, depth + 1);
                    self.value(item, depth + 1);
                }
                self.close(']', items.len(), depth);
            }
            Value::Map(map) => {
                self.out.push('{');
                for (index, (key, item)) in map.iter().enumerate() {
                    self.separate(index, depth + 1);
                    self.string(&spelling(key));
                    self.out.push_str(": ");
                    self.value(item, depth + 1);
                }
                self.close('}', map.len(), depth);
            }
            Value::Str(_) | Value::Bytes(_) => self.string(&spelling(value)),
            _ => self.out.push_str(&spelling(value)),
        }
    }

    fn separate(&mut self, index: usize, depth: usize) {
        if index > 0 {
            self.out.push_str(if self.step.is_some() { "," } else { ", " });
        }
        if let Some(step) = self.step {
            self.out.extend(["\n", &spaces(step * depth)]);
        }
    }

    fn close(&mut self, bracket: char, len: usize, depth: usize) {
        if len > 0 {
            self.separate(0, depth);
        }
        self.out.push(bracket);
    }

    fn string(&mut self, text: &str) {
        self.out.push('"');
        for c in text.chars() {
            let _ = match c {
                '"' | '\\' => write!(self.out, "\\{c}"),
                '\n' => self.out.write_str("\\n"),
                '\r' => self.out.write_str("\\r"),
                '\t' => self.out.write_str("\\t"),
                '\x08' => self.out.write_str("\\b"),
                '\x0c' => self.out.write_str("\\f"),
                _ if is_unsafe(c) => write!(self.out, "\\u{:04x}", u32::from(c)),
                _ => self.out.write_char(c),
            };
        }
        self.out.push('"');
    }
}

fn spelling(value: &Value) -> String {
    match value {
        Value::Nil => "null".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Float(_) => python_str(value).replace("nan", "NaN").replace("inf", "Infinity"),
        _ => python_str(value),
    }
}
