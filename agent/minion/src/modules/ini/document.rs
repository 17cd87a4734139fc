//! An INI file as Salt reads it and lays it out again.
//!
//! The file is a map of its options and sections, and each section is a map of options. A comment, or
//! any other line that is no option, is kept in its place under the key `Nil`. Of an option that is
//! there several times the last counts, and the others are kept under the key of [`overridden`].

use std::path::PathBuf;

use skosh_api::contents::text_of;
use skosh_data::{
    map,
    text::quoted,
    value::{Map, Value},
};

use crate::{
    job::arguments::text,
    system::{
        Result, files,
        files::{Encoding, Text},
    },
};

pub(super) struct Document {
    pub top: Map,
    /// The comment that follows each section's header.
    remarks: Map,
    path: PathBuf,
    saved: Text,
    separator: String,
}

impl Document {
    /// A file that does not exist is empty.
    pub(super) fn read(name: &str, separator: &Value, encoding: &Value) -> Result<Self> {
        let separator = if *separator == Value::Nil { "=".into() } else { text(separator) };
        if separator.is_empty() || separator.contains(['\r', '\n']) {
            return Err("The argument 'separator' must be some text without a line end".into());
        }
        let (path, named) = (files::absolute(name)?, encoding.as_str().map(Encoding::named));
        let (encoding, writes_mark) = named.transpose()?.unzip();
        let mut saved = Text::read(&path, encoding)?;
        if writes_mark == Some(true) {
            saved.add_mark();
        }
        let (top, remarks) = parse(&saved.body, &separator);
        Ok(Self { top, remarks, path, saved, separator })
    }

    /// Sets options and sections, and returns each one's value before and after, in Salt's form.
    pub(super) fn update(&mut self, wanted: &Map) -> Result<Map> {
        update(&mut self.top, wanted, &self.separator, true)
    }

    pub(super) fn section(&mut self, name: &str) -> Option<&mut Map> {
        match self.top.0.iter_mut().find(|(key, _)| key.as_str() == Some(name)) {
            Some((_, Value::Map(section))) => Some(section),
            _ => None,
        }
    }

    /// Removes an option. One with no section is among those above the first.
    pub(super) fn remove_option(&mut self, section: &str, option: &str) -> Option<Value> {
        let options = if section.is_empty() { &mut self.top } else { self.section(section)? };
        options.get(option)?.as_str()?;
        options.0.retain(|(key, _)| *key != overridden(option));
        options.remove(option)
    }

    /// Removes a section, and returns its options.
    pub(super) fn remove_section(&mut self, name: &str) -> Option<Map> {
        let options = without_comments(self.section(name)?);
        self.top.remove(name).and(Some(options))
    }

    pub(super) fn save(&self, has_spaces: bool) -> Result<()> {
        let separator = match self.separator.trim() {
            "" => self.separator[..1].into(),
            bare if has_spaces => format!(" {bare} "),
            bare => bare.into(),
        };
        let mut body = String::new();
        let write = |options: &Map, body: &mut String| {
            for (key, value) in options.iter() {
                let key = key.as_list().and_then(|it| it.first()).unwrap_or(key);
                match (key.as_str(), value.as_str()) {
                    (Some(key), Some(value)) => body.extend([key, &separator, value, "\n"]),
                    (None, Some(line)) => body.extend([line, "\n"]),
                    (_, None) => {}
                }
            }
        };
        write(&self.top, &mut body);
        for (name, section) in self.top.iter() {
            if let Value::Map(options) = section {
                let (name, start) = (text(name), if body.is_empty() { "[" } else { "\n[" });
                let remark = self.remarks.get(&name).and_then(Value::as_str).unwrap_or_default();
                body.extend([start, &name, "]", remark, "\n"]);
                write(options, &mut body);
            }
        }
        self.saved.write(&self.path, &body)
    }
}

pub(super) fn without_comments(map: &Map) -> Map {
    let mut plain = Map::new();
    for (key, value) in map.iter().filter(|(key, _)| key.as_str().is_some()) {
        let value = value.as_map().map_or_else(|| value.clone(), |it| without_comments(it).into());
        plain.0.push((key.clone(), value));
    }
    plain
}

fn overridden(option: &str) -> Value {
    Value::List(vec![option.into()])
}

/// The section that a line begins, and any comment after its name.
fn header(line: &str) -> Option<(&str, &str)> {
    let line = line.trim().strip_prefix('[')?;
    let mut splits = line.match_indices(']').map(|(at, _)| (&line[..at], &line[at + 1..]));
    splits.find(|(name, rest)| {
        !name.is_empty() && (rest.is_empty() || rest.trim_start().starts_with(['#', ';']))
    })
}

