//! Sets of characters, with Python's rules for categories and case.

use super::{Fault, reader::Reader};

/// The first and the last character of each range.
type Ranges = [(char, char)];

/// These are sorted, and made by `build.rs`.
const DIGITS: &Ranges = include!(concat!(env!("OUT_DIR"), "/digits.rs"));
const SPACES: &Ranges = include!(concat!(env!("OUT_DIR"), "/spaces.rs"));
const WORD: &Ranges = include!(concat!(env!("OUT_DIR"), "/word.rs"));

/// No later character has a case.
const LAST_CASED: char = '\u{1e943}';

/// How a part of a pattern reads letters.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Alphabet {
    pub is_unicode: bool,
    pub ignores_case: bool,
}

/// What an escape such as `\w` stands for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Category {
    ranges: &'static Ranges,
    is_negated: bool,
}

pub(super) enum Member {
    Character(char),
    Category(Category),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Class {
    is_negated: bool,
    alphabet: Alphabet,
    ranges: Vec<(char, char)>,
    categories: Vec<Category>,
    /// If case is ignored, the folded form of each letter in `ranges`.
    folded: Vec<Folded>,
    /// A bit for each character of ASCII that it has, so that most tests take one step.
    ascii: u128,
}

/// Two characters are equal but for their case if these are equal.
type Folded = [Option<char>; 3];

impl Alphabet {
    /// The character as a back reference compares it.
    pub(super) fn lowered(self, character: char) -> char {
        match self {
            Self { ignores_case: false, .. } => character,
            Self { is_unicode: false, .. } => character.to_ascii_lowercase(),
            _ => character.to_lowercase().next().unwrap_or(character),
        }
    }

    /// For Python, letters are equal whose lower cases have the same upper case.
    fn folded(self, character: char) -> Option<Folded> {
        let lower = self.lowered(character);
        let is_cased = lower != character || character.is_lowercase();
        let mut upper = lower.to_uppercase();
        (is_cased && (self.is_unicode || character.is_ascii()))
            .then(|| [(); 3].map(|()| upper.next()))
    }
}

impl Category {
    pub(super) fn named(letter: char, alphabet: Alphabet) -> Option<Self> {
        let ranges = match (letter.to_ascii_lowercase(), alphabet.is_unicode) {
            ('d', false) => &[('0', '9')],
            ('d', true) => DIGITS,
            ('s', false) => &[('\t', '\r'), (' ', ' ')],
            ('s', true) => SPACES,
            ('w', _) => return Some(Self { is_negated: letter == 'W', ..Self::word(alphabet) }),
            _ => return None,
        };
        Some(Self { ranges, is_negated: letter.is_ascii_uppercase() })
    }

    pub(super) fn word(alphabet: Alphabet) -> Self {
        let ascii = &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')];
        Self { ranges: if alphabet.is_unicode { WORD } else { ascii }, is_negated: false }
    }

    pub(super) fn has(self, character: char) -> bool {
        let range = self.ranges.get(self.ranges.partition_point(|(_, last)| *last < character));
        range.is_some_and(|(first, _)| *first <= character) != self.is_negated
    }
}

impl Class {
    pub(super) fn of(member: Member, alphabet: Alphabet) -> Self {
        let mut class = Self { alphabet, ..Self::default() };
        class.add(member);
        class.finished()
    }

    /// What `.` stands for.
    pub(super) fn any(with_newline: bool) -> Self {
        let ranges = Vec::from_iter((!with_newline).then_some(('\n', '\n')));
        Self { is_negated: true, ranges, ..Self::default() }.finished()
    }

    /// Reads a class, after its `[`.
    pub(super) fn parse(reader: &mut Reader, alphabet: Alphabet) -> Result<Self, Fault> {
        let mut class = Self { is_negated: reader.eat('^'), alphabet, ..Self::default() };
        // The first member may be a `]`, so the end is looked for only after it.
        loop {
            let first = member(reader, alphabet)?;
            if !reader.eat('-') {
                class.add(first);
            } else if reader.peek() == Some(']') {
                class.add(first);
                class.add(Member::Character('-'));
            } else {
                match (first, member(reader, alphabet)?) {
                    (Member::Character(low), Member::Character(high)) if low <= high => {
                        class.ranges.push((low, high));
                    }
                    _ => return Err(reader.fault("bad character range")),
                }
            }
            if reader.eat(']') {
                return Ok(class.finished());
            }
        }
    }

    fn add(&mut self, member: Member) {
        match member {
            Member::Character(character) => self.ranges.push((character, character)),
            Member::Category(category) => self.categories.push(category),
        }
    }

    fn finished(mut self) -> Self {
        if self.alphabet.ignores_case {
            let first = self.ranges.iter().map(|range| range.0).min().unwrap_or(LAST_CASED);
            let last = self.ranges.iter().map(|range| range.1).max().unwrap_or(first);
            let letters = (first..=last.min(LAST_CASED)).filter(|it| self.lists(*it));
            self.folded = letters.filter_map(|it| self.alphabet.folded(it)).collect();
        }
        let members = (0..128).filter(|byte: &u8| self.works_out(char::from(*byte)));
        Self { ascii: members.fold(0, |bits, byte| bits | 1 << byte), ..self }
    }

    pub(super) fn has(&self, character: char) -> bool {
        match self.ascii.checked_shr(character.into()) {
            Some(bits) => bits & 1 == 1,
            None => self.works_out(character),
        }
    }

    fn works_out(&self, character: char) -> bool {
        let has_other_case =
            || self.alphabet.folded(character).is_some_and(|it| self.folded.contains(&it));
        let has = self.lists(character)
            || self.categories.iter().any(|category| category.has(character))
            || !self.folded.is_empty() && has_other_case();
        has != self.is_negated
    }

    fn lists(&self, character: char) -> bool {
        self.ranges.iter().any(|(first, last)| (*first..=*last).contains(&character))
    }
}

fn member(reader: &mut Reader, alphabet: Alphabet) -> Result<Member, Fault> {
    let character = reader.require("unterminated character set")?;
    if character != '\\' {
        return Ok(Member::Character(character));
    }
    let letter = reader.escaped()?;
    Ok(match Category::named(letter, alphabet) {
        Some(category) => Member::Category(category),
        None if letter.is_digit(8) => Member::Character(reader.octal(letter)?),
        None => Member::Character(reader.character_escape(letter)?),
    })
}
