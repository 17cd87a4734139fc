//! The files of Python's `configparser`, for `file.serialize`.

use skosh_data::{
    output::python_str,
    text::quoted,
    value::{Map, Value},
};

use crate::{
    MAX_TEXT,
    error::{Error, invalid},
};

/// The section whose options every other one has too.
const DEFAULT: &str = "DEFAULT";
/// How deep one option may refer to others, as in Python.
const DEEPEST_REFERENCE: usize = 10;

/// Reads the only option that is supported.
fn defaults(options: &Map) -> Result<Map, Error> {
    if let Some((name, _)) = options.iter().find(|(name, _)| name.as_str() != Some("defaults")) {
        return Err(invalid!("the option '{}' is not supported", python_str(name)));
    }
    let given = options.get("defaults").and_then(Value::as_map).into_iter().flat_map(Map::iter);
    let as_read = |(name, value): &(Value, Value)| {
        (python_str(name).to_lowercase().into(), python_str(value).into())
    };
    Ok(Map(given.map(as_read).collect()))
}

pub(super) fn write(data: &Value, options: &Map) -> Result<String, Error> {
    let sections =
        data.as_map().ok_or_else(|| invalid!("configparser can only serialize dictionaries"))?;
    let mut shared = defaults(options)?;
    let mut text = String::new();
    for (name, body) in sections.iter() {
        let name = python_str(name);
        let body = body.as_map().ok_or_else(|| invalid!("{} is not a section", quoted(&name)))?;
        let mut own = Map::new();
        for (key, value) in body.iter() {
            let options = if name == DEFAULT { &mut shared } else { &mut own };
            options.insert(python_str(key).to_lowercase(), value.clone());
        }
        if name != DEFAULT {
            text += &section(&name, &own)?;
        }
    }
    Ok(if shared.is_empty() { text } else { section(DEFAULT, &shared)? + &text })
}

fn section(name: &str, options: &Map) -> Result<String, Error> {
    let one_line = |name: &str| match name.contains(['\r', '\n']) {
        true => Err(invalid!("the name {} has a line end", quoted(name))),
        false => Ok(name.to_owned()),
    };
    let mut text = format!("[{}]\n", one_line(name)?);
    for (key, value) in options.iter() {
        let key = one_line(&python_str(key))?;
        if *value == Value::Nil {
            return Err(invalid!("the option {} has no value", quoted(&key)));
        }
        text += &format!("{key} = {}\n", python_str(value).replace('\n', "\n\t"));
    }
    Ok(text + "\n")
}

/// Each section gets the defaults, and has its references such as `%(name)s` filled in.
pub(super) fn read(text: &str, options: &Map) -> Result<Value, Error> {
    let (mut shared, mut sections) = (defaults(options)?, parse(text)?);
    for (_, own) in sections.extract_if(.., |(name, _)| name == DEFAULT) {
        own.into_iter().for_each(|(key, value)| shared.insert(key, value));
    }
    let (mut data, mut room) = (Map::new(), MAX_TEXT);
    for (name, own) in sections {
        let mut all = shared.clone();
        own.into_iter().for_each(|(key, value)| all.insert(key, value));
        let mut filled = Map::new();
        for (key, value) in all.iter() {
            filled.insert(key.clone(), interpolate(&python_str(value), &all, 0, &mut room)?);
        }
        data.insert(name, filled);
    }
    Ok(data.into())
}

type Section = (String, Vec<(String, String)>);

fn parse(text: &str) -> Result<Vec<Section>, Error> {
    let (mut sections, mut indent, mut blanks) = (Vec::<Section>::new(), 0, 0);
    for (number, line) in (1..).zip(text.lines()) {
        let (bare, depth) = (line.trim(), line.len() - line.trim_start().len());
        let options = sections.last_mut().map(|(_, options)| options);
        if bare.is_empty() || bare.starts_with(['#', ';']) {
            blanks += usize::from(bare.is_empty());
            continue;
        }
        let gap = "\n".repeat(1 + std::mem::take(&mut blanks));
        let header = bare.strip_prefix('[').and_then(|rest| rest.rsplit_once(']'));
        match (options, header, bare.split_once(['=', ':'])) {
            (Some(options), ..) if depth > indent && !options.is_empty() => {
                options.iter_mut().last().into_iter().for_each(|(_, it)| it.extend([&*gap, bare]));
                continue;
            }
            (_, Some((name, _)), _) => sections.push((name.into(), Vec::new())),
            (Some(options), None, Some((key, value))) => {
                options.push((key.trim_end().to_lowercase(), value.trim_start().into()));
            }
            _ => return Err(invalid!("line {number} is neither a section nor an option in one")),
        }
        indent = depth;
    }
    Ok(sections)
}

/// `room` is how much more text the whole file may come to.
fn interpolate(text: &str, options: &Map, depth: usize, room: &mut usize) -> Result<String, Error> {
    *room =
        room.checked_sub(text.len()).ok_or_else(|| invalid!("its references make it too long"))?;
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('%') {
        filled += before;
        if let Some(later) = after.strip_prefix('%') {
            filled.push('%');
            rest = later;
            continue;
        }
        let reference = after.strip_prefix('(').and_then(|it| it.split_once(")s"));
        let found =
            reference.and_then(|(name, later)| Some((options.get(&name.to_lowercase())?, later)));
        let (value, later) = found
            .filter(|_| depth < DEEPEST_REFERENCE)
            .ok_or_else(|| invalid!("{} has a '%' that cannot be filled in", quoted(text)))?;
        filled += &interpolate(&python_str(value), options, depth + 1, room)?;
        rest = later;
    }
    Ok(filled + rest)
}
