//! Python's `pprint` and `textwrap`, to which Salt leaves some of its output.

use super::spaces;
use crate::{python, value::Value};

const WIDTH: usize = 80;

/// Python's `pprint.pformat`: the value on one line if it fits, or else one item on each line.
pub(super) fn format(value: &Value) -> String {
    indented(value, 1)
}

/// As [`format`], with `step` columns for each level.
pub(super) fn indented(value: &Value, step: usize) -> String {
    layout(value, 0, 0, step)
}

/// `reserved` is the room that closing brackets and a comma will need.
fn layout(value: &Value, column: usize, reserved: usize, step: usize) -> String {
    let flat = python::repr(value, true);
    if column + width(&flat) + reserved <= WIDTH {
        return flat;
    }
    let room = |index: usize, len: usize| if index + 1 == len { reserved + 1 } else { 1 };
    let (lead, separator) = (spaces(step - 1), format!(",\n{}", spaces(column + step)));
    let mut parts = Vec::new();
    match value {
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                parts.push(layout(item, column + step, room(index, items.len()), step));
            }
            format!("[{lead}{}]", parts.join(&separator))
        }
        Value::Map(map) => {
            for (index, (key, item)) in python::sorted(map).into_iter().enumerate() {
                let key = python::repr(key, true);
                let item =
                    layout(item, column + step + width(&key) + 2, room(index, map.len()), step);
                parts.push(format!("{key}: {item}"));
            }
            format!("{{{lead}{}}}", parts.join(&separator))
        }
        Value::Str(text) if !text.is_empty() => long_text(text, column, reserved),
        _ => flat,
    }
}

/// Writes long text as adjacent literals, split at line ends and then between words.
fn long_text(text: &str, column: usize, reserved: usize) -> String {
    let mut pieces = Vec::new();
    let (mut start, mut end) = (0, 0);
    let mut chars = text.char_indices().peekable();
    while let Some((at, c)) = chars.next() {
        let (next, after) = (chars.peek().map(|&(_, next)| next), at + c.len_utf8());
        let ends_line = c == '\n' || (c == '\r' && next != Some('\n'));
        if !ends_line && next.is_some_and(|next| !c.is_whitespace() || next.is_whitespace()) {
            continue;
        }
        let closing = if next.is_none() { reserved } else { 0 };
        if end > start && column + width(&python::quote(&text[start..after])) + closing > WIDTH {
            pieces.push(python::quote(&text[start..end]));
            start = end;
        }
        end = after;
        if ends_line || next.is_none() {
            pieces.push(python::quote(&text[start..end]));
            start = end;
        }
    }
    pieces.join(&format!("\n{}", spaces(column)))
}

/// `textwrap.fill`, with every line but the first indented by `indent`.
pub(super) fn fill(text: &str, indent: usize) -> String {
    let chars: Vec<char> = text.trim().chars().map(|c| if c == '\n' { ' ' } else { c }).collect();
    let letter = |at: usize| chars.get(at).is_some_and(|c| c.is_alphabetic());
    let can_break = |at: usize| {
        let amid_letters = || at > 2 && [at - 3, at - 2, at, at + 1].into_iter().all(letter);
        chars.get(at).is_none_or(|&c| c == ' ')
            || chars[at - 1] == ' '
            || (chars[at - 1] == '-' && amid_letters())
    };
    let (room, mut start, mut lines) = (WIDTH - indent, 0, Vec::new());
    while start < chars.len() {
        let limit = chars.len().min(start + room);
        let end = (start + 1..=limit).rfind(|&at| can_break(at));
        // A word too long for any line is split at the end of this one.
        let end = end.filter(|&end| (end + 1..=end + room).any(can_break)).unwrap_or(limit);
        lines.push(chars[start..end].iter().collect::<String>().trim_end().to_owned());
        start = end + chars[end..].iter().take_while(|&&c| c == ' ').count();
    }
    lines.join(&format!("\n{}", spaces(indent)))
}

fn width(text: &str) -> usize {
    text.chars().count()
}
