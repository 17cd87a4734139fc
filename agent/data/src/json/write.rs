//! Writes JSON as Python's `json.dumps` does, with keys in their order.

use std::{fmt::Write, iter};

use crate::{python::python_str, text::is_unsafe, value::Value};

/// Says which characters are escaped, and how the values that JSON lacks are spelt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Salt's JSON outputter. Anything that a terminal would obey is escaped, bytes are shown as
    /// Python's `b'..'`, and floats may be `NaN` or `Infinity`.
    Outputter,
    /// Jinja's filters. Control characters are escaped, and with `ascii` so is everything beyond
    /// ASCII. Bytes are read as UTF-8, and floats may be `nan` or `inf`.
    Template { ascii: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Writer {
    pub dialect: Dialect,
    /// The spaces for each level of nesting. `None` puts everything on one line.
    pub indent: Option<usize>,
}

impl Writer {
    pub fn write(self, value: &Value) -> String {
        let mut out = String::new();
        self.value(&mut out, value, 0);
        out
    }

    fn value(self, out: &mut String, value: &Value, depth: usize) {
        let is_outputter = self.dialect == Dialect::Outputter;
        match value {
            Value::Nil => out.push_str("null"),
            Value::Bool(truth) => out.push_str(if *truth { "true" } else { "false" }),
            Value::Float(_) if is_outputter => {
                out.push_str(&python_str(value).replace("nan", "NaN").replace("inf", "Infinity"));
            }
            Value::Int(_) | Value::Float(_) => out.push_str(&python_str(value)),
            Value::Str(text) => self.dialect.push_string(out, text),
            Value::Bytes(_) if is_outputter => self.dialect.push_string(out, &python_str(value)),
            Value::Bytes(bytes) => self.dialect.push_string(out, &String::from_utf8_lossy(bytes)),
            Value::List(items) => {
                out.push('[');
                for (index, item) in items.iter().enumerate() {
                    self.separate(out, index, depth + 1);
                    self.value(out, item, depth + 1);
                }
                self.close(out, ']', items.len(), depth);
            }
            Value::Map(map) => {
                out.push('{');
                for (index, (key, item)) in map.iter().enumerate() {
                    self.separate(out, index, depth + 1);
                    self.key(out, key);
                    out.push_str(": ");
                    self.value(out, item, depth + 1);
                }
                self.close(out, '}', map.len(), depth);
            }
        }
    }

    /// JSON has only strings as keys, so any other key is spelt out inside one.
    fn key(self, out: &mut String, key: &Value) {
        match (key, self.dialect) {
            (Value::Str(text), dialect) => dialect.push_string(out, text),
            (Value::Bytes(_) | Value::List(_) | Value::Map(_), Dialect::Outputter) => {
                self.dialect.push_string(out, &python_str(key));
            }
            (_, dialect) => dialect.push_string(out, &self.write(key)),
        }
    }

    fn separate(self, out: &mut String, index: usize, depth: usize) {
        if index > 0 {
            out.push_str(if self.indent.is_some() { "," } else { ", " });
        }
        if let Some(indent) = self.indent {
            out.push('\n');
            out.extend(iter::repeat_n(' ', indent * depth));
        }
    }

    fn close(self, out: &mut String, bracket: char, len: usize, depth: usize) {
        if len > 0 {
            self.separate(out, 0, depth);
        }
        out.push(bracket);
    }
}

impl Dialect {
    /// Puts `text` in double quotes. YAML reads the result as JSON does.
    pub fn quote(self, text: &str) -> String {
        let mut out = String::new();
        self.push_string(&mut out, text);
        out
    }

    fn push_string(self, out: &mut String, text: &str) {
        out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\x08' => out.push_str("\\b"),
                '\x0c' => out.push_str("\\f"),
                _ if self.escapes(c) => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        let _ = write!(out, "\\u{unit:04x}");
                    }
                }
                _ => out.push(c),
            }
        }
        out.push('"');
    }

    fn escapes(self, c: char) -> bool {
        match self {
            Self::Outputter => is_unsafe(c),
            Self::Template { ascii } => c.is_control() || ascii && !c.is_ascii(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn the_dialects_differ_in_escapes_bytes_and_floats() {
        let items = vec!["😀\u{202e}\x7f".into(), Value::Bytes(b"a".into()), f64::INFINITY.into()];
        let value = map! { true => items };
        let write = |dialect| Writer { dialect, indent: None }.write(&value);
        assert_eq!(write(Dialect::Outputter), r#"{"true": ["😀\u202e\u007f", "b'a'", Infinity]}"#);
        assert_eq!(
            write(Dialect::Template { ascii: true }),
            r#"{"true": ["\ud83d\ude00\u202e\u007f", "a", inf]}"#
        );
        assert_eq!(Dialect::Template { ascii: false }.quote("\u{202e}\n"), "\"\u{202e}\\n\"");
    }
}
