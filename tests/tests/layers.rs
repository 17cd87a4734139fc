//! Imports run one way: between the crates, and between the top modules of each.

use std::{collections::BTreeSet, fs, path::Path};

use skosh_tests::sources::{ROOT, rust_files};

/// Each crate's top modules, highest first. A module may import only those after it.
const LAYERS: &[(&str, &str)] = &[
    (
        "core-nostd",
        "minion master stream ledger log serial wire ring pins value backoff board job key id cause time crc",
    ),
    (
        "agent/data",
        "version os_family path_filter traverse args merge diff output json yaml calendar regex glob python value encoding units text",
    ),
    (
        "agent/api",
        "event url remote stream deflate winrepo firmware render requests http release plan catalogue contents bind policy mine config schedule call listed",
    ),
    (
        "agent/host",
        "settings terminal relay logger ring_file key_file instance proxy address durable disk entropy clock",
    ),
    (
        "agent/minion",
        "cli daemon modules apply update identity schedule spool system job build_info",
    ),
    (
        "agent/master",
        "bin cli backup daemon front reactor runners services worker bridge driver hub store target control socket_path waiting",
    ),
    (
        "agent/salt",
        "files mine subscriber master session sign_in pool seen job identity public_key seal zmtp error",
    ),
    (
        "agent/sls",
        "check compiler reaction winrepo machine pillar order low high requisites sources top render rules gpg jinja roots tree error",
    ),
    ("agent/os", "folder unix windows powershell in_use smbios entry halt launch words error"),
    (
        "boards/app",
        "run link boot device restart builtin update configure application events function grains crash logger entropy identity settings stamp flash value reply arguments board",
    ),
];

/// Each crate, and the only ones of ours that it may depend on outside its tests.
const DEPENDENCIES: &[(&str, &str)] = &[
    ("core-nostd", ""),
    ("agent/data", "core"),
    ("agent/api", "core data"),
    ("agent/os", "data"),
    ("agent/host", "core data api os"),
    ("agent/salt", "core data api"),
    ("agent/sls", "core data api"),
    ("agent/minion", "core data api host os"),
    ("agent/master", "core data api host salt sls"),
];

/// A file's code, without its comments and its tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "mod tests {");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of each path in `text`, which is one path or a group in braces.
fn first_names(text: &str) -> Vec<&str> {
    fn name(path: &str) -> &str {
        path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
    }
    let (mut names, mut depth) = (vec![name(text)], 0);
    for (at, c) in text.char_indices() {
        depth += i32::from(c == '{') - i32::from(c == '}');
        match (depth, c) {
            (0, _) => break,
            (1, '{' | ',') => names.push(name(&text[at + 1..])),
            _ => {}
        }
    }
    names
}

/// The names below the crate's root that `code` reaches, from a module that many levels down.
fn imports(code: &str, depth: usize) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        names.extend(code.split(&root).skip(1).flat_map(first_names));
    }
    names
}

#[test]
fn each_top_module_imports_only_those_below_it() {
    let mut upwards = BTreeSet::new();
    for &(folder, layers) in LAYERS {
        let (layers, src) =
            (Vec::from_iter(layers.split_whitespace()), format!("{ROOT}/{folder}/src"));
        for file in rust_files(Path::new(&src)) {
            let path = file.strip_prefix(&src).unwrap().with_extension("");
            let module: Vec<_> =
                path.iter().map(|it| it.to_str().unwrap()).filter(|it| *it != "mod").collect();
            let is_test =
                |name: &&str| name.contains("tests") || ["testing", "seeded"].contains(name);
            if ["lib", "main"].contains(&module[0]) || module.iter().any(is_test) {
                continue;
            }
            let rank = layers.iter().position(|name| *name == module[0]);
            let rank = rank
                .unwrap_or_else(|| panic!("give {folder}'s `{}` its place in LAYERS", module[0]));
            let code = code(&file);
            let above = imports(&code, module.len())
                .into_iter()
                .filter(|name| layers[..rank].contains(name));
            upwards.extend(above.map(|name| format!("{folder}: {} imports {name}", module[0])));
        }
    }
    assert!(upwards.is_empty(), "these imports run upwards: {upwards:#?}");
}

#[test]
fn each_crate_depends_only_on_those_below_it() {
    for &(folder, allowed) in DEPENDENCIES {
        let manifest = fs::read_to_string(format!("{ROOT}/{folder}/Cargo.toml")).unwrap();
        let sections = manifest.split("\n[").filter(|it| !it.contains("dev-dependencies]"));
        for line in sections.flat_map(str::lines) {
            let Some(name) = line.strip_prefix("skosh-") else { continue };
            let name = first_names(name)[0];
            assert!(allowed.split(' ').any(|it| it == name), "{folder} depends on skosh-{name}");
        }
    }
}

#[test]
fn every_way_to_write_an_import_is_seen() {
    let code = "use crate::{a::{x, y}, b};\nuse super::super::c::d;\nuse super::e;\ncrate::f::g();";
    assert_eq!(Vec::from_iter(imports(code, 2)), ["", "a", "b", "c", "f"]);
}

/// How many `Result`s in `code` have a bare `String` as their error.
fn string_errors(code: &str) -> usize {
    let has_string_error = |rest: &&str| {
        let mut depth = 1;
        let arguments = rest.replace("->", "");
        let end = arguments.find(|c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0
        });
        let arguments = arguments[..end.unwrap_or(0)].trim_end_matches([',', ' ', '\n']);
        arguments.rsplit_once(',').is_some_and(|(_, error)| error.trim() == "String")
    };
    code.split("Result<").skip(1).filter(has_string_error).count()
}

#[test]
fn errors_have_types() {
    assert_eq!(
        string_errors("Result<fn() -> A, String> Result<Vec<(A, String)>, E> Result<String>"),
        1
    );
    for &(folder, _) in LAYERS {
        for file in rust_files(Path::new(&format!("{ROOT}/{folder}/src"))) {
            assert_eq!(
                string_errors(&code(&file)),
                0,
                "give the errors in {} a type",
                file.display()
            );
        }
    }
}

#[test]
fn firmware_and_hosts_compile_the_same_code() {
    for folder in ["core-nostd", "boards/app", "boards/record"] {
        for file in rust_files(Path::new(&format!("{ROOT}/{folder}/src"))) {
            assert!(!code(&file).contains("target_os"), "{} differs by target", file.display());
        }
    }
}
