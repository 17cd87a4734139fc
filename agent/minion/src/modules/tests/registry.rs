//! The catalogue, the modules' bodies and the Cargo features must agree.

use skosh_api::catalogue::CATALOGUE;

use crate::modules::MODULES;

#[test]
fn each_function_of_this_system_has_one_body_and_each_body_an_entry() {
    let entries = CATALOGUE.functions().filter(|entry| entry.systems.include_this_one());
    let bodies =
        MODULES.iter().flat_map(|module| module.functions.iter().map(|it| (module.name, it.0)));
    assert_same(entries.map(|entry| entry.name), bodies);
}

#[test]
fn each_state_of_this_system_has_one_body_and_each_body_an_entry() {
    let entries = CATALOGUE.states().filter(|entry| entry.systems.include_this_one());
    let bodies =
        MODULES.iter().flat_map(|module| module.states.iter().map(|it| (module.name, it.0)));
    let bodies = bodies.filter(|(module, name)| *name != format!("{module}.mod_watch"));
    assert_same(entries.map(|entry| entry.name), bodies);
}

/// Each body comes with the name of the module that registers it.
#[track_caller]
fn assert_same<'a>(
    entries: impl Iterator<Item = &'a str>,
    bodies: impl Iterator<Item = (&'a str, &'a str)>,
) {
    let mut entries = Vec::from_iter(entries);
    for (module, name) in bodies {
        assert!(name.starts_with(&format!("{module}.")), "{name} is registered by {module}");
        let entry = entries.iter().position(|entry| *entry == name);
        entries.remove(entry.unwrap_or_else(|| panic!("{name} has a body too many, or no entry")));
    }
    assert!(entries.is_empty(), "these entries have no body: {entries:?}");
}

#[test]
fn each_module_is_in_every_build_or_behind_a_default_feature_of_its_name() {
    const IN_EVERY_BUILD: [&str; 9] =
        ["agent", "cmd", "cp", "file", "grains", "log", "saltutil", "sys", "test"];
    let manifest = include_str!("../../../Cargo.toml");
    let (_, defaults) = manifest.split_once("default = [").unwrap();
    let defaults = defaults.split(']').next().unwrap();
    for name in skosh_api::catalogue::MODULES.iter().map(|module| module.name) {
        let is_gated = include_str!("../mod.rs").contains(&format!("feature = \"{name}\""));
        let is_feature = is_gated && defaults.contains(&format!("\"{name}\""));
        assert_ne!(is_feature, IN_EVERY_BUILD.contains(&name), "{name}");
    }
}
