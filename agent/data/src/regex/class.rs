//! Sets of characters. Case is folded here, from the standard library's tables, because the engine's
//! rules for it are not Python's and its tables are large.

use std::{collections::BTreeMap, fmt::Write, ops::RangeInclusive, sync::LazyLock};

use super::{Fault, reader::Reader};

/// No later character has a case.
const LAST_CASED: char = '\u{1e943}';

/// How a part of a pattern reads letters.
#[derive(Clone, Copy)]
pub(super) struct Alphabet {
    pub is_unicode: bool,
    pub ignores_case: bool,
}

#[derive(Default)]
pub(super) struct Class {
    is_negated: bool,
    ranges: Vec<RangeInclusive<char>>,
    /// Such as `\d`, already in the engine's syntax.
    categories: String,
}

enum Member {
    Character(char),
    Category(String),
}

impl Class {
    /// Reads a class, after its `[`.
    pub(super) fn parse(reader: &mut Reader, alphabet: Alphabet) -> Result<Self, Fault> {
        let mut class = Self { is_negated: reader.eat('^'), ..Self::default() };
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
                        class.ranges.push(low..=high);
                    }
                    _ => return Err(reader.fault("bad character range")),
                }
            }
            if reader.eat(']') {
                return Ok(class);
            }
        }
    }

    fn add(&mut self, member: Member) {
        match member {
            Member::Character(character) => self.ranges.push(character..=character),
            Member::Category(category) => self.categories += &category,
        }
    }

    pub(super) fn spell(mut self, alphabet: Alphabet) -> String {
        if alphabet.ignores_case {
            self.add_other_cases(alphabet.is_unicode);
        }
        let mut out = String::from(if self.is_negated { "[^" } else { "[" });
        for range in &self.ranges {
            out += &spell(*range.start());
            if range.end() != range.start() {
                let _ = write!(out, "-{}", spell(*range.end()));
            }
        }
        out + &self.categories + "]"
    }

    fn add_other_cases(&mut self, is_unicode: bool) {
        let families = if is_unicode { &*UNICODE_CASES } else { &*ASCII_CASES };
        let has = |character: &char| self.ranges.iter().any(|range| range.contains(character));
        let met = families.iter().filter(|family| family.iter().any(has));
        let others: Vec<_> = met.flatten().filter(|it| !has(it)).map(|it| *it..=*it).collect();
        self.ranges.extend(others);
    }
}

fn member(reader: &mut Reader, alphabet: Alphabet) -> Result<Member, Fault> {
    let character = reader.require("unterminated character set")?;
    if character != '\\' {
        return Ok(Member::Character(character));
    }
    let letter = reader.escaped()?;
    Ok(match category(letter, alphabet) {
        Some(category) => Member::Category(category),
        None if letter.is_digit(8) => Member::Character(reader.octal(letter)?),
        None => Member::Character(reader.character_escape(letter)?),
    })
}

/// The class that an escape such as `\w` stands for.
pub(super) fn category(letter: char, alphabet: Alphabet) -> Option<String> {
    let members = match (letter.to_ascii_lowercase(), alphabet.is_unicode) {
        ('d', false) => "0-9",
        ('d', true) => r"\p{Nd}",
        ('s', false) => r"\x09-\x0d\x20",
        ('s', true) => r"\x09-\x0d\x1c-\x1f\x85\p{Z}",
        ('w', false) => "0-9A-Za-z_",
        ('w', true) => r"\p{L}\p{N}_",
        _ => return None,
    };
    Some(format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" }))
}

/// What matches `character`.
pub(super) fn literal(character: char, alphabet: Alphabet) -> String {
    if !alphabet.ignores_case {
        return spell(character);
    }
    Class { ranges: vec![character..=character], ..Class::default() }.spell(alphabet)
}

fn spell(character: char) -> String {
    match u32::from(character) {
        _ if character.is_ascii_alphanumeric() => character.into(),
        code @ ..=0xff => format!(r"\x{code:02x}"),
        code => format!(r"\x{{{code:x}}}"),
    }
}

pub(super) fn lowercase(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

static ASCII_CASES: LazyLock<Vec<Vec<char>>> = LazyLock::new(|| case_families('z'));
static UNICODE_CASES: LazyLock<Vec<Vec<char>>> = LazyLock::new(|| case_families(LAST_CASED));

/// The sets of characters up to `last` that are equal when case is ignored. For Python those are the
/// ones whose lower cases have the same upper case.
fn case_families(last: char) -> Vec<Vec<char>> {
    let mut families = BTreeMap::<String, Vec<char>>::new();
    for character in 'A'..=last {
        let lower = lowercase(character);
        if lower != character || character.is_lowercase() {
            families.entry(lower.to_uppercase().collect()).or_default().push(character);
        }
    }
    families.into_values().filter(|family| family.len() > 1).collect()
}
