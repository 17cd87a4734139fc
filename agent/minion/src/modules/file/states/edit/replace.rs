//! `file.replace`.

use std::path::Path;

use skosh_data::{
    regex::{self, Flags, Regex, Subject},
    value::Value,
};
use skosh_os::{files as os, folder::Kind};

use super::add;
use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::{integer, text},
    system::{
        Error,
        files::{At, Attributes, Draft, Encoding, Place, Text, diff},
    },
};

const NO_CHANGES: &str = "No changes needed to be made";

pub(crate) fn replace(state: &mut State<'_>) -> Verdict {
    let (path, edit) = (state.path()?, Edit::given(state)?);
    if !path.exists() && state.flag("ignore_if_missing") {
        return Ok(Done(NO_CHANGES.into()));
    } else if !path.exists() {
        return Err(format!("{}: file not found", state.name).into());
    }
    let place = Place::behind(&path)?;
    let mut old = read(state, &place)?;
    // If the pattern or the replacement mentions `\r`, the edit sees the file's real line ends.
    let line_end = if old.is_crlf && edit.mentions_return { "\r\n" } else { "\n" };
    if edit.mentions_return {
        (old.body, old.is_crlf) = (old.with_line_ends(&old.body), false);
    }

    let (mut new, was_found) = edit.apply(&old, state.has("encoding"))?;
    if let Some(addition) = edit.addition.as_ref().filter(|_| !was_found) {
        new = add(&new, &[&addition.text], line_end, addition.is_in_front);
    }
    if new == old.body {
        return Ok(Done(NO_CHANGES.into()));
    }
    let encoded = old.encode(&new)?;
    if !state.test {
        if let Some(suffix) = backup_suffix(state) {
            keep_copy(state, &place, &suffix)?;
            link_to_copy(&path, &suffix)?;
        }
        place.rewrite(&encoded)?;
    }
    let diff = || diff::of_texts(&old.with_line_ends(&old.body), &old.with_line_ends(&new)).into();
    state.change("diff", if state.allows("show_changes") { diff() } else { Value::Bool(true) });
    Ok(match state.test {
        true => Would("Changes would have been made".into()),
        false => Done("Changes were made".into()),
    })
}

fn read(state: &State<'_>, place: &Place) -> Result<Text, Error> {
    let named = state.text("encoding").as_deref().map(Encoding::named).transpose()?;
    let (encoding, writes_mark) = named.unzip();
    let mut text = Text::decode(&place.read()?, encoding, &place.path)?;
    if writes_mark == Some(true) {
        text.add_mark();
    }
    Ok(text)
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
    fn given(state: &State<'_>) -> Result<Self, Error> {
        let (pattern, replacement) = (state.required("pattern")?, state.required("repl")?);
        let template = match state.flag("backslash_literal") {
            true => replacement.replace('\\', r"\\"),
            false => replacement.clone(),
        };
        let addition = match (state.flag("append_if_not_found"), state.flag("prepend_if_not_found"))
        {
            (true, true) => {
                return Err("Only one of append and prepend_if_not_found is permitted".into());
            }
            (false, false) => None,
            (_, is_in_front) => {
                let text = state.text("not_found_content").unwrap_or(replacement);
                Some(Addition { text, is_in_front })
            }
        };
        let has_return =
            |text: &str| text.contains('\r') || text.replace(r"\\", "").contains(r"\r");
        Ok(Self {
            mentions_return: has_return(&pattern) || has_return(&template),
            flags: if state.has("flags") { flags(state.get("flags"))? } else { Flags::MULTILINE },
            count: state.count("count")?.unwrap_or(0) as usize,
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
        let compile =
            |pattern: &str| Regex::<T>::bounded(pattern, self.flags, regex::MAX_BACKTRACKS);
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
fn flags(given: &Value) -> Result<Flags, Error> {
    each(given).iter().try_fold(Flags::NONE, |all, item| {
        let word = text(item);
        let flag = integer(item).map_or_else(|| Flags::named(&word), Flags::from_number);
        Ok(all | flag.ok_or_else(|| format!("Invalid re flag given: {word}"))?)
    })
}

fn backup_suffix(state: &State<'_>) -> Option<String> {
    match state.low.arguments.get("backup") {
        None | Some(Value::Bool(true)) => Some(".bak".into()),
        Some(suffix) => state.flag("backup").then(|| text(suffix)),
    }
}

/// The copy belongs to the agent, as in Salt. It has the file's time and mode, without the set-id
/// bits if that is a change of hands.
fn keep_copy(state: &State<'_>, place: &Place, suffix: &str) -> Result<(), Error> {
    let (old, copy) = (place.entry().status()?, place.with_suffix(suffix));
    let mut attributes = Attributes::default();
    let uid = *attributes.uid.insert(os::own_user_id());
    attributes.gid = os::primary_group(uid);
    let is_same_owner = (uid, attributes.gid) == (old.uid, Some(old.gid));
    attributes.mode = Some(if is_same_owner { old.mode } else { old.mode & 0o777 });
    Draft::copying(state.job, &copy, &place.open()?)?.commit(&attributes)?;
    // Some file systems keep no times, and the copy is good without them.
    drop(copy.entry().folder.set_modified(copy.entry().name, old.modified));
    Ok(())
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
