//! `file.line`.

use skosh_data::{
    calendar::WallTime,
    regex::{Flags, Regex},
    value::Value,
};
use skosh_os::machine;

use super::{BackupOwner, Lines, Target, end_like, without_end};
use crate::{modules::file::given::Given, system::Result};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Insert,
    Ensure,
    Delete,
    Replace,
}

pub(crate) struct Edit<'a> {
    given: &'a Given<'a>,
    mode: Mode,
    content: String,
}

impl<'a> Edit<'a> {
    pub(crate) fn of(given: &'a Given<'a>) -> Result<Self> {
        let mode = given.text("mode").ok_or("Mode was not defined. How to process the file?")?;
        let mode = match &*mode.to_ascii_lowercase() {
            "insert" => Mode::Insert,
            "ensure" => Mode::Ensure,
            "delete" => Mode::Delete,
            "replace" => Mode::Replace,
            other => return Err(format!("Unknown mode: \"{other}\"").into()),
        };
        let content = match given.get("content") {
            Value::Nil if mode == Mode::Delete => String::new(),
            Value::Nil => return Err("Content can only be empty if mode is \"delete\"".into()),
            content => skosh_api::contents::text_of(content)?,
        };
        Ok(Self { given, mode, content })
    }

    /// Returns the diff, or without one whether the file changes.
    pub(crate) fn perform(&self) -> Result<Value> {
        let given = self.given;
        let target = Target::open(given, None)?;
        let diff = target.save(given, &self.apply(&target.old.body)?, &|| {
            if !given.flag("backup") {
                return Ok(());
            }
            let now = skosh_host::clock::wall().0;
            let it = WallTime(now.saturating_add_signed(machine::utc_offset() * 1_000_000)).utc();
            let suffix = format!(
                ".{}-{:02}-{:02}-{:02}-{:02}-{:02}",
                it.year, it.month, it.day, it.hour, it.minute, it.second
            );
            target.copy_to(given, &target.place.with_suffix(&suffix), BackupOwner::Agent)
        })?;
        Ok(if diff.as_str() == Some("") { false.into() } else { diff })
    }

    /// The text after the edit.
    pub(crate) fn apply(&self, body: &str) -> Result<String> {
        // As in Salt, an empty line stands after the last line end.
        let lines = Lines::of(body, true);
        let (after, before) = (self.given.text("after"), self.given.text("before"));
        let new = match self.mode {
            Mode::Delete | Mode::Replace => {
                let own = (after.is_none() && before.is_none()).then(|| self.content.clone());
                let found = matching(lines, self.given.some_text("match").or(own))?;
                let Some(&index) = found.first() else { return Ok(body.into()) };
                let line = lines.get(index);
                if self.mode == Mode::Delete {
                    return Ok(lines.iter().filter(|other| *other != line).collect());
                }
                Some((index..index + 1, self.indented_as(line)))
            }
            Mode::Insert if self.given.flag("location") => Some(self.at_location(lines)?),
            Mode::Insert if after.is_none() && before.is_none() => {
                return Err("On insert either \"location\" or \"before/after\" conditions are \
                            required."
                    .into());
            }
            _ => {
                self.beside(lines, only(lines, after, "after")?, only(lines, before, "before")?)?
            }
        };
        let Some((replaced, mut line)) = new else { return Ok(body.into()) };
        let (mut head, tail) = (lines.span(0..replaced.start).to_owned(), replaced.end..lines.len);
        let above = lines.get(replaced.start.saturating_sub(1));
        let line_end = end_like(above);
        if replaced.start > 0 && !above.ends_with('\n') {
            head.truncate(head.len() - above.len() + above.trim_end().len());
            head += line_end;
        }
        if !tail.is_empty() && !line.ends_with('\n') {
            line = [line.trim_end(), line_end].concat();
        }
        Ok(head + &line + lines.span(tail))
    }

    fn at_location(&self, lines: Lines<'_>) -> Result<Splice> {
        Ok(match (&*self.given.text("location").unwrap_or_default(), lines.iter().last()) {
            ("start", None) => (0..0, self.content.clone() + "\n"),
            ("start", Some(_)) => (0..0, self.content.trim_end().into()),
            ("end", None) => (0..0, self.content.clone()),
            ("end", Some(last)) => (lines.len..lines.len, self.indented_as(last)),
            _ => return Err("The argument 'location' must be start or end".into()),
        })
    }

    /// Where the content goes by the lines that `after` and `before` found, unless it is there.
    fn beside(
        &self,
        lines: Lines<'_>,
        after: Option<usize>,
        before: Option<usize>,
    ) -> Result<Option<Splice>> {
        let (ensures, length) = (self.mode == Mode::Ensure, self.content.lines().count().max(1));
        let (at, model, start) = match (after, before) {
            (Some(after), Some(before)) if ensures => return self.between(lines, after, before),
            (Some(_), Some(before)) => (before, before, None),
            (Some(after), None) => (after + 1, after, Some(after + 1)),
            (None, Some(before)) => {
                let above = before.checked_sub(1).unwrap_or(lines.len - 1);
                (before, if ensures { above } else { before }, before.checked_sub(length))
            }
            (None, None) if ensures => {
                return Err(
                    "Wrong conditions? Unable to ensure line without knowing where to put \
                            it before and/or after."
                        .into(),
                );
            }
            (None, None) => return Err("Neither before or after was found in file".into()),
        };
        let line = self.indented_as(lines.get(model));
        let present =
            start.filter(|start| start + length <= lines.len).map(|at| lines.span(at..at + length));
        let is_there = present.is_some_and(|present| {
            without_end(present) == without_end(&self.content)
                || present.trim_end() == line.trim_end()
        });
        Ok((!is_there).then_some((at..at, line)))
    }

    fn between(&self, lines: Lines<'_>, after: usize, before: usize) -> Result<Option<Splice>> {
        if lines.iter().any(|line| line.trim_start() == self.content) {
            Ok(None)
        } else if (after + 1..=after + 2).contains(&before) {
            Ok(Some((after + 1..before, self.indented_as(lines.get(after)))))
        } else {
            Err("Found more than one line between boundaries \"before\" and \"after\".".into())
        }
    }

    fn indented_as(&self, model: &str) -> String {
        if !self.given.allows("indent") {
            return self.content.clone();
        }
        let depth = model.len() - model.trim_start_matches([' ', '\t']).len();
        [&model[..depth], self.content.trim_start()].concat()
    }
}

/// Some lines, which may be none, and the text that takes their place.
type Splice = (std::ops::Range<usize>, String);

/// The first two lines that the pattern matches, or that hold it as plain text.
fn matching(lines: Lines<'_>, pattern: Option<String>) -> Result<Vec<usize>> {
    let mut found = Vec::new();
    if let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) {
        let regex = Regex::new(&pattern, Flags::DOTALL)?;
        for (index, line) in lines.iter().enumerate() {
            if line.contains(&pattern) || regex.search(line)?.is_some() {
                found.push(index);
            }
            if found.len() == 2 {
                break;
            }
        }
    }
    Ok(found)
}

fn only(lines: Lines<'_>, pattern: Option<String>, argument: &str) -> Result<Option<usize>> {
    match matching(lines, pattern)?[..] {
        [] => Ok(None),
        [index] => Ok(Some(index)),
        _ => {
            Err(format!("Found more than expected occurrences in \"{argument}\" expression").into())
        }
    }
}
