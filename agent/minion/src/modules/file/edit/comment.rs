//! `file.comment` and `file.uncomment`.

use skosh_data::{
    regex::{self, Flags, Regex},
    value::Value,
};

use super::{BackupOwner, Target, backup_suffix};
use crate::{
    modules::file::given::Given,
    system::{Result, files::diff},
};

pub(crate) struct Comments<'a> {
    given: &'a Given<'a>,
    pub target: Target,
    pub pattern: String,
    /// What starts a comment.
    mark: String,
}

impl<'a> Comments<'a> {
    pub(crate) fn of(given: &'a Given<'a>) -> Result<Self> {
        let pattern = given.text("regex").ok_or("Missing parameter regex")?;
        let mark = given.text("char").unwrap_or_else(|| "#".into());
        if pattern.is_empty() {
            return Err("The argument 'regex' is empty, and would match every line".into());
        } else if mark.is_empty() {
            return Err("The argument 'char' must be some text".into());
        }
        Ok(Self { given, target: Target::open(given, None)?, pattern, mark })
    }

    pub(crate) fn mark_pattern(&self) -> String {
        regex::escape(&self.mark)
    }

    /// The text with the mark added to each line that matches, or taken from it. The diff beside it
    /// is of those lines alone.
    pub(crate) fn apply(&self, adds: bool) -> Result<(String, String)> {
        let bare = self.pattern.trim_start_matches('^').trim_end_matches('$');
        let start = if adds { String::new() } else { self.mark_pattern() + r"\s*" };
        let end = if self.pattern.ends_with('$') { "$" } else { "" };
        let regex = Regex::new(&format!("{start}({bare}){end}"), Flags::NONE)?;
        let (mut new, mut before, mut after) = (String::new(), String::new(), String::new());
        for line in self.target.lines().iter() {
            if regex.match_start(line)?.is_none() {
                new += line;
                continue;
            }
            let changed = match adds {
                true => [&self.mark, line].concat(),
                false => line.trim_start_matches(|it| self.mark.contains(it)).into(),
            };
            new += &changed;
            before += line;
            after += &changed;
        }
        Ok((new, diff::of_texts(&before, &after)))
    }

    /// Returns what [`Target::save`] does.
    pub(crate) fn save(&self, new: &str) -> Result<Value> {
        let Self { given, target, .. } = self;
        target.save(given, new, &|| {
            let Some(suffix) = backup_suffix(given) else { return Ok(()) };
            target.copy_to(given, &target.place.with_suffix(&suffix), BackupOwner::Same)
        })
    }
}
