//! Prints data as Salt's outputters do, byte for byte, with one exception: a character that a
//! terminal would obey is always written as an escape, since the data comes from devices.

mod highstate;
mod nested;
mod pretty;
mod state_view;
#[cfg(test)]
mod tests;
mod yaml;

use std::str::FromStr;

pub use self::state_view::{BadView, StateView};
pub use crate::python::{is_equal, is_truthy, python_repr, python_str, type_name};
use crate::{
    json, python,
    text::{printable, printable_keeping, quoted},
    value::{Map, Value},
};

/// The widest indentation that JSON is given, however much is asked for.
pub const MAX_INDENT: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Nested,
    Json,
    Yaml,
    Txt,
    Highstate,
    Quiet,
    Raw,
    Pprint,
    NewlineValuesOnly,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{} is not an output format; use nested, json, yaml, txt, highstate, quiet, raw, pprint or \
     newline_values_only, or on a master table or csv",
    quoted(.0)
)]
pub struct UnknownFormat(String);

impl FromStr for Format {
    type Err = UnknownFormat;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Ok(match name {
            "nested" => Self::Nested,
            "json" => Self::Json,
            "yaml" => Self::Yaml,
            "txt" | "text" => Self::Txt,
            "highstate" => Self::Highstate,
            "quiet" => Self::Quiet,
            "raw" => Self::Raw,
            "pprint" => Self::Pprint,
            "newline_values_only" => Self::NewlineValuesOnly,
            _ => Err(UnknownFormat(name.into()))?,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    pub format: Format,
    pub colour: bool,
    /// Salt's `--out-indent`, for JSON, YAML and `pprint`. A negative one gives a compact form.
    pub indent: Option<i32>,
}

/// What Salt prints for `value`: whole lines, or nothing.
pub fn render(value: &Value, style: &Style) -> String {
    render_return(value, style, &StateView::default(), false)
}

/// As [`render`], for what a job returned. Salt has other colours for one that `failed`.
pub fn render_return(value: &Value, style: &Style, view: &StateView, failed: bool) -> String {
    let painter = Painter(style.colour);
    let nested = || nested::render(value, 0, painter, failed);
    let mut text = match style.format {
        Format::Nested => nested(),
        Format::Json => render_json(value, style.indent),
        Format::Yaml => yaml::render(value, style.indent),
        Format::Txt => txt(value),
        Format::Highstate => highstate::render(value, painter, view).unwrap_or_else(nested),
        Format::Quiet => String::new(),
        Format::Raw => paragraph(&python_str(value)),
        Format::Pprint => {
            pretty::indented(value, style.indent.unwrap_or(1).clamp(1, MAX_INDENT as i32) as usize)
        }
        Format::NewlineValuesOnly => value.as_map().map_or_else(nested, values_only),
    };
    text.truncate(text.trim_end().len());
    if !text.is_empty() {
        text.push('\n');
    }
    text
}

fn render_json(value: &Value, indent: Option<i32>) -> String {
    let indent = usize::try_from(indent.unwrap_or(4)).ok().map(|step| step.min(MAX_INDENT));
    json::write(value, indent)
}

/// Salt's `txt` format: each line of a value is prefixed with its key, which suits `grep`.
fn txt(value: &Value) -> String {
    let map = match value {
        Value::Map(map) => map,
        Value::Str(text) => return paragraph(text),
        other => return pretty::format(other),
    };
    let mut out = String::new();
    for (key, value) in map.iter() {
        let (key, text) = (python_str(key), python_str(value));
        for line in python::lines(&text) {
            out.extend([&printable(&key), ": ", &printable_keeping(line, &['\t']), "\n"]);
        }
    }
    out
}

/// Each value on a line of its own, or each of its items if it is a list.
fn values_only(map: &Map) -> String {
    let mut out = String::new();
    for (_, value) in map.iter() {
        for item in value.as_list().unwrap_or(std::slice::from_ref(value)) {
            out.extend([&paragraph(&python_str(item)), "\n"]);
        }
    }
    out
}

/// Makes text safe for a terminal, but keeps its tabs and line ends.
pub fn paragraph(text: &str) -> String {
    printable_keeping(&text.replace("\r\n", "\n"), &['\t', '\n']).into_owned()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Colour {
    Red,
    LightRed,
    Green,
    LightYellow,
    Cyan,
}

/// Colours text, or when off leaves it plain.
#[derive(Clone, Copy)]
struct Painter(bool);

impl Painter {
    fn paint(self, colour: Colour, text: &str) -> String {
        let code = match colour {
            _ if !self.0 => return text.into(),
            Colour::Red => "31",
            Colour::LightRed => "1;31",
            Colour::Green => "32",
            Colour::LightYellow => "1;33",
            Colour::Cyan => "36",
        };
        format!("\x1b[0;{code}m{text}\x1b[0;0m")
    }
}

fn spaces(count: usize) -> String {
    " ".repeat(count)
}
