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

/// Spelt out as ranges because Unicode's tables would cost firmware a kilobyte.
fn forbidden(c: char) -> bool {
    #[rustfmt::skip]
    const RANGES: &[[u16; 2]] = &[
        // Controls and spaces.
        [0, 0x20], [0x7f, 0xa0], [0x1680; 2], [0x3000; 2],
        // Invisible ones.
        [0xad; 2], [0x2000, 0x200f], [0x2028, 0x202f], [0x205f, 0x206f],
        // What wrong decoding leaves.
        [0xfeff; 2], [0xfffd; 2],
        [b'/' as u16; 2], [b'\\' as u16; 2], [b',' as u16; 2],
    ];
    RANGES.iter().any(|&[first, last]| (first.into()..=last.into()).contains(&u32::from(c)))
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
