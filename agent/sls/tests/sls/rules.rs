//! A master's settings for top files and pillar. The expected values are Salt's.

use skosh_sls::{BadSetting, Rules, render_pillar};

use super::*;

fn rules(settings: &str) -> Result<Rules, BadSetting> {
    Rules::read(value(settings).as_map().unwrap())
}

/// Each path begins with its environment.
fn site_with(settings: &str, tree: &Tree) -> Site {
    let root = |env: &str| (env.into(), vec![tree.0.path().join(env)]);
    let roots = Roots::new(["base", "dev"].map(root).into());
    Site { rules: rules(settings).unwrap().into(), ..site(roots) }
}

#[test]
fn each_strategy_joins_top_files_in_its_own_way() {
    let tree = Tree::of(&[
        ("base/top.sls", "{base: {'*': [a]}, dev: {'*': [b]}}"),
        ("dev/top.sls", "{base: {'*': [c]}, dev: {'*': [d]}}"),
    ]);
    for (settings, expected) in [
        ("{}", "{base: [a], dev: [b]}"),
        ("top_file_merging_strategy: same", "{base: [a], dev: [d]}"),
        ("top_file_merging_strategy: merge_all", "{base: [a, c], dev: [b, d]}"),
        ("state_top_saltenv: dev", "{dev: [d]}"),
        ("env_order: [dev]", "{dev: [d]}"),
    ] {
        let site = site_with(settings, &tree);
        let compiler = Compiler::new(site, Value::Nil, Arc::new(Fake), Options::default());
        assert_eq!(compiler.show_top(), Ok(value(expected)), "{settings}");
    }
}

#[test]
fn pillar_is_merged_as_the_settings_say() {
    let tree = Tree::of(&[
        ("base/top.sls", "base: {'*': [a]}"),
        ("base/a.sls", "{include: [part], shop: {by: a, list: [a]}}"),
        ("base/part.sls", "shop: {by: part}"),
        ("dev/top.sls", "dev: {'*': [b]}"),
        ("dev/b.sls", "shop: {list: [b]}"),
    ]);
    for (settings, expected) in [
        ("{}", "{by: a, list: [b]}"),
        ("pillar_merge_lists: True", "{by: a, list: [a, b]}"),
        ("pillar_includes_override_sls: True", "{by: part, list: [b]}"),
        ("pillar_source_merging_strategy: overwrite", "{list: [b]}"),
        ("pillar_source_merging_strategy: none", "{by: a, list: [a]}"),
        ("env_order: [dev, base]", "{list: [a], by: a}"),
        ("pillarenv: dev", "{list: [b]}"),
    ] {
        let pillar = render_pillar(&site_with(settings, &tree), &Options::default()).unwrap();
        assert_eq!(pillar.get("shop"), Some(&value(expected)), "{settings}");
    }
}

#[test]
fn a_lone_carriage_return_ends_a_line() {
    let tree = Tree::of(&[("base/top.sls", "base: {'*': [a]}"), ("base/a.sls", "motd: |\r  Hi\r")]);
    let pillar = render_pillar(&site_with("{}", &tree), &Options::default()).unwrap();
    assert_eq!(pillar, map! { "motd" => "Hi\n" });
}

#[test]
fn a_value_that_is_not_supported_is_named() {
    for setting in [
        "renderer: mako|yaml",
        "pillar_source_merging_strategy: aggregate",
        "top_file_merging_strategy: other",
        "decrypt_pillar: [secrets: nacl]",
        "env_order: dev",
    ] {
        assert!(setting.starts_with(rules(setting).unwrap_err().name), "{setting}");
    }
}
