//! A minion's name. Both ends check it by the same rules.

use core::fmt;

/// The longest id, in bytes of UTF-8.
pub const MAX_ID_LEN: usize = 128;

/// Why a text cannot be an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadId {
    Empty,
    TooLong,
    Character(char),
    Dots,
}

/// Checks that `id` is safe to print, to list with commas, and for Salt to use as a file name.
pub fn check(id: &str) -> Result<(), BadId> {
    match id {
        "" => Err(BadId::Empty),
        "." | ".." => Err(BadId::Dots),
        _ if id.len() > MAX_ID_LEN => Err(BadId::TooLong),
        _ => id.chars().find(|&c| forbidden(c)).map_or(Ok(()), |c| Err(BadId::Character(c))),
    }
}

/// The characters are listed here because Unicode's tables would cost firmware a kilobyte.
fn forbidden(c: char) -> bool {
    let is_control_or_space = matches!(c, '\0'..=' ' | '\x7f'..='\u{a0}' | '\u{1680}' | '\u{3000}');
    let is_invisible = matches!(
        c,
        '\u{ad}' | '\u{2000}'..='\u{200f}' | '\u{2028}'..='\u{202f}' | '\u{205f}'..='\u{206f}'
    );
    let is_from_wrong_decoding = matches!(c, '\u{feff}' | '\u{fffd}');
    let is_separator = matches!(c, '/' | '\\' | ',');
    is_control_or_space || is_invisible || is_from_wrong_decoding || is_separator
}

impl fmt::Display for BadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Empty => f.write_str("an id cannot be empty"),
            Self::TooLong => write!(f, "an id can be at most {MAX_ID_LEN} bytes long"),
            Self::Dots => f.write_str("an id cannot be '.' or '..'"),
            Self::Character(' ') => f.write_str("an id cannot hold a space"),
            Self::Character(c) if c.is_ascii_graphic() => write!(f, "an id cannot hold '{c}'"),
            Self::Character(c) => write!(f, "an id cannot hold U+{:04X}", u32::from(c)),
        }
    }
}

impl core::error::Error for BadId {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_people_use_are_ids() {
        for id in ["till-07.example.com", "0777", "Kasse_Köln", "a:b@c", &"x".repeat(MAX_ID_LEN)] {
            assert_eq!(check(id), Ok(()), "{id}");
        }
    }

    #[test]
    fn names_that_would_mislead_are_refused() {
        assert_eq!(check(""), Err(BadId::Empty));
        assert_eq!(check(".."), Err(BadId::Dots));
        assert_eq!(check(&"x".repeat(MAX_ID_LEN + 1)), Err(BadId::TooLong));
        for c in ['\0', '\u{feff}', '\x1b', '\n', ' ', '/', '\\', ',', '\u{202e}', '\u{9b}'] {
            assert_eq!(check(&format!("a{c}b")), Err(BadId::Character(c)));
        }
    }
}
