//! YAML as Salt reads it. The syntax is `granit-parser`'s; the meaning is given here.

pub(crate) mod scalar;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::{
    text::{printable, quoted},
    value::{Map, Value},
};

/// The longest document, in bytes.
pub const MAX_LEN: usize = 4 << 20;
/// The deepest nesting. It leaves room to wrap a document in a message.
pub const MAX_DEPTH: usize = skosh_core::value::MAX_DEPTH - 4;
/// The most memory that a document's values may take, in bytes, with every alias expanded.
pub const MAX_WEIGHT: usize = 16 << 20;
/// What one value counts for, apart from its text. It is a constant so that every machine has the
/// same limit.
pub(crate) const NODE_WEIGHT: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub line: usize,
    pub message: String,
}

/// A value with its line number and its original spelling.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub line: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `text` serves settings that must be text whatever they look like, such as an id of `0777` or
    /// `no`.
    Scalar {
        value: Value,
        text: String,
    },
    List(Vec<Node>),
    /// Keys are scalars, and no two are equal.
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn to_value(&self) -> Value {
        self.convert(false)
    }

    /// The value with every scalar as the text that was written.
    pub fn to_text_value(&self) -> Value {
        self.convert(true)
    }

    fn convert(&self, as_text: bool) -> Value {
        match &self.kind {
            Kind::Scalar { text, .. } if as_text => text.as_str().into(),
            Kind::Scalar { value, .. } => value.clone(),
            Kind::List(items) => items.iter().map(|item| item.convert(as_text)).collect(),
            Kind::Map(pairs) => {
                let pairs = pairs.iter().map(|(k, v)| (k.convert(as_text), v.convert(as_text)));
                Map(pairs.collect()).into()
            }
        }
    }

    /// A scalar as it was written, less its quotes.
    pub fn text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &self.kind { Some(text) } else { None }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self.kind, Kind::Scalar { value: Value::Nil, .. })
    }

    /// The weight and the depth of this node with all that it holds.
    fn measure(&self) -> (usize, usize) {
        let add = |(weight, depth): (usize, usize), child: &Self| {
            let (its_weight, its_depth) = child.measure();
            (weight + its_weight, depth.max(its_depth + 1))
        };
        match &self.kind {
            Kind::Scalar { text, .. } => (NODE_WEIGHT + text.len(), 0),
            Kind::List(items) => items.iter().fold((NODE_WEIGHT, 1), add),
            Kind::Map(pairs) => {
                pairs.iter().fold((NODE_WEIGHT, 1), |sum, (k, v)| add(add(sum, k), v))
            }
        }
    }
}

/// The value of a document. An empty one is [`Value::Nil`].
pub fn load(text: &str) -> Result<Value, Error> {
    parse(text, 1).map(|node| node.to_value())
}

/// Reads a document whose lines are numbered from `first_line`.
pub fn parse(text: &str, first_line: usize) -> Result<Node, Error> {
    read(text, first_line, false)
}

/// The value of another program's document, which is to be written back. `0640` is octal there, and
/// a value that would come back as another is refused.
pub fn load_exact(text: &str) -> Result<Value, Error> {
    read(text, 1, true).map(|node| node.to_value())
}

