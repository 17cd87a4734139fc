//! Makes the bytes that `file.serialize` and `file.decode` write, and puts them in the place of the
//! states' data.

use base64ct::{Base64, Encoding};
use skosh_api::{contents, plan::LowState};
use skosh_data::{
    json, map, merge,
    output::{is_truthy, python_str},
    traverse,
    value::{Map, Value},
    yaml,
};

use super::{Sources, configparser, contents::argument, each};
use crate::{
    error::{Error, invalid},
    jinja::document,
    tree,
};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Yaml,
    Json,
    ConfigParser,
    MessagePack,
}

impl Sources<'_> {
    /// If the data is merged into a file's, `merge_if_exists` becomes the map of what that changes.
    pub(super) fn serialize(&mut self, low: &mut LowState) -> Result<(), Error> {
        let format = format(low)?;
        let mut data = self.data(low, "dataset", "dataset_pillar")?;
        if !is_truthy(argument(low, "merge_if_exists")) {
            low.arguments.remove("merge_if_exists");
        } else if let Some(bytes) = self.minion_file(&low.name)? {
            let old = read(low, format, &bytes)
                .map_err(|why| invalid!("Failed to deserialize existing data: {why}"))?;
            match (old, data.as_map()) {
                (Value::Nil, _) => {}
                (Value::Map(old), Some(new)) => {
                    let mut merged = old.clone();
                    merge::maps(&mut merged, new.clone());
                    low.arguments.insert("merge_if_exists", differences(&old, &merged));
                    data = merged.into();
                }
                _ => return Err(invalid!("Only a map can be merged, and only into a map")),
            }
        }
        let bytes = match write(low, format, &data) {
            Ok(Some(text)) => {
                let [encoding, errors] =
                    ["encoding", "encoding_errors"].map(|it| argument(low, it));
                contents::encode(&self.with_line_ends(text + "\n"), encoding, errors)
                    .map_err(|error| invalid!("{error}"))?
            }
            Ok(None) => data.encode(),
            Err(why) => return Err(invalid!("Failed to serialize the dataset: {why}")),
        };
        low.arguments.insert("dataset", Value::Bytes(bytes));
        Ok(())
    }

    pub(super) fn decode(&mut self, low: &mut LowState) -> Result<(), Error> {
        if argument(low, "encoding_type").as_str().is_some_and(|kind| kind != "base64") {
            return Err(invalid!("An encoding_type other than base64 is not supported"));
        }
        let text = python_str(&self.data(low, "encoded_data", "contents_pillar")?);
        let bytes = Base64::decode_vec(&text.split_whitespace().collect::<String>())
            .map_err(|_| invalid!("The data is not base64"))?;
        low.arguments.insert("encoded_data", Value::Bytes(bytes));
        Ok(())
    }

    /// The argument `inline`, or else the pillar's value at the key in the argument `keyed`.
    fn data(&self, low: &LowState, inline: &str, keyed: &str) -> Result<Value, Error> {
        match (argument(low, inline), argument(low, keyed)) {
            (data, key) if is_truthy(data) && is_truthy(key) => {
                Err(invalid!("Only one of '{inline}' and '{keyed}' is permitted"))
            }
            (_, key) if is_truthy(key) => {
                let key = python_str(key);
                let found = traverse::get(&self.jinja.globals.plain_pillar, &key, ":");
                let found = found.filter(|value| **value != Value::Nil);
                found.cloned().ok_or_else(|| invalid!("Pillar {key} does not exist"))
            }
            (Value::Nil, _) => Err(invalid!("Neither '{inline}' nor '{keyed}' was defined")),
            (data, _) => Ok(data.clone()),
        }
    }
}

fn format(low: &LowState) -> Result<Format, Error> {
    let given =
        ["serializer", "formatter"].map(|it| Some(argument(low, it)).filter(|it| is_truthy(it)));
    let name = match given {
        [Some(_), Some(_)] => {
            return Err(invalid!("Only one of serializer and formatter are allowed"));
        }
        [one, other] => one.or(other).map_or("yaml".into(), python_str).to_lowercase(),
    };
    Ok(match &*name {
        "yaml" => Format::Yaml,
        "json" => Format::Json,
        "configparser" => Format::ConfigParser,
        "msgpack" => Format::MessagePack,
        _ => return Err(invalid!("The serializer '{name}' is not supported by Skosh")),
    })
}

