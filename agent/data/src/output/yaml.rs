//! YAML laid out as libyaml lays it out for Salt: sorted keys, the plainest quoting that is safe,
//! and long text folded past column 80.

use super::{python_str, spaces};
use crate::{
    python,
    text::is_unsafe,
    value::{Map, Value},
    yaml::scalar::{BASE64, needs_quotes},
};

const WIDTH: usize = 80;
/// A longer key, in bytes, takes a line of its own behind `?`.
const MAX_SIMPLE_KEY: usize = 128;
const BYTES_PER_BASE64_LINE: usize = 57;

pub(super) fn render(value: &Value, indent: Option<i32>) -> String {
    let step = indent.filter(|step| (2..=9).contains(step)).unwrap_or(2) as usize;
    let flow = indent.is_some_and(|step| step < 0);
    let mut page = Page { out: String::new(), column: 0, step, flow };
    page.node(value, None, Position::Item);
    page.out
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    /// At the top of the document, or after `-`, `?` or the `:` that goes with a `?`.
    Item,
    Key,
    /// After a key, on its line.
    Value,
}

struct Page {
    out: String,
    column: usize,
    step: usize,
    /// Whether collections are written in brackets.
    flow: bool,
}

impl Page {
    /// `outer` is the indentation of the collection that holds `value`.
    fn node(&mut self, value: &Value, outer: Option<usize>, position: Position) {
        let inner = outer.unwrap_or(0) + self.step;
        let block = outer.map_or(0, |_| inner);
        match value {
            Value::List(items) if self.flow || items.is_empty() => {
                self.word("[");
                for (index, item) in items.iter().enumerate() {
                    self.separate(index, inner);
                    self.node(item, Some(inner), Position::Item);
                }
                self.put("]");
            }
            Value::List(items) => {
                let indent = outer.filter(|_| position == Position::Value).unwrap_or(block);
                for (index, item) in items.iter().enumerate() {
                    self.begin_entry(indent, index == 0 && position == Position::Item);
                    self.put("-");
                    self.node(item, Some(indent), Position::Item);
                }
            }
            Value::Map(map) if self.flow || map.is_empty() => {
                self.word("{");
                self.pairs(map, inner, position);
                self.put("}");
            }
            Value::Map(map) => self.pairs(map, block, position),
            Value::Str(text) => self.text(text, inner, position, self.flow && outer.is_some()),
            Value::Bytes(bytes) => self.binary(bytes, inner, self.flow && outer.is_some()),
            Value::Nil => self.word("null"),
            Value::Bool(_) | Value::Int(_) => self.word(&python_str(value).to_ascii_lowercase()),
            Value::Float(number) => self.word(&float(*number)),
        }
    }

    fn pairs(&mut self, map: &Map, indent: usize, position: Position) {
        let pairs =
            if python::is_sortable(map) { python::sorted(map) } else { map.iter().collect() };
        for (index, (key, value)) in pairs.into_iter().enumerate() {
            if self.flow {
                self.separate(index, indent);
            } else {
                self.begin_entry(indent, index == 0 && position == Position::Item);
            }
            let is_simple = match key {
                Value::Str(text) => text.len() <= MAX_SIMPLE_KEY && !text.contains(is_break),
                _ => !matches!(key, Value::Bytes(_) | Value::List(_) | Value::Map(_)),
            };
            if is_simple {
                self.node(key, Some(indent), Position::Key);
                self.put(":");
            } else {
                self.word("?");
                self.node(key, Some(indent), Position::Item);
                if !self.flow || self.column > WIDTH {
                    self.new_line(indent);
                }
                self.word(":");
            }
            self.node(
                value,
                Some(indent),
                if is_simple { Position::Value } else { Position::Item },
            );
        }
    }

    fn begin_entry(&mut self, indent: usize, same_line: bool) {
        if same_line {
            self.put(&spaces(indent.saturating_sub(self.column)));
        } else {
            self.new_line(indent);
        }
    }

