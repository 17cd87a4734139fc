//! Applying the sample tree, for the minion's tests and for the suite that asks a real Salt.
#![cfg(test)]

use std::{path::Path, process::Command};

use serde_json::{Value, json};

/// A dry run, a first run and a second, without what differs from one machine or minute to the next.
pub(crate) fn three_runs(sample: &Path, apply: &dyn Fn(&[&str]) -> Value) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let made =
        Command::new("sh").arg("-e").arg(sample.join("before.sh")).current_dir(&root).status();
    assert!(made.unwrap().success());
    let pillar = format!("pillar={}", json!({"root": root}));
    let mut all = json!({});
    for (run, test) in [("dry", "test=True"), ("first", "test=False"), ("second", "test=False")] {
        let returned = apply(&["state.apply", "tree", test, &pillar]).to_string();
        let returned: Value =
            serde_json::from_str(&returned.replace(root.to_str().unwrap(), "")).unwrap();
        let mut results: Vec<_> =
            returned.as_object().unwrap_or_else(|| panic!("{returned}")).iter().collect();
        results.sort_by_key(|(_, result)| result["__run_num__"].as_u64());
        for (key, result) in results {
            let id = result["__id__"].as_str().unwrap();
            let mut changes = result["changes"].clone();
            changes.as_object_mut().unwrap().remove("pid");
            // Salt lists these in the order in which the disk or the archive has them.
            for list in
                changes.as_object_mut().unwrap().values_mut().filter_map(Value::as_array_mut)
            {
                list.sort_by_key(Value::to_string);
            }
            changes.sort_all_objects();
            let comment = result["comment"].as_str().unwrap().split(" and owned by").next();
            let comment = comment.filter(|_| !id.starts_with('~'));
            let function = key.rsplit("_|-").next();
            all[format!("{run}: {id}")] =
                json!([result["__run_num__"], function, result["result"], comment, changes]);
        }
    }
    all
}
