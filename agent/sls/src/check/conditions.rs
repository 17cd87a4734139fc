//! Decides the conditions of `if` that depend only on the chosen system and on what Skosh has.

use std::collections::HashMap;

use minijinja::machinery::Token::{
    self, Assign, BraceClose, BraceOpen, BracketClose, BracketOpen, Comma, Dot, Eq, Ident, Ne,
    ParenClose, ParenOpen, Pipe,
};

use super::{
    Subject,
    expressions::{function_tested, grain_read, literal},
};

/// The tags that give a variable a value.
const ASSIGNING: [&str; 7] = ["set", "for", "with", "macro", "call", "import", "from"];

pub(super) struct Conditions<'a> {
    subject: Subject<'a>,
    /// The variables that are known to hold a grain, each with that grain's name.
    aliases: HashMap<String, String>,
}

impl<'a> Conditions<'a> {
    pub(super) fn new(subject: Subject<'a>) -> Self {
        Self { subject, aliases: HashMap::new() }
    }

    /// Notes what a tag assigns. `is_certain` says that the tag is inside no block.
    pub(super) fn follow(&mut self, tag: &[Token<'_>], is_certain: bool) {
        if !matches!(tag, [Ident(keyword), ..] if ASSIGNING.contains(keyword)) {
            return;
        }
        for token in tag.iter().take_while(|it| !matches!(it, Assign | Ident("in"))) {
            if let Ident(name) = token {
                self.aliases.remove(*name);
            }
        }
        if let [Ident("set"), Ident(name), Assign, value @ ..] = tag
            && let Some(read) = grain_read(value).filter(|it| it.length == value.len())
            && is_certain
        {
            self.aliases.insert((*name).into(), read.name.into());
        }
    }

    /// Whether a condition holds. It is `None` if only a run can tell.
    pub(super) fn decide(&self, condition: &[Token<'_>]) -> Option<bool> {
        // One term decides `or` by being true, and `and` by being false.
        for (operator, decisive) in [("or", true), ("and", false)] {
            let terms = split_outside_brackets(condition, operator);
            if terms.len() > 1 {
                let values: Vec<_> = terms.iter().map(|term| self.decide(term)).collect();
                return match values.contains(&Some(decisive)) {
                    true => Some(decisive),
                    false => (!values.contains(&None)).then_some(!decisive),
                };
            }
        }
        match condition {
            [Ident("not"), rest @ ..] => self.decide(rest).map(|holds| !holds),
            [ParenOpen, inner @ .., ParenClose] => self.decide(inner),
            _ => match function_tested(condition) {
                Some((name, [])) => self.subject.lacks_function(&name).then_some(false),
                _ => self.compare(condition),
            },
        }
    }

    /// Decides the comparison of a grain with text, or with a list of texts.
    fn compare(&self, comparison: &[Token<'_>]) -> Option<bool> {
        let (grain, rest) = match (grain_read(comparison), comparison) {
            (Some(read), _) => (read.name, &comparison[read.length..]),
            (None, [Ident(variable), rest @ ..]) => (&**self.aliases.get(*variable)?, rest),
            (None, _) => return None,
        };
        let (is_lowered, rest) = match rest {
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
        Some(self.subject.system?.is_one_of(grain, is_lowered, &others)? == is_equality)
    }
}

fn split_outside_brackets<'a>(tokens: &'a [Token<'a>], word: &str) -> Vec<&'a [Token<'a>]> {
    let mut depth = 0;
    let is_separator = |token: &Token<'_>| {
        depth += nesting(token);
        depth == 0 && matches!(token, Ident(found) if *found == word)
    };
    tokens.split(is_separator).collect()
}

/// 1 for a bracket that opens, and -1 for one that closes.
pub(super) fn nesting(token: &Token<'_>) -> i32 {
    i32::from(matches!(token, ParenOpen | BracketOpen | BraceOpen))
        - i32::from(matches!(token, ParenClose | BracketClose | BraceClose))
}
