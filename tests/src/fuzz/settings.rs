//! A settings file in any encoding, for either daemon. Its `include` is not followed.

use std::fs;

use skosh_data::{
    output,
    output::{Format, Style},
    value::{Map, Value},
    yaml,
};
use skosh_host::{
    address::MasterAddress,
    settings,
    settings::{Document, MasterSettings, MinionSettings},
};
use tempfile::TempDir;

/// Encodes a value so that equal values give equal bytes, whatever the order of their maps.
fn canonical(value: &Value) -> Vec<u8> {
    let packed = |value| Value::Bytes(canonical(value));
    match value {
        Value::List(items) => items.iter().map(packed).collect::<Value>().encode(),
        Value::Map(map) => {
            let mut pairs: Vec<_> = map.iter().map(|(key, it)| (packed(key), packed(it))).collect();
            pairs.sort_by_cached_key(|(key, _)| key.encode());
            Value::Map(Map(pairs)).encode()
        }
        Value::Float(number) if number.is_nan() => Value::Float(f64::NAN).encode(),
        plain => plain.encode(),
    }
}

pub fn settings(bytes: &[u8]) -> bool {
    thread_local!(static DIR: TempDir = tempfile::tempdir().unwrap());
    let path = DIR.with(|dir| dir.path().join("settings"));
    fs::write(&path, bytes).unwrap();
    let (Ok(text), Some(dir)) = (settings::read_text(&path), path.parent()) else { return false };

    // `import` and `grains.setval` write what was read.
    if let Ok(value @ Value::Map(_)) = yaml::load(&text) {
        let written = output::render(&value, &Style { format: Format::Yaml, ..Style::default() });
        let again = yaml::load(&written).unwrap_or_else(|error| panic!("{error:?} in {written:?}"));
        assert!(canonical(&again) == canonical(&value), "{value:?} became {again:?}");
    }

    let document = || Document::from_text(&path, &text);
    let master = document().and_then(|it| MasterSettings::from_document(dir, it));
    let minion = document().and_then(|it| MinionSettings::from_document(dir, it));
    for address in minion.iter().flat_map(|loaded| &loaded.settings.masters) {
        assert_eq!(MasterAddress::from_text(&address.to_string(), 1).as_ref(), Ok(address));
    }
    let outcomes = [master.map(|loaded| loaded.notes), minion.map(|loaded| loaded.notes)];
    for outcome in &outcomes {
        let said = match outcome {
            Ok(notes) => notes.iter().map(ToString::to_string).collect(),
            Err(error) => error.to_string(),
        };
        assert!(!said.contains(char::is_control), "{said:?} would reach a terminal");
    }
    outcomes.iter().any(Result::is_ok)
}