fn read(text: &str, first_line: usize, is_exact: bool) -> Result<Node, Error> {
    let options = granit_parser::options! {
        emit_comments: false,
        emit_anchor_events: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    let parser = Parser::new_from_str_with_options(text, options);
    let (line, anchors) = (first_line, Vec::new());
    Builder { parser, text, is_exact, first_line, line, anchors, weight: 0 }.document()
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    is_exact: bool,
    first_line: usize,
    /// The line of the latest event.
    line: usize,
    /// Anchored nodes, indexed by the parser's anchor number. Each is `None` until it is complete.
    anchors: Vec<Option<Node>>,
    weight: usize,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Node, Error> {
        if self.text.len() > MAX_LEN {
            return Err(self.error(format!("it is longer than {} MiB; split it", MAX_LEN >> 20)));
        }
        // The parser would take a NUL for the end of the text, and silently drop the rest.
        let is_refused = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}');
        if let Some((at, c)) = self.text.char_indices().find(|&(_, c)| is_refused(c)) {
            self.line += self.text[..at].matches('\n').count();
            let code = u32::from(c);
            return Err(
                self.error(format!("it holds the control character U+{code:04X}; remove it"))
            );
        }
        let mut root = None;
        loop {
            match self.next()? {
                Event::StreamEnd { .. } => break,
                Event::DocumentStart { .. } if root.is_some() => {
                    return Err(self.error("a second document begins; remove the '---'".into()));
                }
                event if event.is_node() => root = Some(self.node(event, 0)?),
                _ => {}
            }
        }
        let empty = Kind::Scalar { value: Value::Nil, text: String::new() };
        Ok(root.unwrap_or(Node { line: self.first_line, kind: empty }))
    }

    fn next(&mut self) -> Result<Event<'a>, Error> {
        match self.parser.next_event() {
            // YAML 1.2 allows more in a name than Salt does, and would read `&&` as nothing.
            Some(Ok((Event::Anchor { name, .. }, _))) => {
                if name.bytes().all(|b| b.is_ascii_alphanumeric() || matches!(b, b'-' | b'_')) {
                    return self.next();
                }
                Err(self.error("put a value that begins with '&' in quotes".into()))
            }
            Some(Ok((event, span))) => {
                self.line = self.first_line + span.start.line().saturating_sub(1);
                Ok(event)
            }
            Some(Err(error)) => Err(self.syntax_error(&error)),
            None => Err(self.error("the text ends too soon".into())),
        }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<Node, Error> {
        let (line, anchor) = (self.line, event.anchor_id());
        let kind = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, depth),
            Event::Scalar { value, style, tag, .. } => {
                self.charge(NODE_WEIGHT + value.len(), depth)?;
                let text = value.into_owned();
                Kind::Scalar { value: self.scalar(&text, style, tag.as_deref())?, text }
            }
            Event::SequenceStart { tag, .. } => {
                self.open(tag.as_deref(), "seq", depth)?;
                Kind::List(self.children(depth, false)?)
            }
            Event::MappingStart { tag, .. } => {
                self.open(tag.as_deref(), "map", depth)?;
                Kind::Map(pair_up(self.children(depth, true)?)?)
            }
            _ => return Err(self.error("a value is missing".into())),
        };
        let node = Node { line, kind };
        if let Some(anchor) = anchor {
            self.charge(node.measure().0, depth)?;
            self.anchors.resize(self.anchors.len().max(anchor + 1), None);
            self.anchors[anchor] = Some(node.clone());
        }
        Ok(node)
    }

    fn open(&mut self, tag: Option<&Tag>, expected: &str, depth: usize) -> Result<(), Error> {
        match tag {
            Some(tag) if tag_name(tag) != Some(expected) => Err(self.unknown_tag(tag)),
            _ => self.charge(NODE_WEIGHT, depth + 1),
        }
    }

    fn children(&mut self, depth: usize, of_map: bool) -> Result<Vec<Node>, Error> {
        let mut children = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => return Ok(children),
                // The merge key is given a nil value, which distinguishes it from the quoted text
                // `'<<'`.
                Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. }
                    if value == "<<" && of_map && children.len() % 2 == 0 =>
                {
                    let kind = Kind::Scalar { value: Value::Nil, text: value.into_owned() };
                    children.push(Node { line: self.line, kind });
                }
                event => children.push(self.node(event, depth + 1)?),
            }
        }
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Node, Error> {
        let Some(Some(node)) = self.anchors.get(anchor) else {
            return Err(self.error("an alias stands inside its own anchor; remove it".into()));
        };
        let (node, (weight, its_depth)) = (node.clone(), node.measure());
        self.charge(weight, depth + its_depth)?;
        Ok(node)
    }

    fn charge(&mut self, weight: usize, depth: usize) -> Result<(), Error> {
        self.weight += weight;
        if depth > MAX_DEPTH {
            return Err(self.error(format!("it nests more than {MAX_DEPTH} deep; flatten it")));
        }
        if self.weight > MAX_WEIGHT {
            let limit = MAX_WEIGHT >> 20;
            return Err(self.error(format!("it expands to more than {limit} MiB; split it")));
        }
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Error> {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        let is_typed =
            tag.map_or(is_plain, |tag| matches!(tag_name(tag), Some("int" | "timestamp")));
        if self.is_exact && is_typed {
            let refusal =
                || format!("keeping {} as it is, without quotes, is not supported", quoted(text));
            return scalar::exact(text).ok_or_else(|| self.error(refusal()));
        }
        let Some(tag) = tag else {
            return Ok(if is_plain { scalar::plain(text) } else { text.into() });
        };
        Ok(match (tag_name(tag), scalar::plain(text)) {
            (Some("str" | "python/unicode" | "timestamp"), _) => text.into(),
            (Some("null"), _) => Value::Nil,
            (Some("bool"), value @ Value::Bool(_)) | (Some("int"), value @ Value::Int(_)) => value,
            (Some("float"), value @ Value::Float(_)) => value,
            (Some("float"), Value::Int(number)) => Value::Float(number as f64),
            (Some("binary"), _) => {
                Value::Bytes(scalar::base64(text).ok_or_else(|| self.unknown_tag(tag))?)
            }
            _ => return Err(self.unknown_tag(tag)),
        })
    }

    fn unknown_tag(&self, tag: &Tag) -> Error {
        let tag = quoted(&tag.original());
        self.error(format!("the tag {tag} does not fit this value; put text in quotes"))
    }

    fn syntax_error(&self, error: &ScanError) -> Error {
        let index = error.marker().line().saturating_sub(1);
        let source = self.text.lines().nth(index).unwrap_or_default();
        let indentation = &source[..source.len() - source.trim_start().len()];
        let message = if indentation.contains('\t') {
            "it is indented with a tab; use spaces".into()
        } else if source.contains("{%") || source.contains("{{") {
            TEMPLATE.into()
        } else {
            let remedy = match error.kind() {
                ErrorKind::UnknownAnchor => "put a value that begins with '*' in quotes",
                _ if source.contains('"') && source.contains('\\') => {
                    "put a value with backslashes in single quotes"
                }
                _ => "check the indentation, the space after each ':', and the quotes",
            };
            format!("{}; {remedy}", printable(&error.kind().to_string()))
        };
        Error { line: self.first_line + index, message }
    }

    fn error(&self, message: String) -> Error {
        Error { line: self.line, message }
    }
}