/// The options and sections, and the comments after the headers.
fn parse(body: &str, separator: &str) -> (Map, Map) {
    let (lines, mut top, mut remarks) = (Vec::from_iter(body.lines()), Map::new(), Map::new());
    for part in lines.chunk_by(|_, next| header(next).is_none()) {
        let Some((name, remark)) = header(part[0]) else {
            parse_options(&mut top, part, separator);
            continue;
        };
        // A section that is there twice is read as one, but each part keeps its header.
        let earlier = top.get(name).and_then(Value::as_map).cloned();
        let is_repeated = earlier.is_some();
        let mut options = earlier.unwrap_or_default();
        if is_repeated {
            options.0.push((Value::Nil, ["\n", part[0].trim()].concat().into()));
        } else {
            remarks.insert(name, remark);
        }
        parse_options(&mut options, &part[1..], separator);
        top.insert(name, options);
    }
    (top, remarks)
}

fn parse_options(options: &mut Map, lines: &[&str], separator: &str) {
    let is_filled = |line: &&str| !line.trim().is_empty();
    let start = lines.iter().position(is_filled).unwrap_or(0);
    let (end, mut depth) = (lines.iter().rposition(is_filled).map_or(0, |last| last + 1), 0);
    for &line in &lines[start..end] {
        let bare = line.trim_start();
        let indent = &line[..line.len() - bare.len()];
        let indent = indent.len() + 3 * indent.matches('\t').count();
        match (options.0.last_mut(), split(line, separator)) {
            _ if bare.starts_with(['#', ';']) => options.0.push((Value::Nil, line.into())),
            (Some((_, Value::Str(above))), _) if indent > depth => above.extend(["\n", line]),
            (_, Some((key, value))) => {
                depth = indent;
                if let Some(same) = options.0.iter_mut().find(|it| it.0.as_str() == Some(key)) {
                    same.0 = overridden(key);
                }
                options.0.push((key.into(), value.into()));
            }
            (_, None) => options.0.push((Value::Nil, line.into())),
        }
    }
}

/// The key and the value of a line.
fn split<'a>(line: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let line = line.trim_start();
    let first = line.chars().next()?.len_utf8();
    let (key, rest) = line.split_at(first + line[first..].find(separator)?);
    Some((key.trim_end(), rest[separator.len()..].trim_start()))
}

/// A new option takes the place of the first comment that would set it, and is otherwise the last.
fn set(options: &mut Map, key: &str, value: String, separator: &str) {
    let sets_it = |(kind, line): &(Value, Value)| {
        let line = line.as_str().filter(|line| *kind == Value::Nil && line.starts_with('#'));
        line.and_then(|line| split(line.trim_start_matches('#'), separator))
            .is_some_and(|(other, _)| other == key)
    };
    match options.iter().position(sets_it).filter(|_| options.get(key).is_none()) {
        Some(index) => options.0[index] = (key.into(), value.into()),
        None => options.insert(key, value),
    }
}

fn update(options: &mut Map, wanted: &Map, separator: &str, is_top: bool) -> Result<Map> {
    let mut changes = Map::new();
    for (key, value) in wanted.iter() {
        let key = text(key);
        let before = options.get(&key).cloned().unwrap_or_default();
        let change = match (value, before) {
            (Value::Map(wanted), before @ (Value::Nil | Value::Map(_))) if is_top => {
                check(&key, key.is_empty())?;
                let mut section = before.as_map().cloned().unwrap_or_default();
                // Removing options may have left empty lines at its ends.
                let is_empty =
                    |(key, line): &(Value, Value)| *key == Value::Nil && line.as_str() == Some("");
                while section.0.pop_if(|last| is_empty(last)).is_some() {}
                section.0.drain(..section.iter().take_while(|it| is_empty(it)).count());
                let inner = update(&mut section, wanted, separator, false)?;
                options.insert(key.as_str(), section.clone());
                match before {
                    Value::Nil => map! { "before" => Value::Nil, "after" => section },
                    _ if inner.is_empty() => continue,
                    _ => inner.into(),
                }
            }
            (Value::Map(_), _) | (_, Value::Map(_)) => {
                return Err(
                    format!("{} cannot be both an option and a section", quoted(&key)).into()
                );
            }
            (_, before) => {
                let after = option(&key, value, separator)?;
                if before.as_str() == Some(&after) {
                    continue;
                }
                set(options, &key, after.clone(), separator);
                map! { "before" => before, "after" => after }
            }
        };
        changes.insert(key, change);
    }
    Ok(changes)
}

/// An option's value as text, if the option will be read back as it is written.
fn option(key: &str, value: &Value, separator: &str) -> Result<String> {
    let is_odd = key.trim() != key || key.starts_with(['#', ';', '[']) || key.contains(separator);
    check(key, key.is_empty() || is_odd)?;
    let value = text_of(value)?;
    let value = value.trim_start().trim_end_matches('\n');
    let goes_on = |line: &str| line.starts_with([' ', '\t']) && !line.trim_start().starts_with('[');
    if value.contains('\r') || !value.split('\n').skip(1).all(goes_on) {
        let key = quoted(key);
        return Err(format!(
            "The value of {key} has a further line that does not continue it: indent it"
        )
        .into());
    }
    Ok(value.into())
}

fn check(name: &str, is_odd: bool) -> Result<()> {
    match is_odd || name.contains(['\r', '\n']) {
        true => Err(format!("{} is not a valid name in an INI file", quoted(name)).into()),
        false => Ok(()),
    }
}
