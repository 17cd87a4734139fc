//! The filters that use Python's regular expressions.

use std::{cell::RefCell, rc::Rc};

use skosh_data::{
    glob,
    regex::{self, Flags, Match, Regex},
};

use super::{
    Environment,
    Filter::{self, Aware, Bare},
};
use crate::jinja::{
    budget,
    error::{Error, Result},
    python::{Argument, Arguments, Value, compare},
};

/// How many compiled patterns one rendering keeps.
const MAX_CACHED_PATTERNS: usize = 16;
/// Compiling a pattern takes about as long as this many steps.
const COMPILING_STEPS: usize = 2000;

/// The patterns that were compiled last, since a loop uses the same few again and again.
#[derive(Default)]
pub(super) struct Cache(RefCell<Vec<(String, Flags, Rc<Regex>)>>);

impl Cache {
    pub(super) fn compile(&self, pattern: &str, flags: Flags) -> Result<Rc<Regex>> {
        let mut cached = self.0.borrow_mut();
        if let Some((.., regex)) = cached.iter().find(|it| it.0 == pattern && it.1 == flags) {
            return Ok(regex.clone());
        }
        budget::spend(COMPILING_STEPS)?;
        let regex = Rc::new(Regex::new(pattern, flags).map_err(Error::new)?);
        cached.truncate(MAX_CACHED_PATTERNS - 1);
        cached.insert(0, (pattern.to_owned(), flags, regex.clone()));
        Ok(regex)
    }
}

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "regex_escape" => Bare(|value| Ok(regex::escape(value.expect_str()?).into())),
        "regex_match" => Aware(match_start),
        "regex_search" => Aware(|environment, text, arguments| {
            let [pattern, case, lines] = arguments.bind(["rgx", "ignorecase", "multiline"])?;
            let regex = compile(environment, &pattern, &case, &lines)?;
            groups(regex.search(text.expect_str()?).map_err(Error::new)?)
        }),
        "regex_replace" => Aware(|environment, text, arguments| {
            let [pattern, new, case, lines] =
                arguments.bind(["rgx", "val", "ignorecase", "multiline"])?;
            let regex = compile(environment, &pattern, &case, &lines)?;
            let replaced = regex.sub(new.text()?, text.expect_str()?, 0).map_err(Error::new)?;
            budget::check_text(replaced.len()).map(|()| replaced.into())
        }),
        "check_whitelist_blacklist" => Aware(|environment, text, arguments| {
            let [allowed, denied] = arguments.bind(["whitelist", "blacklist"])?;
            let is_allowed = is_listed(environment, text, &allowed)?.unwrap_or(true);
            Ok((is_allowed && !is_listed(environment, text, &denied)?.unwrap_or(false)).into())
        }),
        _ => return None,
    })
}

fn compile(
    environment: &Environment,
    pattern: &Argument,
    case: &Argument,
    lines: &Argument,
) -> Result<Rc<Regex>> {
    let flags =
        Flags::IGNORECASE.when(case.flag(false)?) | Flags::MULTILINE.when(lines.flag(false)?);
    environment.patterns.compile(pattern.text()?, flags)
}

pub(super) fn match_start(
    environment: &Environment,
    text: &Value,
    arguments: Arguments,
) -> Result<Value> {
    let [pattern, case, lines] = arguments.bind(["rgx", "ignorecase", "multiline"])?;
    let regex = compile(environment, &pattern, &case, &lines)?;
    groups(regex.match_start(text.expect_str()?).map_err(Error::new)?)
}

/// The groups of a match, or the match itself if it has none.
fn groups(found: Option<Match>) -> Result<Value> {
    match found {
        None => Ok(Value::None),
        Some(found) if found.groups().next().is_none() => Value::tuple([found.whole()]),
        Some(found) => Value::tuple(found.groups()),
    }
}

/// Whether any entry matches as a glob or as a regular expression. `None` if there are no entries.
fn is_listed(environment: &Environment, text: &Value, list: &Argument) -> Result<Option<bool>> {
    if !list.flag(false)? {
        return Ok(None);
    }
    let list = list.value()?;
    let entries = if list.as_str().is_some() { vec![list.clone()] } else { list.items()? };
    let matches = |entry: &Value| {
        let (Some(text), Some(entry)) = (text.usable()?.as_str(), entry.as_str()) else {
            return Ok(false);
        };
        if glob::matches(entry, text) {
            return Ok(true);
        }
        // A glob is often no regular expression at all.
        let Ok(regex) = environment.patterns.compile(&format!("\\A{entry}\\Z"), Flags::NONE) else {
            return Ok(false);
        };
        Ok(regex.match_start(text).map_err(Error::new)?.is_some())
    };
    compare::any(&entries, matches).map(Some)
}