const TEMPLATE: &str = "this looks like a template that was not filled in; write the value itself";

fn tag_name(tag: &Tag) -> Option<&str> {
    (tag.handle() == "tag:yaml.org,2002:").then(|| tag.suffix())
}

/// Pairs up alternating keys and values. Entries merged by `<<` come first, and the map's own keys
/// override them.
fn pair_up(children: Vec<Node>) -> Result<Vec<(Node, Node)>, Error> {
    let mut seen = BTreeSet::new();
    let (mut own, mut sources) = (Vec::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let refuse = |message: String| Err(Error { line: key.line, message });
        match &key.kind {
            Kind::Map(_) => return refuse(TEMPLATE.into()),
            Kind::List(_) => return refuse("a list cannot be a key; put it in quotes".into()),
            Kind::Scalar { value: Value::Nil, text } if text == "<<" => match value.kind {
                Kind::List(maps) => sources.extend(maps),
                _ => sources.push(value),
            },
            Kind::Scalar { value: name, .. } if seen.insert(name.encode()) => {
                own.push((key, value))
            }
            Kind::Scalar { text, .. } => {
                return refuse(format!("the key {} appears twice; remove one", quoted(text)));
            }
        }
    }
    let mut merged = Vec::new();
    for Node { line, kind } in sources {
        let Kind::Map(mut pairs) = kind else {
            return Err(Error { line, message: "'<<' takes a map or a list of maps".into() });
        };
        pairs.retain(|(key, _)| seen.insert(key.to_value().encode()));
        merged.push(pairs);
    }
    Ok(merged.into_iter().rev().flatten().chain(own).collect())
}
