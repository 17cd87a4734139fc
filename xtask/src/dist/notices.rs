//! The licences of the crates that a program is built from.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{Execute, cargo};

const HEAD: &str = "\
This program holds the crates below, and parts of Rust's standard library (MIT OR Apache-2.0).
Linux builds also hold parts of musl (MIT, copyright Rich Felker and others), and Windows builds the
start-up code of MinGW-w64 (ZPL-2.1 and public domain).
";

pub fn of(package: &str, target: &str) -> Result<String> {
    let tree = "tree --locked --edges normal,no-proc-macro --prefix none --package";
    let tree = cargo(tree).args([package, "--target", target]).read()?;
    let used: BTreeSet<_> = tree.lines().map(|line| line.trim_end_matches(" (*)")).collect();
    let metadata =
        cargo("metadata --locked --format-version 1 --filter-platform").arg(target).read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;

    // Each licence text is listed once, with the crates that it covers.
    let mut texts: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    let mut list = BTreeSet::new();
    for found in metadata["packages"].as_array().context("cargo listed no packages")? {
        let field = |name: &str| found[name].as_str().unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        // Skosh's own crates are listed with their path, and so never match.
        if !used.contains(&name[..]) {
            continue;
        }
        list.insert(format!("  {name}: {}\n", field("license")));
        for file in fs::read_dir(Path::new(field("manifest_path")).with_file_name(""))?.flatten() {
            let upper = file.file_name().to_string_lossy().to_uppercase();
            if ["LICEN", "COPYING", "NOTICE"].iter().any(|start| upper.starts_with(start))
                && let Ok(text) = fs::read_to_string(file.path())
            {
                texts.entry(text.trim().into()).or_default().insert(name.clone());
            }
        }
    }
    let mut notices = format!("{HEAD}\n{}", String::from_iter(list));
    for (text, names) in texts {
        notices += &format!("\n==== {}\n\n{text}\n", Vec::from_iter(names).join(", "));
    }
    Ok(notices)
}
