//! Reads a pattern or a replacement one character at a time, with the escapes that they share.

use super::Fault;

pub(super) struct Reader {
    characters: Vec<char>,
    pub position: usize,
    pub is_text: bool,
}

/// A group as a reference names it.
pub(super) enum GroupName {
    Number(usize),
    Name(String),
}

impl Reader {
    /// Unless `is_text`, each byte of `source` is read as the character with its number.
    pub(super) fn new(source: &str, is_text: bool) -> Self {
        let characters = match is_text {
            true => source.chars().collect(),
            false => source.bytes().map(char::from).collect(),
        };
        Self { characters, position: 0, is_text }
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.characters.get(self.position).copied()
    }

    pub(super) fn next_if(&mut self, is_wanted: impl Fn(char) -> bool) -> Option<char> {
        let next = self.peek().filter(|next| is_wanted(*next))?;
        self.position += 1;
        Some(next)
    }

    pub(super) fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }

    /// The next character, or `problem` at the end.
    pub(super) fn require(&mut self, problem: &str) -> Result<char, Fault> {
        self.next().ok_or_else(|| self.fault(problem))
    }

    /// The character after a backslash.
    pub(super) fn escaped(&mut self) -> Result<char, Fault> {
        self.require("bad escape (end of pattern)")
    }

    pub(super) fn eat(&mut self, wanted: char) -> bool {
        self.next_if(|next| next == wanted).is_some()
    }

    pub(super) fn digits(&mut self, radix: u32, most: usize) -> String {
        std::iter::from_fn(|| self.next_if(|next| next.is_digit(radix))).take(most).collect()
    }

    pub(super) fn fault(&self, problem: impl Into<String>) -> Fault {
        Fault::Syntax { problem: problem.into(), position: self.position.saturating_sub(1) }
    }

    /// Reads a group's name or number, and the `end` after it.
    pub(super) fn group_name(&mut self, end: char) -> Result<GroupName, Fault> {
        let name: String = std::iter::from_fn(|| self.next_if(|next| next != end)).collect();
        self.require(&format!("missing {end}, unterminated name"))?;
        let is_identifier = name.starts_with(|first: char| !first.is_numeric())
            && name.chars().all(|it| it.is_alphanumeric() || it == '_');
        match name.parse() {
            Ok(number) => Ok(GroupName::Number(number)),
            Err(_) if is_identifier => Ok(GroupName::Name(name)),
            Err(_) => Err(self.fault(format!("bad character in group name {name:?}"))),
        }
    }

    /// Reads the rest of an escape that began with the digit `first`, outside a character class. It
    /// is octal if it begins with 0 or has three octal digits, and otherwise a group's number.
    pub(super) fn numbered_escape(&mut self, first: char) -> Result<Token, Fault> {
        let start = self.position;
        let is_octal = first == '0' || first.is_digit(8) && self.digits(8, 2).len() == 2;
        self.position = start;
        if is_octal {
            return self.octal(first).map(Token::Character);
        }
        let number = format!("{first}{}", self.digits(10, 1));
        Ok(Token::Group(number.parse().unwrap_or_default()))
    }

    pub(super) fn octal(&mut self, first: char) -> Result<char, Fault> {
        let digits = format!("{first}{}", self.digits(8, 2));
        u8::from_str_radix(&digits, 8).map(char::from).map_err(|_| {
            self.fault(format!("octal escape value \\{digits} outside of range 0-0o377"))
        })
    }

    /// Reads the rest of a pattern's escape that stands for one character.
    pub(super) fn character_escape(&mut self, letter: char) -> Result<char, Fault> {
        let len = match letter {
            'x' => 2,
            'u' if self.is_text => 4,
            'U' if self.is_text => 8,
            'N' if self.is_text => return Err(Fault::Unsupported(r"a character's name, \N{...},")),
            _ if letter.is_ascii_alphanumeric() => {
                return control(letter).ok_or_else(|| self.bad_escape(letter));
            }
            _ => return Ok(letter),
        };
        let digits = self.digits(16, len);
        match u32::from_str_radix(&digits, 16) {
            Ok(0xd800..=0xdfff) => Err(Fault::Unsupported("a surrogate")),
            Ok(code) if digits.len() == len => {
                char::from_u32(code).ok_or_else(|| self.bad_escape(letter))
            }
            _ => Err(self.fault(format!("incomplete escape \\{letter}{digits}"))),
        }
    }

    pub(super) fn bad_escape(&self, letter: char) -> Fault {
        self.fault(format!("bad escape \\{letter}"))
    }
}

/// A character that stands for itself, or a reference to a group.
pub(super) enum Token {
    Character(char),
    Group(usize),
}

/// The control character that an escape such as `\n` stands for.
pub(super) fn control(letter: char) -> Option<char> {
    "abfnrtv".find(letter).map(|index| b"\x07\x08\x0c\n\r\t\x0b"[index].into())
}
