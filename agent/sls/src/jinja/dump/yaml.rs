//! PyYAML's `dump`: this half makes a document's nodes, and `yaml_emitter` lays them out.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use base64ct::{Base64, Encoding};
use skosh_data::regex::{Flags, Regex};

use super::yaml_emitter::{Collection, Emitter, Node, escape};
use crate::jinja::{
    budget,
    error::{Result, fail},
    python::{Arguments, Class, Dict, Value, compare, number, print},
};

/// What happens to characters beyond ASCII.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Unicode {
    Kept,
    Escaped,
}

/// Which dicts have their keys sorted.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sorting {
    All,
    Unordered,
    None,
}

pub(crate) struct Yaml {
    /// Whether lists and dicts are written in brackets. With `None`, only the innermost are.
    pub(crate) is_flow: Option<bool>,
    pub(crate) unicode: Unicode,
    pub(crate) sorting: Sorting,
    pub(crate) indent: usize,
    pub(crate) width: usize,
}

impl Default for Yaml {
    /// The options of Salt's `yaml` filter.
    fn default() -> Self {
        let (unicode, sorting) = (Unicode::Kept, Sorting::Unordered);
        Self { is_flow: Some(true), unicode, sorting, indent: 2, width: 80 }
    }
}

impl Yaml {
    /// Reads the options of PyYAML's `dump`, which passes over an indent or width that it cannot use.
    pub(crate) fn with_options(options: Arguments) -> Result<Self> {
        let [flow, indent, width, unicode, sorts] = options.bind([
            "default_flow_style",
            "indent",
            "width",
            "allow_unicode",
            "sort_keys",
        ])?;
        let indent = indent.optional_int()?.filter(|indent| (2..10).contains(indent)).unwrap_or(2);
        let width =
            width.optional_int()?.filter(|width| !(0..=indent * 2).contains(width)).unwrap_or(80);
        Ok(Self {
            is_flow: flow.given().map(Value::is_true).transpose()?,
            unicode: if unicode.flag(false)? { Unicode::Kept } else { Unicode::Escaped },
            sorting: if sorts.flag(true)? { Sorting::All } else { Sorting::None },
            indent: number::count(indent),
            width: width.try_into().unwrap_or(usize::MAX),
        })
    }

    /// The result has no line break at its end.
    pub(crate) fn dump(&self, value: &Value) -> Result<String> {
        let mut builder = Builder { options: self, seen: HashSet::new(), anchors: HashMap::new() };
        let root = builder.node(value)?;
        Emitter::emit(self, &builder.anchors, &root)
    }
}

struct Builder<'a> {
    options: &'a Yaml,
    seen: HashSet<usize>,
    /// The number of each list or dict that occurs twice, by its identity.
    anchors: HashMap<usize, usize>,
}

impl Builder<'_> {
    fn node(&mut self, value: &Value) -> Result<Node> {
        budget::spend(1)?;
        let identity = match value.defined()? {
            Value::Str(text) => {
                return Ok(Node::Text { text: text.clone(), is_ambiguous: is_ambiguous(text) });
            }
            Value::Bytes(bytes) => return Ok(Node::Binary(base64_lines(bytes))),
            Value::List(list) | Value::Tuple(list) => list.identity(),
            Value::Dict(dict) | Value::Set(dict) => dict.identity(),
            _ => return word(value).map(Node::Word),
        };
        let is_empty_tuple = matches!(value, Value::Tuple(items) if items.len() == 0);
        if !is_empty_tuple && !self.seen.insert(identity) {
            let number = self.anchors.len() + 1;
            return Ok(Node::Alias(*self.anchors.entry(identity).or_insert(number)));
        }
        let (children, is_mapping) = match value {
            Value::Dict(dict) | Value::Set(dict) => (self.keys_and_values(dict)?, true),
            _ => (value.items()?, false),
        };
        let children = children.iter().map(|child| self.node(child)).collect::<Result<Vec<_>>>()?;
        let is_innermost =
            children.iter().all(|it| matches!(it, Node::Word(_) | Node::Text { .. }));
        let is_flow = self.options.is_flow.unwrap_or(is_innermost) || children.is_empty();
        let tag = matches!(value, Value::Set(_)).then_some("!!set");
        Ok(Node::Collection(Collection { identity, tag, is_mapping, is_flow, children }))
    }

    fn keys_and_values(&self, dict: &Dict) -> Result<Vec<Value>> {
        let mut pairs = dict.pairs()?;
        let sorting = self.options.sorting;
        if sorting == Sorting::All || sorting == Sorting::Unordered && dict.class() == Class::Plain
        {
            // Keys that cannot be compared stay as they are.
            pairs =
                compare::sorted(pairs.clone(), false, |(key, _)| Ok(key.clone())).unwrap_or(pairs);
        }
        Ok(pairs.into_iter().flat_map(|(key, value)| [key, value]).collect())
    }
}

