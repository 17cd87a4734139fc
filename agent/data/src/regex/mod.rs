//! Python's `re`.
//!
//! `compile` reads a pattern by Python's grammar into a `program`, and `search` runs that. `class` has
//! the sets of characters, and `replacement` the templates of `sub`.
//!
//! The matcher is our own because trees need look-around and back references with Python's exact rules.
//! The crate that has those, `fancy-regex`, follows other rules, and would be an eighth of the minion.
//!
//! As in Python, a pattern is for text or for bytes. A `Regex<[u8]>` takes each byte as a
//! character, and knows only ASCII's letters, digits and spaces.

mod class;
mod compile;
mod flags;
mod program;
mod reader;
mod replacement;
mod search;
#[cfg(test)]
mod tests;

use std::{
    borrow::Borrow,
    marker::PhantomData,
    ops::{Index, Range},
};

pub use self::flags::Flags;
use self::{
    program::Program,
    replacement::Replacement,
    search::{Search, Spans},
};
use crate::text::quoted;

/// The most steps that one search may take, beside [`STEPS_PER_BYTE`].
pub const MAX_STEPS: usize = 100_000_000;
/// A long text is no fault of the pattern's, so each of its bytes allows this many more steps.
pub const STEPS_PER_BYTE: usize = 32;
/// The most choices that one search may keep to come back to.
pub const MAX_CHOICES: usize = 1 << 20;
/// How deep a pattern's groups may nest.
pub const MAX_GROUP_DEPTH: usize = 24;
/// The longest pattern, in bytes.
pub const MAX_PATTERN_LEN: usize = 64 << 10;
/// The longest result of [`Regex::sub`], in bytes.
pub const MAX_REPLACED_LEN: usize = 32 << 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is not a usable regular expression: {fault}", quoted(.pattern))]
pub struct Error {
    pub pattern: String,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Python refuses it too.
    #[error("{problem} at position {position}")]
    Syntax { problem: String, position: usize },
    #[error("{0} is not supported by Skosh")]
    Unsupported(&'static str),
    #[error("in the replacement, {0}")]
    Replacement(Box<Fault>),
    #[error("its groups nest more than {MAX_GROUP_DEPTH} deep")]
    TooDeep,
    #[error("it is longer than {MAX_PATTERN_LEN} bytes")]
    TooLarge,
    #[error("it backtracks too much on this text; avoid a repeat inside a repeat")]
    TooMuchBacktracking,
    #[error("the replaced text is longer than {} MiB", MAX_REPLACED_LEN >> 20)]
    ResultTooLong,
}

/// What a pattern is applied to: `str` or `[u8]`.
pub trait Subject:
    AsRef<[u8]> + Index<Range<usize>, Output = Self> + ToOwned<Owned: Default>
{
    const IS_TEXT: bool;

    fn push(out: &mut Self::Owned, piece: &Self);

    fn push_char(out: &mut Self::Owned, character: char);

    /// The offset of the character after the one at `offset`, unless that is the end.
    fn step(&self, offset: usize) -> Option<usize>;
}

impl Subject for str {
    const IS_TEXT: bool = true;

    fn push(out: &mut String, piece: &str) {
        out.push_str(piece);
    }

    fn push_char(out: &mut String, character: char) {
        out.push(character);
    }

    fn step(&self, offset: usize) -> Option<usize> {
        Some(offset + self[offset..].chars().next()?.len_utf8())
    }
}

impl Subject for [u8] {
    const IS_TEXT: bool = false;

    fn push(out: &mut Vec<u8>, piece: &[u8]) {
        out.extend(piece);
    }

    fn push_char(out: &mut Vec<u8>, character: char) {
        out.push(character as u8);
    }

    fn step(&self, offset: usize) -> Option<usize> {
        (offset < self.len()).then_some(offset + 1)
    }
}

#[derive(Debug)]
pub struct Regex<T: Subject + ?Sized = str> {
    pattern: String,
    program: Box<Program>,
    max_steps: usize,
    subject: PhantomData<fn(&T)>,
}

impl Regex {
    pub fn new(pattern: &str, flags: Flags) -> Result<Self, Error> {
        Self::bounded(pattern, flags, MAX_STEPS)
    }
}

impl Regex<[u8]> {
    /// Compiles the pattern's UTF-8 bytes.
    pub fn for_bytes(pattern: &str, flags: Flags) -> Result<Self, Error> {
        Self::bounded(pattern, flags, MAX_STEPS)
    }
}

impl<T: Subject + ?Sized> Regex<T> {
    /// Compiles a pattern whose searches have a bound other than [`MAX_STEPS`].
    pub fn bounded(pattern: &str, flags: Flags, max_steps: usize) -> Result<Self, Error> {
        match compile::compile(pattern, flags, T::IS_TEXT).map(Box::new) {
            Ok(program) => {
                Ok(Self { pattern: pattern.into(), program, max_steps, subject: PhantomData })
            }
            Err(fault) => Err(Error { pattern: pattern.into(), fault }),
        }
    }

    /// The number of groups, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.program.group_count
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        self.program.group_named(name)
    }

    pub fn search<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>, Error> {
        self.find(text, 0, Search::Anywhere)
    }

    /// Python's `match`: the match must begin at the start of the text.
    pub fn match_start<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>, Error> {
        self.find(text, 0, Search::Here)
    }

