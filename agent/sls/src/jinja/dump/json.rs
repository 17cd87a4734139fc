//! Python's `json.dumps`.

use std::fmt::Write;

use crate::jinja::{
    error::{Result, fail},
    python::{Arguments, Dict, Value, compare, number, print},
};

/// A wider indentation is narrowed to this, since every line of the result repeats it.
const MAX_JSON_INDENT: usize = 16;

pub(crate) struct Json {
    sorts_keys: bool,
    is_ascii: bool,
    /// What each level of nesting adds. `None` puts everything on one line.
    indent: Option<String>,
    item_separator: String,
    key_separator: String,
}

impl Json {
    pub(crate) fn new(sorts_keys: bool, indent: Option<&Value>) -> Result<Self> {
        let spelt = |indent: &Value| match indent.as_str() {
            Some(text) => Ok(text.chars().take(MAX_JSON_INDENT).collect()),
            None => {
                indent.expect_int().map(|it| " ".repeat(number::count(it).min(MAX_JSON_INDENT)))
            }
        };
        let indent = indent.map(spelt).transpose()?;
        let item_separator = if indent.is_some() { "," } else { ", " }.into();
        Ok(Self { sorts_keys, is_ascii: false, indent, item_separator, key_separator: ": ".into() })
    }

    /// It writes no spaces.
    pub(crate) fn compact() -> Self {
        let (item_separator, key_separator) = (",".into(), ":".into());
        Self { sorts_keys: false, is_ascii: true, indent: None, item_separator, key_separator }
    }

    /// Reads the options of `json.dumps`.
    pub(crate) fn with_options(mut options: Arguments, is_usually_ascii: bool) -> Result<Self> {
        let (sorts, ascii) = (options.take("sort_keys"), options.take("ensure_ascii"));
        let separators = options.take("separators");
        let [indent] = options.bind(["indent"])?;
        let mut json = Self::new(sorts.flag(false)?, indent.given())?;
        json.is_ascii = ascii.flag(is_usually_ascii)?;
        if let Some(pair) = separators.given().map(|pair| pair.unpack(2)).transpose()? {
            json.item_separator = pair[0].expect_str()?.into();
            json.key_separator = pair[1].expect_str()?.into();
        }
        Ok(json)
    }

    pub(crate) fn dump(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.value(&mut out, value, 0).map(|()| out)
    }

    fn value(&self, out: &mut String, value: &Value, depth: usize) -> Result<()> {
        print::check_size(out)?;
        match value {
            Value::Str(text) | Value::Markup(text) => self.string(out, text),
            Value::List(items) | Value::Tuple(items) => {
                out.push('[');
                for (index, item) in items.read().iter().enumerate() {
                    self.separate(out, index, depth + 1);
                    self.value(out, item, depth + 1)?;
                }
                self.close(out, ']', items.len(), depth);
            }
            Value::Dict(dict) => self.object(out, dict, depth)?,
            _ => out.push_str(&scalar(value)?),
        }
        Ok(())
    }

    fn object(&self, out: &mut String, dict: &Dict, depth: usize) -> Result<()> {
        let mut pairs = dict.pairs()?;
        if self.sorts_keys {
            pairs = compare::sorted(pairs, false, |(key, _)| Ok(key.clone()))?;
        }
        out.push('{');
        for (index, (key, value)) in pairs.iter().enumerate() {
            self.separate(out, index, depth + 1);
            match key.as_str() {
                Some(text) => self.string(out, text),
                None => self.string(out, &scalar(key)?),
            }
            out.push_str(&self.key_separator);
            self.value(out, value, depth + 1)?;
        }
        self.close(out, '}', pairs.len(), depth);
        Ok(())
    }

    fn separate(&self, out: &mut String, index: usize, depth: usize) {
        out.push_str(if index > 0 { &self.item_separator } else { "" });
        if let Some(indent) = &self.indent {
            out.extend(["\n", &indent.repeat(depth)]);
        }
    }

    fn close(&self, out: &mut String, bracket: char, len: usize, depth: usize) {
        if len > 0 {
            self.separate(out, 0, depth);
        }
        out.push(bracket);
    }

    fn string(&self, out: &mut String, text: &str) {
        out.push('"');
        for c in text.chars() {
            match c {
                '"' | '\\' => out.extend(['\\', c]),
                '\n' => out.push_str("\\n"),
                '\r' => out.push_str("\\r"),
                '\t' => out.push_str("\\t"),
                '\x08' => out.push_str("\\b"),
                '\x0c' => out.push_str("\\f"),
                _ if c < ' ' || self.is_ascii && c > '~' => {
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

fn scalar(value: &Value) -> Result<String> {
    Ok(match value.defined()? {
        Value::None => "null".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => {
            print::float(*number).replace("nan", "NaN").replace("inf", "Infinity")
        }
        _ => return fail!("Object of type {} is not JSON serializable", value.type_name()),
    })
}
