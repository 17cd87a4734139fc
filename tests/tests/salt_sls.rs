//! Holds the compiler's expected results to what a real Salt makes of the same tree.
//!
//! `skosh-sls` compares itself with `salt.json` under plain `cargo test`. After a change to the
//! tree, run this with `SKOSH_RECORD=1` to write that file anew.

use std::{env, fs, io::Write, path::Path};

use serde_json::{Value, json};
use skosh_tests::salt::Salt;

#[test]
fn salt_compiles_the_sample_tree_as_recorded() {
    let Some(salt) = Salt::find() else { return };
    let site = Path::new(env!("CARGO_MANIFEST_DIR")).join("../agent/sls/tests/site");
    let site = site.canonicalize().unwrap();
    let read = |name| serde_json::from_slice::<Value>(&fs::read(site.join(name)).unwrap()).unwrap();
    let settings = json!({
        "id": "till-1",
        "grains": read("grains.json"),
        "file_roots": {"base": [site.join("states")], "dev": [site.join("dev")]},
        "pillar_roots": {"base": [site.join("pillar")]},
    });
    let root = tempfile::tempdir().unwrap();
    let call = |arguments: &[&str]| salt.call_local(root.path(), settings.clone(), arguments);

    if call(&["test.version"]).as_str().unwrap() < "3008" {
        let why = "the compiler follows Salt 3008, whose order and high data are new";
        return writeln!(std::io::stderr(), "skipped: salt_sls: {why}").unwrap();
    }
    let tag = |chunk: &Value| {
        ["state", "__id__", "name", "fun"].map(|key| chunk[key].as_str().unwrap()).join("_|-")
    };
    let low = call(&["state.show_lowstate"]);
    assert!(low[0].is_object(), "{low:#}");
    let seen = json!({
        "pillar": call(&["pillar.items", "unmask=True"]),
        "show_top": call(&["state.show_top"]),
        "show_sls": call(&["state.show_sls", "app,language,requisites"]),
        "order": low.as_array().unwrap().iter().map(tag).collect::<Vec<_>>(),
    });
    if env::var_os("SKOSH_RECORD").is_some() {
        // One ID to a line keeps the file short and its changes readable.
        let ids = seen["show_sls"].as_object().unwrap().iter();
        let ids: Vec<_> = ids.map(|(id, body)| format!("  {}: {body}", json!(id))).collect();
        let rest = ["pillar", "show_top", "order"].map(|key| format!("\"{key}\": {}", seen[key]));
        let text = format!("{{{},\n\"show_sls\": {{\n{}}}}}\n", rest.join(",\n"), ids.join(",\n"));
        fs::write(site.join("salt.json"), text).unwrap();
    }
    assert_eq!(seen, read("salt.json"));
}
