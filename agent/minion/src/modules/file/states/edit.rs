//! `file.replace`, `file.append` and `file.prepend`. An edit keeps the file's encoding and line ends.

use std::path::Path;

use skosh_data::{
    regex::{Flags, Regex},
    value::Value,
};
use skosh_os::files as os;

use super::pattern;
use crate::{
    apply::{Done, State, Verdict, Would},
    system::{
        Error, files,
        files::{At, Attributes, Content, Encoding, Text, diff, shown},
    },
};

const HIDDEN: &str = "<show_changes=False>";

pub(super) fn replace(state: &mut State<'_>) -> Verdict {
    const NO_CHANGES: &str = "No changes needed to be made";
    let (path, pattern) = (state.path()?, state.required("pattern")?);
    let replacement = state.required("repl")?;
    if !path.exists() && state.flag("ignore_if_missing") {
        return Ok(Done(NO_CHANGES.into()));
    } else if !path.exists() {
        return Err(format!("{}: file not found", state.name).into());
    }
    let (appends, prepends) =
        (state.flag("append_if_not_found"), state.flag("prepend_if_not_found"));
    if appends && prepends {
        return Err("Only one of append and prepend_if_not_found is permitted".into());
    }
    let flags =
        if state.has("flags") { pattern::flags(state.get("flags"))? } else { Flags::MULTILINE };
    let regex = Regex::new(&pattern, flags).map_err(Error::from)?;
    let encoding = state
        .text("encoding")
        .as_deref()
        .map(Encoding::named)
        .transpose()
        .map_err(crate::system::Error::from)?;
    let mut old = Text::read(&path, encoding.map(|(encoding, _)| encoding))?;
    let line_end = if old.is_crlf { "\r\n" } else { "\n" };
    // If the pattern or the replacement mentions `\r`, the edit sees the file's real line ends.
    let is_raw = [&pattern, &replacement]
        .iter()
        .any(|it| it.contains('\r') || it.contains(r"\r") && !state.flag("backslash_literal"));
    if is_raw {
        (old.body, old.is_crlf) = (old.with_line_ends(&old.body), false);
    }
    let line_end = if is_raw { line_end } else { "\n" };

    let count = state.count("count")?.unwrap_or(0) as usize;
    let template = match state.flag("backslash_literal") {
        true => replacement.replace('\\', r"\\"),
        false => replacement.clone(),
    };
    let (mut new, replaced) = regex.subn(&template, &old.body, count).map_err(Error::from)?;
    if replaced == 0 && (appends || prepends) {
        let addition = state.text("not_found_content").unwrap_or(replacement);
        let lines = format!("\n{}\n", new.replace("\r\n", "\n"));
        if !lines.contains(&format!("\n{addition}\n")) {
            new = add(&new, &[&addition], line_end, prepends);
        }
    }
    if new == old.body {
        return Ok(Done(NO_CHANGES.into()));
    }

    if !state.test {
        if state.allows("backup") {
            let suffix = state.get("backup").as_str().unwrap_or(".bak");
            keep_copy(state, &files::resolved(&path), suffix)?;
        }
        old.write(&path, &new)?;
    }
    let shows = state.allows("show_changes");
    let diff = || diff::of_texts(&old.with_line_ends(&old.body), &old.with_line_ends(&new)).into();
    state.change("diff", if shows { diff() } else { Value::Bool(true) });
    Ok(if state.test {
        Would("Changes would have been made".into())
    } else {
        Done("Changes were made".into())
    })
}

/// Makes a backup with the file's owner and mode, since it holds the same secrets.
fn keep_copy(state: &State<'_>, path: &Path, suffix: &str) -> Result<(), Error> {
    let about = path.metadata().at(path)?;
    let mut attributes = Attributes::default().with_mode(Some(os::mode(&about)));
    (attributes.uid, attributes.gid) = Some(os::owner(&about)).unzip();
    Content::Local(path.into()).save(state.job, (shown(path) + suffix).as_ref(), None, &attributes)
}

fn add(body: &str, lines: &[&str], line_end: &str, in_front: bool) -> String {
    let added = lines.join(line_end) + line_end;
    match in_front {
        true => added + body,
        false if body.is_empty() || body.ends_with('\n') => [body, &added].concat(),
        false => [body, line_end, &added].concat(),
    }
}

pub(super) fn append(state: &mut State<'_>) -> Verdict {
    extend(state, false)
}

pub(super) fn prepend(state: &mut State<'_>) -> Verdict {
    extend(state, true)
}

fn extend(state: &mut State<'_>, in_front: bool) -> Verdict {
    let (path, name, texts) = (state.path()?, state.name, state.texts("text"));
    if !state.has("text") {
        return Err("No text found to append. Nothing appended".into());
    } else if !path.exists() && state.test {
        state.change("new", name);
        return Ok(Would(format!("File {name} is set to be created")));
    } else if !files::parent(&path).is_dir() && !state.flag("makedirs") {
        return Err(format!("{name}: file not found").into());
    }
    let old = Text::read(&path, None)?;
    let is_loose = state.allows("ignore_whitespace");
    let squeeze = |text: &str| {
        let lines = text
            .lines()
            .map(|line| if is_loose { line.split_whitespace().collect() } else { line.to_owned() });
        lines
            .filter(|line: &String| !is_loose || !line.is_empty())
            .fold("\n".to_owned(), |all, line| all + &line + "\n")
    };
    let present = squeeze(&old.body);
    let is_missing = |text: &&String| old.body.is_empty() || !present.contains(&squeeze(text));
    let lines: Vec<&str> = texts.iter().filter(is_missing).flat_map(|text| text.lines()).collect();
    if lines.is_empty() {
        return Ok(Done(format!("File {name} is in correct state")));
    }
    let new = add(&old.body, &lines, "\n", in_front);
    if !state.test {
        files::make_folders(files::parent(&path), &Attributes::default())?;
        old.write(&path, &new)?;
    }
    let [before, after] = [&old.body, &new].map(|text| text.lines().collect::<Vec<_>>());
    let diff = match state.allows("show_changes") {
        true if in_front => diff::of_texts(&old.body, &new),
        true => diff::of_lines(&before, &after, "\n"),
        false => HIDDEN.into(),
    };
    state.change("diff", diff);
    Ok(match (state.test, in_front) {
        (true, _) => Would(format!("File {name} is set to be updated")),
        (false, true) => Done(format!("Prepended {} lines", lines.len())),
        (false, false) => Done(format!("Appended {} lines", lines.len())),
    })
}
