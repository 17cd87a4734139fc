//! Lays a YAML document out as libyaml does: the same quotes, and the same places to fold a line.

use std::collections::HashMap;

use super::yaml::{Unicode, Yaml};
use crate::jinja::{
    error::Result,
    python::{Text, print},
};

/// A longer key is written after a `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub(super) enum Node {
    /// A number, a truth or `null`.
    Word(String),
    Text {
        text: Text,
        is_ambiguous: bool,
    },
    /// Lines of base64.
    Binary(String),
    /// The number of an anchor.
    Alias(usize),
    Collection(Collection),
}

pub(super) struct Collection {
    pub(super) identity: usize,
    pub(super) tag: Option<&'static str>,
    /// The children of a mapping are its keys and values in turn.
    pub(super) is_mapping: bool,
    pub(super) is_flow: bool,
    pub(super) children: Vec<Node>,
}

impl Node {
    fn is_simple_key(&self) -> bool {
        match self {
            Self::Text { text, .. } => text.len() <= LONGEST_SIMPLE_KEY && !text.contains(is_break),
            Self::Binary(lines) => lines.is_empty(),
            Self::Collection(collection) => collection.children.is_empty(),
            Self::Word(_) | Self::Alias(_) => true,
        }
    }
}

/// Where a node stands.
#[derive(Clone, Copy)]
struct Position {
    /// The indentation of the collection around it. The root has none.
    indent: Option<usize>,
    is_in_flow: bool,
    is_in_mapping: bool,
    /// It is a key with no `?`, and so must stay on one line.
    is_simple_key: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    None,
    Single,
    Double,
}

pub(super) struct Emitter<'a> {
    options: &'a Yaml,
    anchors: &'a HashMap<usize, usize>,
    out: String,
    column: usize,
    /// What comes next needs no space before it.
    is_spaced: bool,
    /// The line has only spaces, and the marks of block entries, so far.
    is_in_margin: bool,
}

impl<'a> Emitter<'a> {
    pub(super) fn emit(
        options: &'a Yaml,
        anchors: &'a HashMap<usize, usize>,
        root: &Node,
    ) -> Result<String> {
        let out = String::new();
        let mut emitter =
            Self { options, anchors, out, column: 0, is_spaced: true, is_in_margin: true };
        let position = Position {
            indent: None,
            is_in_flow: false,
            is_in_mapping: false,
            is_simple_key: false,
        };
        emitter.node(root, position).map(|()| emitter.out)
    }

    fn node(&mut self, node: &Node, position: Position) -> Result<()> {
        print::check_size(&self.out)?;
        let indent = position.indent.unwrap_or(0) + self.options.indent;
        match node {
            Node::Word(word) => self.word(word),
            Node::Alias(number) => self.word(&format!("*id{number:03}")),
            Node::Text { text, is_ambiguous } => {
                let quotes = self.quotes_for(text, *is_ambiguous, position);
                self.text(text, quotes, indent, !position.is_simple_key);
            }
            Node::Binary(lines) if lines.is_empty() || position.is_in_flow => {
                self.word("!!binary");
                self.text(lines, Quotes::Double, indent, false);
            }
            Node::Binary(lines) => {
                self.word("!!binary |");
                for line in lines.lines() {
                    self.indent(indent);
                    self.word(line);
                }
            }
            Node::Collection(collection) => return self.collection(collection, position),
        }
        Ok(())
    }

    fn collection(&mut self, collection: &Collection, outer: Position) -> Result<()> {
        if let Some(number) = self.anchors.get(&collection.identity) {
            self.word(&format!("&id{number:03}"));
        }
        collection.tag.inspect(|tag| self.word(tag));
        let is_flow = collection.is_flow || outer.is_in_flow;
        // A list that is a key's value is not indented.
        let is_flush = !collection.is_mapping && outer.is_in_mapping && !self.is_in_margin;
        let indent = match outer.indent {
            _ if is_flow => outer.indent.unwrap_or(0) + self.options.indent,
            Some(indent) if !is_flush => indent + self.options.indent,
            flush => flush.unwrap_or(0),
        };
        let inner = Position {
            indent: Some(indent),
            is_in_flow: is_flow,
            is_in_mapping: collection.is_mapping,
            is_simple_key: false,
        };
        let (open, close, size) = if collection.is_mapping { ("{", "}", 2) } else { ("[", "]", 1) };
        if is_flow {
            self.word(open);
            self.is_spaced = true;
        }
        for (index, entry) in collection.children.chunks(size).enumerate() {
            if is_flow && index > 0 {
                self.put(",");
            }
            self.entry(entry, inner, indent)?;
        }
        if is_flow {
            self.put(close);
        }
        Ok(())
    }