/// How `None`, a truth or a number is written.
pub(crate) fn word(value: &Value) -> Result<String> {
    Ok(match value.defined()? {
        Value::None => "null".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Int(number) => number.to_string(),
        Value::Float(number) => match print::float(*number) {
            text if text.contains('.') => text,
            text => text.replace('e', ".0e").replace("inf", ".inf").replace("nan", ".nan"),
        },
        // Salt writes `NULL` for these, which nobody means.
        _ => return fail!("writing a '{}' object as YAML is not supported", value.type_name()),
    })
}

pub(crate) fn base64_lines(bytes: &[u8]) -> String {
    bytes.chunks(57).map(|chunk| Base64::encode_string(chunk) + "\n").collect()
}

/// The numbers and times of YAML 1.1.
static NUMERIC: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"
        [-+]? (?: 0b[01_]+ | 0[0-7_]* | 0x[\da-fA-F_]+ | [1-9][\d_]* (?::[0-5]?\d)* )
      | (?: [-+]? \d[\d_]* \. | \.\d ) [\d_]* (?:[eE][-+]\d+)?
      | [-+]? \d[\d_]* (?::[0-5]?\d)+ \.[\d_]*
      | [-+]? \.(?:inf|Inf|INF) | \.(?:nan|NaN|NAN)
      | \d{4}-\d\d-\d\d
      | \d{4}-\d\d?-\d\d? (?:[Tt]|[ \t]+) \d\d?:\d\d:\d\d (?:\.\d*)?
        (?: [ \t]* (?: Z | [-+]\d\d?(?::\d\d)? ) )?";
    Regex::new(pattern, Flags::VERBOSE | Flags::ASCII).ok()
});

/// Whether the text would be read as something else if it had no quotes.
fn is_ambiguous(text: &str) -> bool {
    if text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return NUMERIC.as_ref().is_none_or(|numeric| !matches!(numeric.fullmatch(text), Ok(None)));
    }
    let words = "yes Yes YES no No NO true True TRUE false False FALSE on On ON off Off OFF \
                 null Null NULL ~ << =";
    text.is_empty() || text.len() <= 5 && words.split(' ').any(|word| word == text)
}

/// The text in double quotes, on one line.
pub(crate) fn double_quoted(text: &str, unicode: Unicode) -> String {
    let spelt = |c: char| escape(c, unicode).unwrap_or_else(|| c.into());
    format!("\"{}\"", text.chars().map(spelt).collect::<String>())
}

/// The text in single quotes, where a run of line breaks needs one more.
pub(crate) fn single_quoted(text: &str) -> String {
    let (mut out, mut previous) = (String::from("'"), None);
    for c in text.chars() {
        if c == '\'' || c == '\n' && previous != Some('\n') {
            out.push(c);
        }
        out.push(c);
        previous = Some(c);
    }
    out + "'"
}
