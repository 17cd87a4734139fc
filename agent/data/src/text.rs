//! Makes text from people and devices safe to show, and suggests what a misspelt name meant.

use std::{borrow::Cow, fmt::Write};

/// Python's `splitlines`, which also breaks at a lone `\r`, a form feed and a few more.
pub fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let is_break =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut follows_return = false;
    text.split_inclusive(is_break).filter_map(move |line| {
        let completes_pair = follows_return && line == "\n";
        follows_return = line.ends_with('\r');
        (!completes_pair).then(|| line.trim_end_matches(is_break))
    })
}

/// Whether a terminal would act on `c`, or reorder what follows it, instead of showing it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` as one line that is safe for a terminal, with Python's escapes for what is not.
pub fn printable(text: &str) -> Cow<'_, str> {
    printable_keeping(text, &[])
}

/// As [`printable`], but the characters in `kept` pass.
pub fn printable_keeping<'a>(text: &'a str, kept: &[char]) -> Cow<'a, str> {
    let refused = |c: char| is_unsafe(c) && !kept.contains(&c);
    if !text.chars().any(refused) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if refused(c) { push_escape(&mut out, c) } else { out.push(c) }
    }
    out.into()
}

pub(crate) fn push_escape(out: &mut String, c: char) {
    let _ = match u32::from(c) {
        9 => out.write_str("\\t"),
        10 => out.write_str("\\n"),
        13 => out.write_str("\\r"),
        code @ ..=0xff => write!(out, "\\x{code:02x}"),
        code @ ..=0xffff => write!(out, "\\u{code:04x}"),
        code => write!(out, "\\U{code:08x}"),
    };
}

/// The most characters of someone's input that a message repeats.
pub const MAX_QUOTED: usize = 80;

/// `text` in quotes for a message: safe, and cut if long.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => format!("'{}...'", printable(&text[..end])),
        None => format!("'{}'", printable(text)),
    }
}

/// The candidate of which `word` is most likely a misspelling, if any is close.
pub fn nearest<'a>(word: &str, candidates: &mut dyn Iterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_ascii_lowercase();
    let allowed = (word.len() / 3).clamp(1, 3);
    candidates
        .filter(|name| name.len().abs_diff(word.len()) <= allowed)
        .map(|name| (distance(word.as_bytes(), name.as_bytes()), name))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, name)| name)
}

/// The fewest insertions, deletions, changes and swaps of neighbours that turn `a` into `b`.
fn distance(a: &[u8], b: &[u8]) -> usize {
    let mut older = Vec::new();
    let mut above: Vec<usize> = (0..=b.len()).collect();
    for (i, &x) in a.iter().enumerate() {
        let mut row = vec![i + 1];
        for (j, &y) in b.iter().enumerate() {
            let mut best = (above[j] + usize::from(x != y)).min(above[j + 1] + 1).min(row[j] + 1);
            if i > 0 && j > 0 && x == b[j - 1] && a[i - 1] == y {
                best = best.min(older[j - 1] + 1);
            }
            row.push(best);
        }
        older = std::mem::replace(&mut above, row);
    }
    above[b.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_shown_and_not_obeyed() {
        assert_eq!(printable("Köln\x1b[2J\r\n\u{9b}\u{202e}"), r"Köln\x1b[2J\r\n\x9b\u202e");
        assert_eq!(printable_keeping("a\tb\x07", &['\t']), "a\tb\\x07");
    }

    #[test]
    fn a_quotation_is_cut_at_its_bound() {
        let longest = "ö".repeat(MAX_QUOTED);
        assert_eq!(quoted(&longest), format!("'{longest}'"));
        assert_eq!(quoted(&format!("{longest}x")), format!("'{longest}...'"));
    }

    #[test]
    fn the_nearest_name_is_offered_only_when_it_is_near() {
        let find = |word| nearest(word, &mut ["master", "master_port", "id"].into_iter());
        assert_eq!(find("mastre"), Some("master"));
        assert_eq!(find("Master-Port"), Some("master_port"));
        assert_eq!(find("di"), Some("id"));
        assert_eq!(find("colour"), None);
    }
}
