//! Holds the results that the minion's own tests expect to what a real Salt reports.
//!
//! After a change to the sample tree, run this with `SKOSH_RECORD=1` to write `salt.json` anew.

#[path = "../../agent/minion/samples/states/runs.rs"]
mod runs;

use std::{env, fs, io::Write, path::Path};

use serde_json::{Value, json};
use skosh_tests::salt::Salt;

#[test]
fn salt_applies_the_sample_tree_as_recorded() {
    let Some(salt) = Salt::find() else { return };
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../agent/minion/samples/states");
    let sample = sample.canonicalize().unwrap();
    let root = tempfile::tempdir().unwrap();
    let settings = json!({"id": "till-1", "file_roots": {"base": [sample]}});
    let call = |arguments: &[&str]| salt.call_local(root.path(), settings.clone(), arguments);
    if call(&["test.version"]).as_str().unwrap() < "3008" {
        let why = "the minion follows the wording of Salt 3008";
        return writeln!(std::io::stderr(), "skipped: salt_state_results: {why}").unwrap();
    }

    let (seen, record) = (runs::three_runs(&sample, &call), sample.join("salt.json"));
    if env::var_os("SKOSH_RECORD").is_some() {
        let lines = seen.as_object().unwrap().iter().map(|(id, it)| format!("{}: {it}", json!(id)));
        fs::write(&record, format!("{{\n{}\n}}\n", lines.collect::<Vec<_>>().join(",\n"))).unwrap();
    }
    assert_eq!(seen, serde_json::from_slice::<Value>(&fs::read(record).unwrap()).unwrap());
}