/// Lays the options in an argument, which is a list of maps, over those that are `usual`.
fn options(low: &LowState, name: &str, usual: &[(&str, Value)]) -> Map {
    let mut options = Map(usual.iter().map(|(name, it)| ((*name).into(), it.clone())).collect());
    for (name, value) in
        each(low.arguments.get(name)).iter().filter_map(Value::as_map).flat_map(Map::iter)
    {
        options.insert(name.clone(), value.clone());
    }
    options
}

fn without_options(options: &Map) -> Result<(), Error> {
    let refusal =
        |(name, _): &(Value, Value)| invalid!("the option '{}' is not supported", python_str(name));
    options.iter().next().map(refusal).map_or(Ok(()), Err)
}

/// The text, without its last line end. A binary format has none.
fn write(low: &LowState, format: Format, data: &Value) -> Result<Option<String>, Error> {
    let options = |usual: &[(&str, Value)]| options(low, "serializer_opts", usual);
    Ok(Some(match format {
        Format::Yaml => {
            let keeps_unicode = is_truthy(argument(low, "encoding")).into();
            let usual = [("default_flow_style", false.into()), ("allow_unicode", keeps_unicode)];
            document::yaml(data, &options(&usual))?
        }
        Format::Json => {
            let separators = Value::from_iter([",", ": "]);
            let usual =
                [("indent", 2.into()), ("separators", separators), ("sort_keys", true.into())];
            document::json(data, &options(&usual))?
        }
        Format::ConfigParser => configparser::write(data, &options(&[]))?,
        Format::MessagePack => return without_options(&options(&[])).map(|()| None),
    }))
}

fn read(low: &LowState, format: Format, bytes: &[u8]) -> Result<Value, Error> {
    let options = options(low, "deserializer_opts", &[]);
    let text = || {
        let (encoding, _) = contents::encoding(argument(low, "encoding")).unwrap_or_default();
        let recoded = encoding.decode(bytes).filter(|_| str::from_utf8(bytes).is_err());
        tree::decode(&low.name, recoded.as_ref().map_or(bytes, String::as_bytes))
    };
    if format != Format::ConfigParser {
        without_options(&options)?;
    }
    match format {
        Format::Yaml => yaml::load_exact(&text()?).map_err(|error| invalid!("{error}")),
        Format::Json => read_json(&text()?),
        Format::ConfigParser => configparser::read(&text()?, &options),
        Format::MessagePack => Value::decode(bytes).map_err(|error| invalid!("{error}")),
    }
}

/// Refuses an integer that would be written back as a float, with its last digits lost.
fn read_json(text: &str) -> Result<Value, Error> {
    let value = json::parse(text).map_err(|error| invalid!("{error}"))?;
    let unescaped = text.replace(r"\\", "").replace(r#"\""#, "");
    let outside_strings = unescaped.split('"').step_by(2);
    let is_huge = |word: &&str| {
        let digits = word.trim_start_matches('-');
        !digits.is_empty()
            && digits.bytes().all(|it| it.is_ascii_digit())
            && word.parse::<i64>().is_err()
    };
    let mut words = outside_strings.flat_map(|part| part.split(|it| "[]{}:, \t\r\n".contains(it)));
    match words.find(is_huge) {
        Some(number) => Err(invalid!("keeping an integer as large as {number} is not supported")),
        None => Ok(value),
    }
}

/// The old and the new value of each key that `new` adds or changes, in Salt's form.
fn differences(old: &Map, new: &Map) -> Map {
    let mut found = Map::new();
    for (key, value) in new.iter() {
        let change = match (old.iter().find(|(other, _)| other == key).map(|(_, it)| it), value) {
            (Some(Value::Map(old)), Value::Map(new)) => differences(old, new).into(),
            (Some(old), new) if is_same(old, new) => continue,
            (old, new) => {
                map! { "new" => new.clone(), "old" => old.cloned().unwrap_or("<_null_>".into()) }
            }
        };
        if is_truthy(&change) {
            found.insert(key.clone(), change);
        }
    }
    found
}

/// Whether two values are equal, whatever the order of their maps' keys.
fn is_same(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Map(old), Value::Map(new)) => {
            old.len() == new.len() && differences(old, new).is_empty()
        }
        (Value::List(old), Value::List(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_same(old, new))
        }
        _ => old == new,
    }
}
