//! Text from people and devices: making it safe to show, and reading amounts from it.

use std::{borrow::Cow, fmt::Write};

use skosh_core::time::Duration;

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

/// Reads `90`, `90s`, `250ms`, `5m`, `1.5h`, `1d`, `1w`, or a sum such as `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    duration_millis(text.trim()).map(Duration::from_millis).ok_or_else(|| {
        format!("{} is not a length of time; write it like 90, 90s, 5m, 2h or 1h30m", quoted(text))
    })
}

fn duration_millis(text: &str) -> Option<u64> {
    let (mut total, mut rest) = (0u64, text);
    loop {
        let (number, unit, later) = split_amount(rest);
        let millis = match unit.as_str() {
            // Only alone: `1h30` could mean minutes or seconds.
            "" if number == text => 1000,
            "ms" => 1,
            "s" | "sec" | "second" | "seconds" => 1000,
            "m" | "min" | "minute" | "minutes" => 60_000,
            "h" | "hour" | "hours" => 3_600_000,
            "d" | "day" | "days" => 86_400_000,
            "w" | "week" | "weeks" => 604_800_000,
            _ => return None,
        };
        total = total.checked_add(scale(number, millis)?)?;
        if later.is_empty() {
            return Some(total);
        }
        rest = later;
    }
}

/// Reads `65536`, `64KiB` or `1.5 MB` as bytes. As in Salt, every unit is a power of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit, rest) = split_amount(text.trim());
    let shift = match unit.as_str() {
        "" | "b" | "bytes" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    // `65.536` is a thousands separator more often than a fraction of a byte.
    let shift = shift.filter(|&shift| rest.is_empty() && (shift > 0 || !number.contains('.')));
    shift
        .and_then(|shift| scale(number, 1 << shift))
        .ok_or_else(|| format!("{} is not a size; write it like 65536, 64KiB or 1MB", quoted(text)))
}

/// A size in the largest unit that gives a whole number.
pub fn format_size(bytes: u64) -> String {
    let units = ["bytes", "KiB", "MiB", "GiB", "TiB"];
    let power = if bytes == 0 { 0 } else { (bytes.trailing_zeros() / 10).min(4) };
    format!("{} {}", bytes >> (10 * power), units[power as usize])
}

/// The number that `text` begins with, its unit in lower case, and the rest.
fn split_amount(text: &str) -> (&str, String, &str) {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number = &text[..text.len() - rest.len()];
    let unit = rest.trim_start();
    let rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    (number, unit[..unit.len() - rest.len()].to_ascii_lowercase(), rest.trim_start())
}

/// A decimal number times `unit`, rounded down. `None` if malformed or too large.
fn scale(number: &str, unit: u64) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u64 = [whole, fraction].concat().parse().ok()?;
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    (u128::from(digits) * u128::from(unit) / divisor).try_into().ok()
}

/// The candidate that `word` is most likely a slip for, if any is close.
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
    fn lengths_of_time_are_read() {
        #[rustfmt::skip]
        let cases = [
            ("90", 90_000), ("90s", 90_000), ("0.5", 500), ("250ms", 250), ("5m", 300_000),
            ("1.5H", 5_400_000), ("1h30m", 5_400_000), ("1d", 86_400_000), ("1 h 1 s", 3_601_000),
        ];
        for (text, millis) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "h", "-5", "1h30", "5x", "1..2", "1,5h", "99999999999999999d"] {
            assert!(parse_duration(text).unwrap_err().starts_with(&format!("'{text}' is not")));
        }
    }

    #[test]
    fn sizes_are_read_and_written() {
        for (text, size) in [("65536", 65536), ("64KiB", 65536), ("1MB", 1 << 20), ("1.5 k", 1536)]
        {
            assert_eq!(parse_size(text), Ok(size));
            assert_eq!(parse_size(&format_size(size)), Ok(size));
        }
        for text in ["", "MB", "-1", "1MB2", "1,5MB", "65.536", "1PB", "99999999999TB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
        assert_eq!(format_size(16 << 10), "16 KiB");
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
