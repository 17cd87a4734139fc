//! The copy of a minion's last good settings. The input is its `values` and its `texts`, as a list.
//! The folders and the digest are added here, since a fuzzer could not guess them.

use std::fs;

use skosh_core::wire::Digest;
use skosh_data::{map, value::Value};
use skosh_host::{disk, settings::LastGood};
use tempfile::TempDir;

pub fn last_good(bytes: &[u8]) -> bool {
    thread_local!(static DIR: TempDir = tempfile::tempdir().unwrap());
    let Ok(Value::List(parts)) = Value::decode(bytes) else { return false };
    let Ok([values, texts]) = <[Value; 2]>::try_from(parts) else { return false };
    let dir = DIR.with(|dir| dir.path().to_owned());
    let name = dir.to_str().unwrap();
    let mut file = b"SKLG\x01".to_vec();
    map! { "config_dir" => name, "state_dir" => name, "values" => values, "texts" => texts }
        .encode_into(&mut file);
    file.extend(Digest::of(&[&file]).0);
    for name in [".last-good", "last-good"] {
        fs::write(dir.join(name), &file).unwrap();
    }

    match disk::blocking(|| LastGood::find(&dir).map(|copy| copy.settings())) {
        Some(Err(error)) => {
            let said = error.to_string();
            assert!(!said.contains(char::is_control), "{said:?} would reach a terminal");
            false
        }
        found => found.is_some(),
    }
}