    pub fn fullmatch<'t>(&self, text: &'t T) -> Result<Option<Match<'t, T>>, Error> {
        self.find(text, 0, Search::HereToEnd)
    }

    /// Every match, in order. An empty match may touch the match before it, unless that one is
    /// empty too. An error is the last item.
    pub fn finditer<'t>(&self, text: &'t T) -> impl Iterator<Item = Result<Match<'t, T>, Error>> {
        let mut resume = Some((0, false));
        std::iter::from_fn(move || {
            let (offset, follows_empty) = resume.take()?;
            let found = self.find_next(text, offset, follows_empty).transpose()?;
            resume = found.as_ref().ok().map(|found| (found.span().end, found.span().is_empty()));
            Some(found)
        })
    }

    /// For each match its groups, or the match itself if the pattern has none. A group that took no
    /// part is empty.
    pub fn findall<'t>(&self, text: &'t T) -> Result<Vec<Vec<&'t T>>, Error> {
        let first = usize::from(self.group_count() > 0);
        let groups = |found: Match<'t, T>| {
            let group = |index| found.group(index).unwrap_or(&text[0..0]);
            (first..=self.group_count()).map(group).collect()
        };
        self.finditer(text).map(|found| found.map(groups)).collect()
    }

    /// The pieces between the matches, with each match's groups between them. A `count` of 0 splits
    /// at every match.
    pub fn split<'t>(&self, text: &'t T, count: usize) -> Result<Vec<Option<&'t T>>, Error> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        for found in self.finditer(text).take(all_if_zero(count)) {
            let found = found?;
            pieces.push(Some(&text[done..found.span().start]));
            pieces.extend(found.groups());
            done = found.span().end;
        }
        pieces.push(Some(&text[done..text.as_ref().len()]));
        Ok(pieces)
    }

    /// Replaces the first `count` matches, or all if it is 0. `template` may have Python's escapes,
    /// `\1` and `\g<name>`.
    pub fn sub(&self, template: &str, text: &T, count: usize) -> Result<T::Owned, Error> {
        Ok(self.subn(template, text, count)?.0)
    }

    /// As [`Self::sub`], and also says how many matches were replaced.
    pub fn subn(&self, template: &str, text: &T, count: usize) -> Result<(T::Owned, usize), Error> {
        let replacement = Replacement::parse(template, &self.program)
            .map_err(|fault| self.error(Fault::Replacement(fault.into())))?;
        let (mut out, mut done, mut replaced) = (T::Owned::default(), 0, 0);
        for found in self.finditer(text).take(all_if_zero(count)) {
            let found = found?;
            T::push(&mut out, &text[done..found.span().start]);
            replacement.expand(&found, &mut out).map_err(|fault| self.error(fault))?;
            (done, replaced) = (found.span().end, replaced + 1);
        }
        T::push(&mut out, &text[done..text.as_ref().len()]);
        Ok((out, replaced))
    }

    fn find_next<'t>(
        &self,
        text: &'t T,
        offset: usize,
        follows_empty: bool,
    ) -> Result<Option<Match<'t, T>>, Error> {
        if !follows_empty {
            return self.find(text, offset, Search::Anywhere);
        }
        let Some(next) = text.step(offset) else { return Ok(None) };
        match self.find(text, offset, Search::HereNotEmpty)? {
            None => self.find(text, next, Search::Anywhere),
            found => Ok(found),
        }
    }

    fn find<'t>(
        &self,
        text: &'t T,
        offset: usize,
        search: Search,
    ) -> Result<Option<Match<'t, T>>, Error> {
        let spans = search::find(&self.program, text.as_ref(), offset, search, self.max_steps);
        Ok(spans.map_err(|fault| self.error(fault))?.map(|spans| Match { text, spans }))
    }

    fn error(&self, fault: Fault) -> Error {
        Error { pattern: self.pattern.clone(), fault }
    }
}

impl<T: Subject + ?Sized> Clone for Regex<T> {
    fn clone(&self) -> Self {
        Self { pattern: self.pattern.clone(), program: self.program.clone(), ..*self }
    }
}

fn all_if_zero(count: usize) -> usize {
    if count == 0 { usize::MAX } else { count }
}

fn len_of<T: Subject + ?Sized>(owned: &T::Owned) -> usize {
    Borrow::<T>::borrow(owned).as_ref().len()
}

#[derive(Debug)]
pub struct Match<'t, T: Subject + ?Sized = str> {
    text: &'t T,
    spans: Spans,
}

impl<'t, T: Subject + ?Sized> Match<'t, T> {
    /// Where the whole match is, in bytes.
    pub fn span(&self) -> Range<usize> {
        self.spans.first().cloned().flatten().unwrap_or_default()
    }

    pub fn whole(&self) -> &'t T {
        &self.text[self.span()]
    }

    /// What a group matched, unless it took no part.
    pub fn group(&self, index: usize) -> Option<&'t T> {
        Some(&self.text[self.spans.get(index)?.clone()?])
    }

    /// The groups from 1 on.
    pub fn groups(&self) -> impl Iterator<Item = Option<&'t T>> {
        (1..self.spans.len()).map(|index| self.group(index))
    }
}

/// A pattern that matches just `text`.
pub fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
