//! Writes JSON as Salt's outputter does, with keys in their order.
//!
//! Anything that a terminal would obey is escaped, bytes are shown as Python's `b'..'`, and floats
//! may be `NaN` or `Infinity`.

use std::{fmt::Write, iter};

use crate::{python::python_str, text::is_unsafe, value::Value};

/// `indent` is the spaces for each level of nesting. `None` puts everything on one line.
pub fn write(value: &Value, indent: Option<usize>) -> String {
    let mut writer = Writer { out: String::new(), indent };
    writer.value(value, 0);
    writer.out
}

struct Writer {
    out: String,
    indent: Option<usize>,
}

impl Writer {
    fn value(&mut self, value: &Value, depth: usize) {
        match value {
            Value::Nil => self.out.push_str("null"),
            Value::Bool(truth) => self.out.push_str(if *truth { "true" } else { "false" }),
            Value::Int(_) => self.out.push_str(&python_str(value)),
            Value::Float(_) => {
                self.out += &python_str(value).replace("nan", "NaN").replace("inf", "Infinity");
            }
            Value::Str(text) => self.string(text),
            Value::Bytes(_) => self.string(&python_str(value)),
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
                    self.key(key);
                    self.out.push_str(": ");
                    self.value(item, depth + 1);
                }
                self.close('}', map.len(), depth);
            }
        }
    }

    /// JSON has only strings as keys, so any other key is spelt out inside one.
    fn key(&mut self, key: &Value) {
        match key {
            Value::Str(text) => self.string(text),
            Value::Bytes(_) | Value::List(_) | Value::Map(_) => self.string(&python_str(key)),
            _ => self.string(&write(key, None)),
        }
    }

    fn separate(&mut self, index: usize, depth: usize) {
        if index > 0 {
            self.out.push_str(if self.indent.is_some() { "," } else { ", " });
        }
        if let Some(indent) = self.indent {
            self.out.push('\n');
            self.out.extend(iter::repeat_n(' ', indent * depth));
        }
    }

    fn close(&mut self, bracket: char, len: usize, depth: usize) {
        if len > 0 {
            self.separate(0, depth);
        }
        self.out.push(bracket);
    }

    fn string(&mut self, text: &str) {
        let out = &mut self.out;
        out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\x08' => out.push_str("\\b"),
                '\x0c' => out.push_str("\\f"),
                _ if is_unsafe(c) => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        let _ = write!(out, "\\u{unit:04x}");
                    }
                }
                _ => out.push(c),
            }
        }
        out.push('"');
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn what_json_lacks_is_spelt_as_in_python() {
        let items = vec!["😀\u{202e}\x7f".into(), Value::Bytes(b"a".into()), f64::INFINITY.into()];
        let written = write(&map! { true => items }, None);
        assert_eq!(written, r#"{"true": ["😀\u202e\u007f", "b'a'", Infinity]}"#);
    }
}
