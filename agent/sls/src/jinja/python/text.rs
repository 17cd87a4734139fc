//! Python's rules for text: spaces, lines, cases and padding.

use crate::jinja::{budget, error::Result};

pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

/// What `\w` matches in a pattern.
pub(crate) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Python's `splitlines`, as each line and the break after it.
pub(crate) fn lines(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_break =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let (line, after) = rest.split_at(rest.find(is_break).unwrap_or(rest.len()));
        rest = after.strip_prefix("\r\n").or(after.strip_prefix(is_break)).unwrap_or(after);
        Some((line, &after[..after.len() - rest.len()]))
    })
}

/// The letters such as `ǅ` that are neither upper case nor lower case.
fn is_title_case(c: char) -> bool {
    !c.is_uppercase() && c.to_lowercase().ne([c])
}

fn is_cased(c: char) -> bool {
    c.is_lowercase() || c.is_uppercase() || is_title_case(c)
}

pub(crate) fn is_lower(text: &str) -> bool {
    text.chars().any(is_cased) && text.chars().filter(|c| is_cased(*c)).all(char::is_lowercase)
}

pub(crate) fn is_upper(text: &str) -> bool {
    text.chars().any(is_cased) && text.chars().filter(|c| is_cased(*c)).all(char::is_uppercase)
}

pub(crate) fn is_title(text: &str) -> bool {
    let after_cased = std::iter::once(false).chain(text.chars().map(is_cased));
    let fits = |(c, follows): (char, bool)| !is_cased(c) || c.is_lowercase() == follows;
    text.chars().any(is_cased) && text.chars().zip(after_cased).all(fits)
}

pub(crate) fn capitalize(text: &str) -> String {
    let Some(first) = text.chars().next() else { return String::new() };
    // A letter whose upper case is two, as `ß` gives `SS`, has only the first of them as a capital.
    let mut upper = first.to_uppercase();
    let capital = upper.next().into_iter().chain(upper.flat_map(char::to_lowercase));
    // The whole text is lowered at once, since the form of a Greek sigma depends on its place.
    let lower = text.to_lowercase();
    capital.chain(lower.chars().skip(first.to_lowercase().len())).collect()
}

pub(crate) fn title(text: &str) -> String {
    text.split_inclusive(|c| !is_cased(c)).map(capitalize).collect()
}

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Left,
    Right,
    Both,
}

/// Python's `strip` and its kin. Without `characters`, they take off white space.
pub(crate) fn strip<'a>(text: &'a str, characters: Option<&str>, side: Side) -> &'a str {
    let is_stripped = |c| characters.map_or(is_space(c), |characters| characters.contains(c));
    match side {
        Side::Left => text.trim_start_matches(is_stripped),
        Side::Right => text.trim_end_matches(is_stripped),
        Side::Both => text.trim_matches(is_stripped),
    }
}

/// Fills the text out to a width, on this side of it.
pub(crate) fn pad(text: &str, width: usize, fill: char, side: Side) -> Result<String> {
    budget::check_text(width)?;
    let gap = width.saturating_sub(text.chars().count());
    let left = match side {
        Side::Left => gap,
        Side::Right => 0,
        Side::Both => gap / 2 + (gap & width & 1),
    };
    let fill = |count| fill.to_string().repeat(count);
    Ok([&fill(left), text, &fill(gap - left)].concat())
}

/// A negative `count` replaces all.
pub(crate) fn replace(text: &str, old: &str, new: &str, count: i128) -> Result<String> {
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    if new.len() > old.len() {
        budget::check_text(text.matches(old).take(count).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, count))
}

pub(crate) fn join<T: std::ops::Deref<Target = str>>(
    parts: impl IntoIterator<Item = Result<T>>,
    separator: &str,
) -> Result<String> {
    let mut out = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        out.extend([if index > 0 { separator } else { "" }, &part?]);
        budget::check_text(out.len())?;
    }
    Ok(out)
}

/// Python's `posixpath.normpath`.
pub(crate) fn normal_path(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut kept = Vec::new();
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        let is_undone = name == ".." && kept.pop_if(|last| *last != "..").is_some();
        if name != ".." || !is_undone && root.is_empty() {
            kept.push(name);
        }
    }
    if root.is_empty() && kept.is_empty() {
        ".".into()
    } else {
        format!("{root}{}", kept.join("/"))
    }
}
