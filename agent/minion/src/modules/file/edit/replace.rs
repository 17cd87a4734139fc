//! `file.replace` and `file.search`.

use std::path::Path;

use skosh_data::{
    regex::{self, Flags, Regex, Subject},
    value::Value,
};
use skosh_os::folder::Kind;

use super::{BackupOwner, Target, add, backup_suffix};
use crate::{
    apply::each,
    job::arguments::{integer, text},
    modules::file::given::Given,
    system::{
        Error, files,
        files::{At, Encoding, Place, Text},
    },
};

/// Returns what [`Target::save`] does, or false for a missing file that may be missing.
pub(crate) fn replace(given: &Given<'_>) -> Result<Value, Error> {
    let edit = Edit::of(given)?;
    let Some(mut target) = open(given)? else { return Ok(false.into()) };
    let old = &mut target.old;
    // If the pattern or the replacement mentions `\r`, the edit sees the file's real line ends.
    let line_end = if old.is_crlf && edit.mentions_return { "\r\n" } else { "\n" };
    if edit.mentions_return {
        (old.body, old.is_crlf) = (old.with_line_ends(&old.body).into(), false);
    }

    let (mut new, was_found) = edit.apply(old, given.flag("encoding"))?;
    if let Some(addition) = edit.addition.as_ref().filter(|_| !was_found) {
        new = add(&new, &[&addition.text], line_end, addition.is_in_front);
    }
    target.save(given, &new, &|| {
        let Some(suffix) = backup_suffix(given) else { return Ok(()) };
        target.copy_to(given, &target.place.with_suffix(&suffix), BackupOwner::Agent)?;
        link_to_copy(&target.path, &suffix)
    })
}

/// Whether the pattern is in the file, with these flags besides those that are given.
pub(crate) fn search(given: &Given<'_>, more: Flags) -> Result<bool, Error> {
    let (pattern, flags) = (required(given, "pattern")?, flags(given)? | more);
    let Some(Target { old, .. }) = open(given)? else { return Ok(false) };
    let body = if has_return(&pattern) { old.with_line_ends(&old.body).into() } else { old.body };
    Ok(match given.flag("encoding") {
        true => Regex::new(&pattern, flags)?.search(&body)?.is_some(),
        false => Regex::for_bytes(&pattern, flags)?.search(body.as_bytes())?.is_some(),
    })
}

fn open(given: &Given<'_>) -> Result<Option<Target>, Error> {
    if !files::absolute(&given.name)?.exists() && given.flag("ignore_if_missing") {
        return Ok(None);
    }
    let named = given.text("encoding").as_deref().map(Encoding::named).transpose()?;
    let (encoding, writes_mark) = named.unzip();
    let mut target = Target::open(given, encoding)?;
    if writes_mark == Some(true) {
        target.old.add_mark();
    }
    Ok(Some(target))
}

fn required(given: &Given<'_>, name: &str) -> Result<String, Error> {
    Ok(given
        .text(name)
        .ok_or_else(|| format!("Missing parameter {name} for state file.replace"))?)
}

fn has_return(text: &str) -> bool {
    text.contains('\r') || text.replace(r"\\", "").contains(r"\r")
}

struct Edit {
    pattern: String,
    flags: Flags,
    /// The replacement, with Python's escapes.
    template: String,
    count: usize,
    mentions_return: bool,
    addition: Option<Addition>,
}

/// The line that is added if neither it nor the pattern is found.
struct Addition {
    text: String,
    is_in_front: bool,
}

impl Edit {
    fn of(given: &Given<'_>) -> Result<Self, Error> {
        let (pattern, replacement) = (required(given, "pattern")?, required(given, "repl")?);
        let template = match given.flag("backslash_literal") {
            true => replacement.replace('\\', r"\\"),
            false => replacement.clone(),
        };
        let addition = match (given.flag("append_if_not_found"), given.flag("prepend_if_not_found"))
        {
            (true, true) => {
                return Err("Only one of append and prepend_if_not_found is permitted".into());
            }
            (false, false) => None,
            (_, is_in_front) => {
                let text = given.text("not_found_content").unwrap_or(replacement);
                Some(Addition { text, is_in_front })
            }
        };
        let count = given.text("count").map_or(Ok(0), |count| count.trim().parse());
        Ok(Self {
            mentions_return: has_return(&pattern) || has_return(&template),
            flags: flags(given)?,
            count: count.map_err(|_| "The argument 'count' must be a whole number, 0 or more")?,
            pattern,
            template,
            addition,
        })
    }

    /// The new text, and whether the pattern or the addition was found. Salt matches characters
    /// only if it is given the `encoding`, and otherwise bytes.
    fn apply(&self, old: &Text, is_encoding_given: bool) -> Result<(String, bool), Error> {
        if is_encoding_given || old.encoding != Encoding::Utf8 {
            return self.apply_to(old.body.as_str());
        }
        let (bytes, was_found) = self.apply_to(old.body.as_bytes())?;
        let text = String::from_utf8(bytes)
            .map_err(|_| "The pattern matched only a part of a character: set encoding to utf-8")?;
        Ok((text, was_found))
    }

    fn apply_to<T: Subject + ?Sized>(&self, old: &T) -> Result<(T::Owned, bool), Error> {
        let compile = |pattern: &str| Regex::<T>::bounded(pattern, self.flags, regex::MAX_STEPS);
        let (new, replaced) = compile(&self.pattern)?.subn(&self.template, old, self.count)?;
        let was_found = match &self.addition {
            Some(Addition { text, .. }) if replaced == 0 => {
                let line = format!(r"^{}(?:$|(?=\r\n))", regex::escape(text));
                compile(&line)?.search(old)?.is_some()
            }
            _ => replaced > 0,
        };
        Ok((new, was_found))
    }
}

/// Reads a number, a name or a list of either.
fn flags(given: &Given<'_>) -> Result<Flags, Error> {
    if *given.get("flags") == Value::Nil {
        return Ok(Flags::MULTILINE);
    }
    each(given.get("flags")).iter().try_fold(Flags::NONE, |all, item| {
        let word = text(item);
        let flag = integer(item).map_or_else(|| Flags::named(&word), Flags::from_number);
        Ok(all | flag.ok_or_else(|| format!("Invalid re flag given: {word}"))?)
    })
}

/// If `path` is a link, this makes a link beside it that leads to its target's backup.
fn link_to_copy(path: &Path, suffix: &str) -> Result<(), Error> {
    let Ok(target) = path.read_link() else { return Ok(()) };
    let (mut target, link) = (target.into_os_string(), Place::of(path)?.with_suffix(suffix));
    target.push(suffix);
    let entry = link.entry();
    if entry.find()?.is_some_and(|found| found.kind != Kind::Folder) {
        entry.remove()?;
    }
    entry.folder.make_link(entry.name, target.as_ref()).at(&link.path)
}
