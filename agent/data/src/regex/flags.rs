//! Python's flags, with its numbers for them.

use std::ops::BitOr;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u32);

/// Each flag's name and inline letter.
const NAMES: [(Flags, &str, char); 7] = [
    (Flags::IGNORECASE, "IGNORECASE", 'i'),
    (Flags::LOCALE, "LOCALE", 'L'),
    (Flags::MULTILINE, "MULTILINE", 'm'),
    (Flags::DOTALL, "DOTALL", 's'),
    (Flags::UNICODE, "UNICODE", 'u'),
    (Flags::VERBOSE, "VERBOSE", 'x'),
    (Flags::ASCII, "ASCII", 'a'),
];

impl Flags {
    pub const NONE: Self = Self(0);
    pub const IGNORECASE: Self = Self(2);
    pub const LOCALE: Self = Self(4);
    pub const MULTILINE: Self = Self(8);
    pub const DOTALL: Self = Self(16);
    pub const UNICODE: Self = Self(32);
    pub const VERBOSE: Self = Self(64);
    pub const ASCII: Self = Self(256);
    /// The flags that say what a letter is. At most one of them can hold.
    pub(super) const ALPHABETS: Self = Self(Self::LOCALE.0 | Self::UNICODE.0 | Self::ASCII.0);

    /// The flags that add up to `number`, unless it has a bit that is none of them.
    pub fn from_number(number: i64) -> Option<Self> {
        let all = NAMES.iter().fold(Self::NONE, |all, (flag, ..)| all | *flag);
        u32::try_from(number).ok().map(Self).filter(|flags| flags.without(all) == Self::NONE)
    }

    /// The flag with a name such as `MULTILINE` or `M`, in either case.
    pub fn named(name: &str) -> Option<Self> {
        let is_named = |long: &str, letter: char| {
            name.eq_ignore_ascii_case(long) || name.eq_ignore_ascii_case(&letter.to_string())
        };
        NAMES.iter().find(|(_, long, letter)| is_named(long, *letter)).map(|(flag, ..)| *flag)
    }

    pub(super) fn inline(letter: char) -> Option<Self> {
        NAMES.iter().find(|(.., known)| *known == letter).map(|(flag, ..)| *flag)
    }

    /// These flags if `is_set`, and otherwise none.
    pub fn when(self, is_set: bool) -> Self {
        if is_set { self } else { Self::NONE }
    }

    /// Whether any of `flags` is set.
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    pub(super) fn without(self, flags: Self) -> Self {
        Self(self.0 & !flags.0)
    }

    /// Why these flags cannot go together on text, or on bytes.
    pub(super) fn conflict(self, is_text: bool) -> Option<&'static str> {
        if is_text && self.has(Self::LOCALE) {
            Some("cannot use LOCALE flag with a str pattern")
        } else if !is_text && self.has(Self::UNICODE) {
            Some("cannot use UNICODE flag with a bytes pattern")
        } else if (self.0 & Self::ALPHABETS.0).count_ones() > 1 {
            Some("the ASCII, UNICODE and LOCALE flags are incompatible")
        } else {
            None
        }
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
