//! Python's `str()` and `repr()`, and what `{{ }}` prints in Salt.

use skosh_data::{output::python_repr, value::Value as Plain};

use super::{Class, Dict, Text, Value};
use crate::{
    MAX_TEXT,
    jinja::{
        budget,
        dump::yaml,
        error::{Result, fail},
    },
};

/// Python's `str()`.
pub(crate) fn str(value: &Value) -> Result<Text> {
    match value.usable()? {
        Value::Str(text) | Value::Markup(text) => Ok(text.clone()),
        Value::Undefined(_) => Ok("".into()),
        Value::Object(object) => object.text().map_or_else(|| repr(value).map(Text::from), Ok),
        _ => repr(value).map(Text::from),
    }
}

pub(crate) fn repr(value: &Value) -> Result<String> {
    Printer { out: String::new(), is_output: false }.finish(value)
}

/// Python's `ascii()`.
pub(crate) fn ascii(value: &Value) -> Result<String> {
    let spelt = |c: char| if c.is_ascii() { c.into() } else { hex_escape(c) };
    Ok(repr(value)?.chars().map(spelt).collect())
}

/// A character as `\xe9`, `\u20ac` or `\U0001f600`.
pub(crate) fn hex_escape(c: char) -> String {
    match u32::from(c) {
        code @ ..=0xff => format!("\\x{code:02x}"),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    }
}

/// What `{{ }}` prints. Salt prints every kind of dict alike, and spells a line break in one so
/// that YAML reads it back.
pub(crate) fn output(value: &Value) -> Result<Text> {
    match value {
        Value::List(_) | Value::Tuple(_) | Value::Dict(_) => {
            Printer { out: String::new(), is_output: true }.finish(value).map(Text::from)
        }
        _ => str(value),
    }
}

pub(crate) fn float(number: f64) -> String {
    python_repr(&Plain::Float(number))
}

pub(crate) fn quote(text: &str) -> String {
    python_repr(&text.into())
}

/// The value as text that is safe in HTML. Markup is so already.
pub(crate) fn escape(value: &Value) -> Result<Text> {
    if is_markup(value) { str(value) } else { Ok(escape_text(&str(value)?).into()) }
}

/// The output of an imported template counts as markup too.
pub(crate) fn is_markup(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.text().is_some(),
        _ => matches!(value, Value::Markup(_)),
    }
}

pub(crate) fn escape_text(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('\'', "&#39;"), ('"', "&#34;")];
    entities.into_iter().fold(text.to_owned(), |text, (c, entity)| text.replace(c, entity))
}

/// Call this while writing a value out, since a list that holds another twice doubles at each
/// level.
pub(crate) fn check_size(written: &str) -> Result<()> {
    if written.len() > MAX_TEXT { fail!("a value is too large to print") } else { budget::spend(1) }
}

struct Printer {
    out: String,
    is_output: bool,
}

impl Printer {
    fn finish(mut self, value: &Value) -> Result<String> {
        self.value(value)?;
        budget::scan(self.out.len())?;
        Ok(self.out)
    }

    fn value(&mut self, value: &Value) -> Result<()> {
        check_size(&self.out)?;
        let text = match value.usable()? {
            Value::Undefined(_) => "Undefined".into(),
            Value::None => "None".into(),
            Value::Bool(truth) => python_repr(&Plain::Bool(*truth)),
            Value::Int(number) => number.to_string(),
            Value::Float(number) => float(*number),
            Value::Str(text) => quote(text),
            Value::Markup(text) => format!("Markup({})", quote(text)),
            Value::Bytes(bytes) => python_repr(&Plain::Bytes(bytes.to_vec())),
            Value::List(items) => return self.items("[", &items.read(), "]"),
            Value::Tuple(items) if items.len() == 1 => return self.items("(", &items.read(), ",)"),
            Value::Tuple(items) => return self.items("(", &items.read(), ")"),
            Value::Dict(dict) => return self.dict(dict),
            Value::Set(set) if set.len() == 0 => "set()".into(),
            Value::Set(set) => return self.items("{", &set.members(), "}"),
            Value::View(_, dict) => {
                let prefix = if dict.class() == Class::Ordered { "o" } else { "" };
                format!("{prefix}{}({})", value.type_name(), repr(&Value::list(value.items()?)?)?)
            }
            Value::Range(it) if it.step == 1 => format!("range({}, {})", it.start, it.stop),
            Value::Range(it) => format!("range({}, {}, {})", it.start, it.stop, it.step),
            Value::Namespace(dict) => format!("<Namespace {}>", repr(&dict.clone().into())?),
            Value::Generator(_) => {
                return fail!("printing a generator is not supported: add `| list`");
            }
            Value::Object(object) => {
                return fail!("printing a '{}' object is not supported", object.type_name());
            }
        };
        self.out.push_str(&text);
        Ok(())
    }

    fn items(&mut self, open: &str, items: &[Value], close: &str) -> Result<()> {
        self.out.push_str(open);
        for (index, item) in items.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(item)?;
        }
        self.out.push_str(close);
        Ok(())
    }

    fn dict(&mut self, dict: &Dict) -> Result<()> {
        if dict.class() == Class::Ordered && !self.is_output {
            let pairs = Value::View(super::View::Items, dict.clone()).items()?;
            return match pairs.is_empty() {
                true => self.items("OrderedDict(", &[], ")"),
                false => self.items("OrderedDict([", &pairs, "])"),
            };
        }
        self.out.push('{');
        for (index, (key, value)) in dict.pairs()?.iter().enumerate() {
            self.out.push_str(if index > 0 { ", " } else { "" });
            self.value(key)?;
            self.out.push_str(": ");
            match value {
                Value::Str(text) | Value::Markup(text)
                    if self.is_output && text.contains(['\n', '\r', '\t']) =>
                {
                    self.out.push_str(&yaml::double_quoted(text, yaml::Unicode::Kept));
                }
                _ => self.value(value)?,
            }
        }
        self.out.push('}');
        Ok(())
    }
}
