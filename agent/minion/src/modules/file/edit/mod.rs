//! The edits that are both a state and a function. An edit follows links, and keeps the file's
//! encoding and line ends.

pub(super) mod block;
pub(super) mod comment;
pub(super) mod line;
pub(super) mod replace;

use std::{ops::Range, path::PathBuf};

use skosh_data::value::Value;
use skosh_os::files as os;

use super::given::Given;
use crate::{
    job::arguments::text,
    system::{
        Result, files,
        files::{Attributes, Draft, Encoding, Place, Text, diff},
    },
};

/// The file that is being edited.
pub(super) struct Target {
    /// Its path as it was named, which may be a link.
    pub path: PathBuf,
    pub place: Place,
    pub old: Text,
}

/// The lines of a text, with their ends. They are found as they are needed, since a list of short
/// ones would take many times the room of the text.
#[derive(Clone, Copy)]
struct Lines<'a> {
    text: &'a str,
    len: usize,
}

impl<'a> Lines<'a> {
    /// With `ends_empty`, an empty line stands after a last line end.
    fn of(text: &'a str, ends_empty: bool) -> Self {
        let extra = usize::from(ends_empty && text.ends_with('\n'));
        Self { text, len: text.split_inclusive('\n').count() + extra }
    }

    fn iter(self) -> impl Iterator<Item = &'a str> {
        self.text.split_inclusive('\n').chain([""]).take(self.len)
    }

    /// The text of these lines. Any that lie past the end are empty.
    fn span(self, lines: Range<usize>) -> &'a str {
        let offset = |line| self.iter().take(line).map(str::len).sum::<usize>();
        &self.text[offset(lines.start)..offset(lines.end)]
    }

    fn get(self, index: usize) -> &'a str {
        self.span(index..index + 1)
    }
}

/// Whose a backup is. Salt differs in this from one edit to the next.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum BackupOwner {
    Agent,
    Same,
}

impl Target {
    pub(super) fn open(given: &Given<'_>, encoding: Option<Encoding>) -> Result<Self> {
        let path = files::absolute(&given.name)?;
        if !path.exists() {
            return Err(format!("{}: file not found", given.name).into());
        }
        let place = Place::behind(&path)?;
        let old = Text::decode(&place.read()?, encoding, &place.path)?;
        Ok(Self { path, place, old })
    }

    fn lines(&self) -> Lines<'_> {
        Lines::of(&self.old.body, false)
    }

    /// Saves `new` after making the backup, unless nothing changes or this is a dry run. Returns
    /// the diff, or without `show_changes` whether there is one.
    pub(super) fn save(
        &self,
        given: &Given<'_>,
        new: &str,
        back_up: &dyn Fn() -> Result<()>,
    ) -> Result<Value> {
        let (old, is_changed) = (&self.old, new != self.old.body);
        if is_changed {
            let encoded = old.encode(new)?;
            if !given.is_dry_run {
                back_up()?;
                self.place.rewrite(&encoded)?;
            }
        }
        Ok(match given.allows("show_changes") {
            true => diff::of_texts(&old.with_line_ends(&old.body), &old.with_line_ends(new)).into(),
            false => is_changed.into(),
        })
    }

    /// Makes a copy with the file's time and mode, without the set-id bits if it changes hands.
    pub(super) fn copy_to(
        &self,
        given: &Given<'_>,
        copy: &Place,
        owner: BackupOwner,
    ) -> Result<()> {
        let old = self.place.entry().status()?;
        let mut attributes = Attributes::like(&old);
        if owner == BackupOwner::Agent {
            attributes.gid = os::primary_group(*attributes.uid.insert(os::own_user_id()));
        }
        if (attributes.uid, attributes.gid) != (Some(old.uid), Some(old.gid)) {
            attributes.mode = Some(old.mode & 0o777);
        }
        Draft::copying(given.job, copy, &self.place.open()?)?.commit(&attributes)?;
        // Some file systems keep no times, and the copy is good without them.
        drop(copy.folder.set_modified(&copy.name, old.modified));
        Ok(())
    }
}

/// What the argument `backup` adds to a file's name, if it asks for a backup.
fn backup_suffix(given: &Given<'_>) -> Option<String> {
    match given.written("backup") {
        None | Some(Value::Bool(true)) => Some(".bak".into()),
        Some(suffix) => given.flag("backup").then(|| text(suffix)),
    }
}

/// `body` with `lines` before it, or after it and on lines of their own.
pub(super) fn add(body: &str, lines: &[&str], line_end: &str, in_front: bool) -> String {
    let added = lines.join(line_end) + line_end;
    match in_front {
        true => added + body,
        false if body.is_empty() || body.ends_with('\n') => [body, &added].concat(),
        false => [body, line_end, &added].concat(),
    }
}

fn without_end(line: &str) -> &str {
    line.trim_end_matches(['\r', '\n'])
}

/// The line end for what is added beside this line. Only a file with both kinds has a `\r` here.
fn end_like(line: &str) -> &'static str {
    if line.ends_with("\r\n") { "\r\n" } else { "\n" }
}