    fn separate(&mut self, index: usize, indent: usize) {
        if index > 0 {
            self.put(",");
        }
        if self.column > WIDTH {
            self.new_line(indent);
        }
    }

    fn text(&mut self, text: &str, indent: usize, position: Position, in_flow: bool) {
        let needs_escapes = text.contains(|c| c != '\n' && !is_printable(c))
            || text.contains(" \n")
            || text.contains("\n ");
        let mark = match () {
            () if needs_escapes => "\"",
            () if is_plain(text, in_flow) => "",
            () => "'",
        };
        self.word(mark);
        let (mut previous, mut chars) = (None, text.chars().peekable());
        while let Some(c) = chars.next() {
            let next = chars.peek().copied();
            let may_fold = position != Position::Key
                && self.column > WIDTH
                && previous.is_some_and(|previous| previous != ' ')
                && next.is_some_and(|next| needs_escapes || next != ' ');
            match c {
                ' ' if may_fold => {
                    self.new_line(indent);
                    self.put(if next == Some(' ') { "\\" } else { "" });
                }
                _ if needs_escapes => self.put(&escape(c)),
                // One line end alone would be read back as a space.
                '\n' => {
                    self.out.push('\n');
                    if next != Some('\n') {
                        self.new_line(indent);
                    }
                }
                '\'' if mark == "'" => self.put("''"),
                _ => self.put(c.encode_utf8(&mut [0; 4])),
            }
            previous = Some(c);
        }
        self.put(mark);
    }

    fn binary(&mut self, bytes: &[u8], indent: usize, in_flow: bool) {
        let lines = bytes.chunks(BYTES_PER_BASE64_LINE).map(base64);
        self.word("!!binary");
        if in_flow || bytes.is_empty() {
            self.word(&format!("\"{}\"", lines.map(|line| line + "\\n").collect::<String>()));
            return;
        }
        self.word("|");
        for line in lines {
            self.new_line(indent);
            self.put(&line);
        }
    }

    /// Writes `text` with a space before it, unless one is there or a bracket has just opened.
    fn word(&mut self, text: &str) {
        if self.column > 0 && !self.out.ends_with([' ', '[', '{']) {
            self.put(" ");
        }
        self.put(text);
    }

    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    fn new_line(&mut self, indent: usize) {
        self.out.extend(["\n", &spaces(indent)]);
        self.column = indent;
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    !is_unsafe(c) && c != '\u{feff}' && c <= '\u{fffd}'
}

/// Whether `text` would be read back unchanged without quotes.
fn is_plain(text: &str, in_flow: bool) -> bool {
    let starts_as_syntax = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?");
    let holds_syntax = text.ends_with([' ', ':'])
        || ["\n", ": ", " #"].iter().any(|part| text.contains(part))
        || (in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']));
    !starts_as_syntax && !holds_syntax && !needs_quotes(text)
}

fn escape(c: char) -> String {
    const NAMED: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{2028}\u{2029}";
    let name = NAMED.chars().zip("0abtnvfre\"\\NLP".chars()).find(|&(named, _)| named == c);
    match (name, u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        _ if is_printable(c) => c.into(),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}

fn float(number: f64) -> String {
    let text = python::float(number);
    if !number.is_finite() {
        return text.replace("nan", ".nan").replace("inf", ".inf");
    }
    if text.contains('.') { text } else { text.replace('e', ".0e") }
}

fn base64(bytes: &[u8]) -> String {
    let mut out = String::new();
    for group in bytes.chunks(3) {
        let bits = (0..3).fold(0, |bits, i| bits << 8 | usize::from(*group.get(i).unwrap_or(&0)));
        let digit = |i: usize| char::from(BASE64[bits >> (18 - 6 * i) & 63]);
        out.extend((0..4).map(|i| if i <= group.len() { digit(i) } else { '=' }));
    }
    out
}
