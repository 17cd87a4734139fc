//! `file.append` and `file.prepend`.

use std::path::Path;

use skosh_api::contents;
use skosh_data::{text::split_lines, value::Value};

use super::presence;
use crate::{
    apply::{Done, State, Verdict, Would, each},
    modules::file::edit::add,
    system::{
        Error, files,
        files::{Attributes, Place, Text, diff},
    },
};

pub(crate) fn append(state: &mut State<'_>) -> Verdict {
    let (texts, mut lines) = (texts(state)?, Vec::new());
    let Some((place, bytes, old)) = open(state)? else { return would_create(state) };
    for text in &texts {
        let is_there = match state.allows("ignore_whitespace") {
            true => presence::has_words(&old.body, text),
            false => presence::has_exactly(&old.body, text)?,
        };
        lines.extend(split_lines(text).filter(|_| !is_there));
    }
    if lines.is_empty() {
        return is_correct(state);
    }
    let new = add(&old.body, &lines, "\n", false);
    let encoded = old.encode(&new)?;
    if !state.test {
        place.append(encoded.get(bytes.len()..).unwrap_or_default())?;
    }
    let diff = || diff::of_split([&old.body, &new], |text| Box::new(split_lines(text)), "\n");
    report(state, diff, format!("Appended {} lines", lines.len()))
}

pub(crate) fn prepend(state: &mut State<'_>) -> Verdict {
    let (texts, is_header) = (texts(state)?, state.flag("header"));
    let Some((place, _, old)) = open(state)? else { return would_create(state) };
    let missing = texts.iter().filter(|text| is_header || !presence::has_words(&old.body, text));
    let lines: Vec<&str> = missing.flat_map(|text| split_lines(text)).collect();
    let is_at_top = || split_lines(&old.body).take(lines.len()).eq(lines.iter().copied());
    if lines.is_empty() || is_header && is_at_top() {
        return is_correct(state);
    }
    let new = add(&old.body, &lines, "\n", true);
    let encoded = old.encode(&new)?;
    if !state.test {
        place.rewrite(&encoded)?;
    }
    report(state, || diff::of_texts(&old.body, &new), format!("Prepended {} lines", lines.len()))
}

fn texts(state: &State<'_>) -> Result<Vec<String>, Error> {
    match state.get("text") {
        Value::Nil => Err("No text found to append. Nothing appended".into()),
        Value::Bytes(bytes) => {
            Ok(vec![String::from_utf8(bytes.clone()).map_err(|_| "The text is not UTF-8")?])
        }
        given => Ok(each(given).iter().map(contents::text_of).collect::<Result<_, _>>()?),
    }
}

/// The file with its bytes and its text. One that is missing is made, except in a dry run.
fn open(state: &State<'_>) -> Result<Option<(Place, Vec<u8>, Text)>, Error> {
    let path = state.path()?;
    if !path.exists() && state.test {
        return Ok(None);
    } else if !path.exists() {
        create(state, &path)?;
    }
    let place = Place::behind(&path)?;
    let bytes = place.read()?;
    let text = Text::decode(&bytes, None, &path)?;
    Ok(Some((place, bytes, text)))
}

fn create(state: &State<'_>, path: &Path) -> Result<(), Error> {
    if state.flag("makedirs") {
        files::make_folders(files::parent(path), &Attributes::default())?;
    } else if !files::parent(path).is_dir() {
        return Err(format!("{}: file not found", state.name).into());
    }
    Place::behind(path)?.create_empty()
}

fn would_create(state: &mut State<'_>) -> Verdict {
    state.change("new", state.name);
    Ok(Would(format!("File {} is set to be created", state.name)))
}

fn is_correct(state: &State<'_>) -> Verdict {
    Ok(Done(format!("File {} is in correct state", state.name)))
}

fn report(state: &mut State<'_>, diff: impl FnOnce() -> String, comment: String) -> Verdict {
    let diff = if state.allows("show_changes") { diff() } else { "<show_changes=False>".into() };
    state.change("diff", diff);
    Ok(match state.test {
        true => Would(format!("File {} is set to be updated", state.name)),
        false => Done(comment),
    })
}
