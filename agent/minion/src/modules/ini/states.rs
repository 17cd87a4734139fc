//! The states of `ini`. Each edits the file in memory, and saves it once if anything has changed.

use skosh_data::{
    map, merge,
    text::quoted,
    value::{Map, Value},
};

use super::document::{Document, without_comments};
use crate::{
    apply::{Done, State, Verdict, Would, each},
    job::arguments::text,
    modules::registry::StateBodies,
    system::Result,
};

pub(super) const BODIES: StateBodies = &[
    ("ini.options_absent", options_absent),
    ("ini.options_present", options_present),
    ("ini.sections_absent", sections_absent),
    ("ini.sections_present", sections_present),
];

struct Edit {
    document: Document,
    changes: Map,
    /// What a dry run says, a line for each thing that it looked at.
    forecast: String,
}

impl Edit {
    fn of(state: &State<'_>) -> Result<Self> {
        let document = Document::read(state.name, state.get("separator"), state.get("encoding"))?;
        Ok(Self { document, changes: Map::new(), forecast: String::new() })
    }

    fn note(&mut self, start: &str, name: &str, section: &str, end: &str) {
        let within = if section.is_empty() { "" } else { " in section " };
        self.forecast.extend([start, " ", name, within, section, end, ".\n"]);
    }

    fn add_change(&mut self, section: &str, key: &str, change: Value) {
        let change = Map(vec![(key.into(), change)]);
        let change =
            if section.is_empty() { change } else { Map(vec![(section.into(), change.into())]) };
        merge::maps(&mut self.changes, change);
    }

    /// Removes from a section, or from the top, all that is not wanted there.
    fn keep_only(&mut self, section: &str, present: &Map, wanted: &Map) {
        for (key, before) in present.iter() {
            let key = text(key);
            let kept =
                wanted.iter().find(|(other, _)| text(other) == key).map(|(_, it)| it.as_map());
            let what = match (before.as_map(), kept) {
                (Some(present), Some(Some(wanted))) => {
                    self.keep_only(&key, present, wanted);
                    continue;
                }
                (None, Some(None)) => continue,
                (Some(_), _) => self.document.remove_section(&key).and(Some("Removed section")),
                (None, _) => {
                    let what = if section.is_empty() { "Removed key" } else { "Deleted key" };
                    self.document.remove_option(section, &key).and(Some(what))
                }
            };
            self.note(what.unwrap_or_default(), &key, section, "");
            self.add_change(
                section,
                &key,
                map! { "before" => before.clone(), "after" => Value::Nil },
            );
        }
    }

    fn conclude(self, state: &mut State<'_>, has_spaces: bool) -> Verdict {
        let Self { document, changes, forecast } = self;
        match (state.test, changes.is_empty()) {
            (true, true) if forecast.is_empty() => Ok(Done("No changes detected.".into())),
            (true, true) => Ok(Done(forecast)),
            (true, false) => Ok(Would(forecast)),
            (false, true) => Ok(Done("No anomaly detected".into())),
            (false, false) => {
                document.save(has_spaces)?;
                state.changes = changes;
                Ok(Done("Changes take effect".into()))
            }
        }
    }
}

fn sections(state: &State<'_>) -> Result<Map> {
    match state.get("sections") {
        Value::Nil => Ok(Map::new()),
        Value::Map(sections) => Ok(sections.clone()),
        _ => Err("The argument 'sections' must be a map".into()),
    }
}

/// The names in a list, or the keys of a map.
fn names(listed: &Value) -> Vec<String> {
    match listed {
        Value::Map(map) => map.iter().map(|(key, _)| text(key)).collect(),
        other => each(other).iter().map(text).collect(),
    }
}

fn no_options(section: &str) -> Verdict {
    Err(format!("No options are given for {} in 'sections'", quoted(section)).into())
}

fn options_present(state: &mut State<'_>) -> Verdict {
    let (mut edit, wanted) = (Edit::of(state)?, sections(state)?);
    // A section whose options are missing reads as an option, for which `strict` would remove it.
    for (name, body) in wanted.iter().filter(|(_, body)| body.as_map().is_none()) {
        let is_empty = *body == Value::Nil || body.as_str() == Some("") && state.flag("strict");
        if is_empty || edit.document.section(&text(name)).is_some() {
            return no_options(&text(name));
        }
    }
    if state.flag("strict") && !wanted.is_empty() {
        edit.keep_only("", &without_comments(&edit.document.top), &wanted);
    }
    let old = edit.document.top.clone();
    let changes = edit.document.update(&wanted)?;
    for (name, body) in wanted.iter() {
        let name = text(name);
        let (section, keys) =
            if body.as_map().is_some() { (&*name, names(body)) } else { ("", vec![name.clone()]) };
        for key in keys {
            let value = |top: &Map| match section {
                "" => top.get(&key).cloned(),
                _ => top.get(section)?.get(&key).cloned(),
            };
            let is_same = value(&old) == value(&edit.document.top);
            edit.note(if is_same { "Unchanged key" } else { "Changed key" }, &key, section, "");
        }
    }
    merge::maps(&mut edit.changes, changes);
    edit.conclude(state, !state.flag("no_spaces"))
}

fn options_absent(state: &mut State<'_>) -> Verdict {
    let mut edit = Edit::of(state)?;
    for (name, listed) in sections(state)?.iter() {
        let name = text(name);
        // A name with no list is an option's, unless a section has it.
        let is_section = listed.as_list().is_some() || edit.document.section(&name).is_some();
        if is_section && (*listed == Value::Nil || listed.as_str() == Some("")) {
            return no_options(&name);
        }
        let (section, keys) =
            if is_section { (&*name, names(listed)) } else { ("", vec![name.clone()]) };
        for key in keys {
            match edit.document.remove_option(section, &key) {
                Some(value) => {
                    edit.note("Deleted key", &key, section, "");
                    edit.add_change(section, &key, value);
                }
                None => edit.note("Key", &key, section, " does not exist"),
            }
        }
    }
    edit.conclude(state, true)
}

fn sections_present(state: &mut State<'_>) -> Verdict {
    let mut edit = Edit::of(state)?;
    for name in names(state.get("sections")) {
        let changes = edit.document.update(&Map(vec![(name.as_str().into(), map! {})]))?;
        let what = if changes.is_empty() { "Section unchanged" } else { "Created new section" };
        edit.note(what, &name, "", "");
        edit.changes.0.extend(changes.0);
    }
    edit.conclude(state, true)
}

fn sections_absent(state: &mut State<'_>) -> Verdict {
    let mut edit = Edit::of(state)?;
    for name in names(state.get("sections")) {
        match edit.document.remove_section(&name) {
            Some(options) => {
                edit.note("Deleted section", &name, "", "");
                edit.changes.insert(name, options);
            }
            None => edit.note("Section", &name, "", " does not exist"),
        }
    }
    edit.conclude(state, true)
}
