//! The system that a tree is checked for, and which branches of a template it takes.

use std::fmt;

use minijinja::machinery::Token::{
    self, BraceClose, BraceOpen, BracketClose, BracketOpen, Comma, Dot, Eq, Ident, Ne, ParenClose,
    ParenOpen, Pipe,
};
use skosh_api::catalogue::Systems;
use skosh_data::os_family;

use super::expressions::{grain_read, literal};

#[derive(Clone, Debug)]
pub struct System {
    os: Option<String>,
    pub(super) family: String,
}

impl System {
    /// Takes the values of the grains `os` and `os_family`, in any case of letters. The family
    /// follows from `os` if it is not given.
    pub fn new(os: Option<&str>, family: Option<&str>) -> Option<Self> {
        let os = os.map(os_family::spelling);
        let family = family.map(os_family::spelling).or(os.map(os_family::of))?;
        Some(Self { os: os.map(Into::into), family: family.into() })
    }

    pub(super) fn is_windows(&self) -> bool {
        self.family == "Windows"
    }

    pub(super) fn is_among(&self, systems: Systems) -> bool {
        match systems {
            Systems::All => true,
            Systems::Unix => !self.is_windows(),
            Systems::Windows => self.is_windows(),
        }
    }

    /// Whether a condition holds here. It is `None` if that depends on more than the system.
    pub(super) fn decides(&self, condition: &[Token<'_>]) -> Option<bool> {
        // One term decides `or` by being true, and `and` by being false.
        for (operator, decisive) in [("or", true), ("and", false)] {
            let terms = split_outside_brackets(condition, operator);
            if terms.len() > 1 {
                let values: Vec<_> = terms.iter().map(|term| self.decides(term)).collect();
                return match values.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => (!values.contains(&None)).then_some(!decisive),
                };
            }
        }
        match condition {
            [Ident("not"), rest @ ..] => self.decides(rest).map(|holds| !holds),
            [ParenOpen, inner @ .., ParenClose] => self.decides(inner),
            _ => self.compares(condition),
        }
    }

    /// Decides the comparison of a grain with text, or with a list of texts.
    fn compares(&self, comparison: &[Token<'_>]) -> Option<bool> {
        let read = grain_read(comparison)?;
        let (is_lowered, rest) = match &comparison[read.length..] {
            [Pipe, Ident("lower"), rest @ ..]
            | [Dot, Ident("lower"), ParenOpen, ParenClose, rest @ ..] => (true, rest),
            rest => (false, rest),
        };
        let (is_equality, others) = match rest {
            [Eq, _] => (true, &rest[1..]),
            [Ne, _] => (false, &rest[1..]),
            [Ident("in"), BracketOpen | ParenOpen, list @ .., _] => (true, list),
            [Ident("not"), Ident("in"), BracketOpen | ParenOpen, list @ .., _] => (false, list),
            _ => return None,
        };
        let others = others.iter().filter(|token| !matches!(token, Comma)).map(literal);
        let others: Vec<&str> = others.collect::<Option<_>>()?;
        let is_one_of = |own: &str| {
            let own = if is_lowered { own.to_lowercase() } else { own.to_owned() };
            others.contains(&&*own)
        };
        let is_equal = match (read.name, &self.os) {
            ("os_family", _) => is_one_of(&self.family),
            ("kernel", _) => is_one_of(self.kernel()),
            ("os", Some(os)) => is_one_of(os),
            ("os", None) if self.is_windows() => is_one_of(&self.family),
            // The family is enough to rule out the systems of other families.
            ("os", None) => {
                let is_kin = |os: &&str| os_family::of(os_family::spelling(os)) == self.family;
                (!others.iter().any(is_kin)).then_some(false)?
            }
            _ => return None,
        };
        Some(is_equal == is_equality)
    }

    fn kernel(&self) -> &str {
        match &*self.family {
            "MacOS" => "Darwin",
            "Windows" | "FreeBSD" | "OpenBSD" | "NetBSD" => &self.family,
            _ => "Linux",
        }
    }
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.os.as_ref().unwrap_or(&self.family))
    }
}

fn split_outside_brackets<'a>(tokens: &'a [Token<'a>], word: &str) -> Vec<&'a [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token<'_>| {
        depth += i32::from(matches!(token, ParenOpen | BracketOpen | BraceOpen));
        depth -= i32::from(matches!(token, ParenClose | BracketClose | BraceClose));
        depth == 0 && matches!(token, Ident(found) if *found == word)
    };
    tokens.split(is_separator).collect()
}
