//! A translated pattern, compiled for each kind of search when that is first needed.

use std::{ops::Range, sync::OnceLock};

use fancy_regex::{BytesMode, CompileError, Error, Regex, RegexBuilder, RegexInput};

use super::{
    Fault, Flags, MAX_COMPILED_SIZE, class,
    translate::{Translation, translate},
};

/// Where each group matched, in bytes. Group 0 is the whole match.
pub(super) type Spans = Vec<Option<Range<usize>>>;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    Anywhere,
    Here,
    HereToEnd,
    HereNotEmpty,
}

/// `None` stands for a pattern that can never match.
type Compiled = Result<Option<Regex>, Fault>;

#[derive(Clone, Debug)]
pub(super) struct Engines {
    pub pattern: String,
    pub translation: Translation,
    is_text: bool,
    max_backtracks: usize,
    plain: OnceLock<Compiled>,
    to_end: OnceLock<Compiled>,
    not_empty: OnceLock<Compiled>,
}

impl Engines {
    pub(super) fn new(
        pattern: &str,
        flags: Flags,
        is_text: bool,
        max_backtracks: usize,
    ) -> Result<Self, Fault> {
        let engines = Self {
            pattern: pattern.into(),
            translation: translate(pattern, flags, is_text)?,
            is_text,
            max_backtracks,
            plain: OnceLock::new(),
            to_end: OnceLock::new(),
            not_empty: OnceLock::new(),
        };
        engines.engine(Search::Anywhere)?;
        Ok(engines)
    }

    pub(super) fn find(
        &self,
        text: &[u8],
        offset: usize,
        search: Search,
    ) -> Result<Option<Spans>, Fault> {
        let Some(engine) = self.engine(search)? else { return Ok(None) };
        let input = RegexInput::new(text).from_pos(offset).anchored(search != Search::Anywhere);
        let found = engine.captures_input(input).map_err(|_| Fault::TooMuchBacktracking)?;
        Ok(found.map(|found| {
            let span = |index| found.get(index).map(|group| group.start()..group.end());
            (0..=self.translation.group_count).map(span).collect()
        }))
    }

    fn engine(&self, search: Search) -> Result<Option<&Regex>, Fault> {
        let slot = match search {
            Search::Anywhere | Search::Here => &self.plain,
            Search::HereToEnd => &self.to_end,
            Search::HereNotEmpty => &self.not_empty,
        };
        slot.get_or_init(|| self.compile(search)).as_ref().map(Option::as_ref).map_err(Fault::clone)
    }

    fn compile(&self, search: Search) -> Compiled {
        let end = if search == Search::HereToEnd { r"\z" } else { "" };
        let lowercase: fn(char) -> char = match self.translation.is_unicode {
            true => class::lowercase,
            false => |character| character.to_ascii_lowercase(),
        };
        let built = RegexBuilder::new(&format!("(?:{}){end}", self.translation.pattern))
            .bytes_mode(if self.is_text { BytesMode::Unicode } else { BytesMode::Ascii })
            .backref_fold(self.is_text.then_some(lowercase))
            .find_not_empty(search == Search::HereNotEmpty)
            // The optimiser joins nested repeats, which changes what their groups capture.
            .optimize(false)
            .backtrack_limit(self.max_backtracks)
            .delegate_size_limit(MAX_COMPILED_SIZE)
            .build();
        match built {
            Ok(engine) => Ok(Some(engine)),
            Err(Error::CompileError(error)) => match *error {
                CompileError::PatternCanNeverMatch => Ok(None),
                CompileError::InnerError(_) => Err(Fault::TooLarge),
                _ => Err(Fault::Unsupported("this kind of look-behind")),
            },
            Err(_) => Err(Fault::TooDeep),
        }
    }
}
