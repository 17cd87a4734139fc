//! Python's regular expressions and replacements, as far as `regex-lite` goes.

use regex_lite::{Captures, Regex};
use skosh_data::value::Value;

use crate::{
    apply::each,
    job::arguments::{integer, text},
    system::Error,
};

/// Python's flags: the name, the number and the letter.
const FLAGS: [(&str, i64, char); 4] =
    [("IGNORECASE", 2, 'i'), ("MULTILINE", 8, 'm'), ("DOTALL", 16, 's'), ("VERBOSE", 64, 'x')];

/// Turns `flags`, which is a number, a name or a list of either, into the letters of inline flags.
pub(super) fn flags(given: &Value) -> Result<String, Error> {
    let mut bits = 0;
    for item in each(given) {
        let word = text(item).to_ascii_uppercase();
        let is_named = |flag: &&(&str, i64, char)| {
            word == flag.0 || word.chars().eq([flag.2.to_ascii_uppercase()])
        };
        let named = FLAGS.iter().find(is_named).map(|flag| flag.1);
        bits |= integer(item).or(named).ok_or_else(|| format!("Invalid re flag given: {word}"))?;
    }
    Ok(FLAGS.iter().filter(|flag| bits & flag.1 != 0).map(|flag| flag.2).collect())
}

pub(super) fn compile(pattern: &str, flags: &str) -> Result<Regex, Error> {
    let mut ours = if flags.is_empty() { String::new() } else { format!("(?{flags})") };
    // Inside a character class this is the offset of its first member, which may be a literal `]`.
    let mut class = None;
    let mut letters = pattern.char_indices();
    while let Some((at, letter)) = letters.next() {
        let rest = &pattern[at + letter.len_utf8()..];
        match (letter, class) {
            ('\\', _) => match letters.next() {
                Some((_, 'Z')) => ours += r"\z",
                Some((_, plain @ ('<' | '>' | '\u{80}'..))) => ours.push(plain),
                other => ours.extend(['\\'].into_iter().chain(other.map(|(_, letter)| letter))),
            },
            ('[', None) => {
                class = Some(at + 1 + usize::from(rest.starts_with('^')));
                ours.push('[');
            }
            (']', Some(first)) if at > first => {
                class = None;
                ours.push(']');
            }
            ('[' | ']' | '&' | '~' | ' ' | '#', Some(_)) => ours.extend(['\\', letter]),
            // In Python a brace that does not open a repeat count is a literal.
            ('{', None) => {
                let count = rest.split_once('}').map_or("", |(count, _)| count);
                let is_count =
                    !count.is_empty() && count.bytes().all(|it| it.is_ascii_digit() || it == b',');
                ours += if !is_count {
                    r"\{"
                } else if count.starts_with(',') {
                    "{0"
                } else {
                    "{"
                };
            }
            _ => ours.push(letter),
        }
    }
    Ok(Regex::new(&ours)
        .map_err(|error| format!("The pattern '{pattern}' is not supported by Skosh: {error}"))?)
}

/// Adds `template` to `out`, with Python's escapes and its `\1` and `\g<name>` filled in.
pub(super) fn expand(
    regex: &Regex,
    found: &Captures<'_>,
    template: &str,
    out: &mut String,
) -> Result<(), Error> {
    let mut rest = template;
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.push_str(plain);
        let letter = escape.chars().next().ok_or("The replacement ends in a backslash")?;
        rest = &escape[letter.len_utf8()..];
        let group = match letter {
            '1'..='9' => {
                let digits = 1 + usize::from(rest.starts_with(|next: char| next.is_ascii_digit()));
                Some(escape.split_at(digits))
            }
            'g' => rest.strip_prefix('<').and_then(|named| named.split_once('>')),
            _ => None,
        };
        if let Some((name, later)) = group {
            let index =
                name.parse().ok().or_else(|| regex.capture_names().position(|it| it == Some(name)));
            let index = index.filter(|index| *index < found.len());
            let index = index.ok_or_else(|| format!("The pattern has no group {name}"))?;
            out.push_str(found.get(index).map_or("", |group| group.as_str()));
            rest = later;
        } else if let Some(index) = "\\abfnrtv".find(letter) {
            out.push(b"\\\x07\x08\x0c\n\r\t\x0b"[index].into());
        } else if letter.is_ascii_alphanumeric() {
            return Err(format!(
                "The replacement has the bad escape \\{letter}: set backslash_literal"
            )
            .into());
        } else {
            out.extend(['\\', letter]);
        }
    }
    out.push_str(rest);
    Ok(())
}