    fn entry(&mut self, entry: &[Node], position: Position, indent: usize) -> Result<()> {
        let begin = |emitter: &mut Self| {
            if !position.is_in_flow || emitter.column > emitter.options.width {
                emitter.indent(indent);
            }
        };
        begin(self);
        match entry {
            [key, _] if key.is_simple_key() => {
                self.node(key, Position { is_simple_key: true, ..position })?;
                self.put(":");
            }
            [key, _] => {
                self.mark("?", position);
                self.node(key, position)?;
                begin(self);
                self.mark(":", position);
            }
            _ if position.is_in_flow => {}
            _ => self.mark("-", position),
        }
        entry.last().map_or(Ok(()), |value| self.node(value, position))
    }

    fn quotes_for(&self, text: &str, is_ambiguous: bool, position: Position) -> Quotes {
        let characters: Vec<char> = text.chars().collect();
        let has_pair =
            |test: fn(char, char) -> bool| characters.windows(2).any(|it| test(it[0], it[1]));
        let is_special =
            |c: char| !is_printable(c) || self.options.unicode == Unicode::Escaped && !c.is_ascii();
        if text.contains(is_special)
            || has_pair(|a, b| a == ' ' && is_break(b) || is_break(a) && b == ' ')
        {
            return Quotes::Double;
        }
        let is_marked = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
            || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
            || matches!(text, "-" | "?")
            || text.ends_with([' ', ':'])
            || has_pair(|a, b| matches!((a, b), (':', ' ') | (' ', '#')));
        let breaks_flow = position.is_in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']);
        match is_ambiguous || is_marked || breaks_flow || text.contains(is_break) {
            true => Quotes::Single,
            false => Quotes::None,
        }
    }

    fn text(&mut self, text: &str, quotes: Quotes, indent: usize, may_fold: bool) {
        let mark = match quotes {
            Quotes::None => "",
            Quotes::Single => "'",
            Quotes::Double => "\"",
        };
        self.word(mark);
        let (mut rest, mut previous) = (text.chars().peekable(), None);
        while let Some(c) = rest.next() {
            let follows_break = quotes == Quotes::Single && previous.is_some_and(is_break);
            let is_inner_space =
                c == ' ' && previous.is_some_and(|it| it != ' ') && rest.peek().is_some();
            let precedes_space = rest.peek() == Some(&' ');
            let is_too_long = may_fold && self.column > self.options.width;
            if is_inner_space && is_too_long && (quotes == Quotes::Double || !precedes_space) {
                self.indent(indent);
                self.put(if precedes_space { "\\" } else { "" });
            } else if quotes == Quotes::Single && is_break(c) {
                // A single line break would be read as a space.
                self.out
                    .extend((c == '\n' && !follows_break).then_some('\n').into_iter().chain([c]));
                (self.column, self.is_in_margin, self.is_spaced) = (0, true, true);
            } else {
                if follows_break {
                    self.indent(indent);
                }
                match quotes {
                    Quotes::Single if c == '\'' => self.put("''"),
                    Quotes::Double => {
                        self.put(&escape(c, self.options.unicode).unwrap_or_else(|| c.into()))
                    }
                    _ => self.put(c.encode_utf8(&mut [0; 4])),
                }
            }
            previous = Some(c);
        }
        if quotes == Quotes::Single && previous.is_some_and(is_break) {
            self.indent(indent);
        }
        self.put(mark);
    }

    /// Goes to this column, on a new line unless this one has only its margin.
    fn indent(&mut self, indent: usize) {
        if !self.is_in_margin || self.column > indent || self.column == indent && !self.is_spaced {
            self.out.push('\n');
            self.column = 0;
        }
        self.put(&" ".repeat(indent - self.column));
        (self.is_spaced, self.is_in_margin) = (true, true);
    }

    /// Writes a `-`, `?` or `:`, after which a block's entry may begin on the same line.
    fn mark(&mut self, mark: &str, position: Position) {
        let was_in_margin = self.is_in_margin;
        self.word(mark);
        self.is_in_margin = was_in_margin && !position.is_in_flow;
    }

    fn word(&mut self, word: &str) {
        self.put(if self.is_spaced { "" } else { " " });
        self.put(word);
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
        (self.is_spaced, self.is_in_margin) = (false, false);
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

/// How a character is spelt in double quotes, unless it stands for itself.
pub(super) fn escape(c: char, unicode: Unicode) -> Option<String> {
    let is_allowed = is_printable(c) && (c.is_ascii() || unicode == Unicode::Kept);
    if is_allowed && !is_break(c) && c != '"' && c != '\\' {
        return None;
    }
    let named = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}".chars();
    let name = named.zip("0abtnvfre\"\\N_LP".chars()).find(|(named, _)| *named == c);
    Some(match (name, u32::from(c)) {
        (Some((_, name)), _) => format!("\\{name}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    })
}
