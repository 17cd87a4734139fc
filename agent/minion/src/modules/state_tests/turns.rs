//! Templates that are rendered when their state's turn has come.

use skosh_api::{render::MAX_LOCAL_TEMPLATES, requests::RENDER};

use super::Pair;

const READS_FLAG: &str = "{{ 'on' if salt['file.file_exists']('@/flag') else 'off' }}";

fn renders(pair: &Pair) -> usize {
    pair.asked.borrow().iter().filter(|(name, _)| name == RENDER).count()
}

#[test]
fn every_templated_state_sees_what_an_earlier_state_did() {
    let pair = Pair::new("");
    pair.write("folder/t", pair.fill(READS_FLAG), 0o644);
    pair.write("script", pair.fill(&format!("#!/bin/sh\nprintf {READS_FLAG} > @/scripted")), 0o644);
    let sls = "'@/flag': file.managed\n\
        '@/managed': {file.managed: [source: 'salt://folder/t', template: jinja]}\n\
        '@/copied': {file.recurse: [source: 'salt://folder', template: jinja]}\n\
        '@/appended': {file.append: [source: 'salt://folder/t']}\n\
        '@/prepended': {file.prepend: [source: 'salt://folder/t']}\n\
        'salt://script': {cmd.script: [template: jinja]}";
    let results = pair.apply(sls, &[]);
    for name in ["managed", "copied/t", "appended", "prepended", "scripted"] {
        assert_eq!(pair.read(name).trim_ascii(), b"on", "{name}: {results}");
    }
}

#[test]
fn the_template_of_a_state_that_does_not_need_it_is_not_rendered() {
    let pair = Pair::new("");
    pair.write("t", pair.fill("{{ salt['cmd.run']('touch @/ran') }}"), 0o644);
    pair.write("kept", "mine", 0o644);
    for (state, arguments) in [
        ("file.managed", "name: '@/out', onlyif: 'false'"),
        ("file.managed", "name: '@/out', create: false"),
        ("file.managed", "name: '@/kept', replace: false"),
        ("cmd.wait_script", "name: x"),
    ] {
        pair.succeeds(&format!("{state}: [{arguments}, source: 'salt://t', template: jinja]"));
    }
    assert!(renders(&pair) == 0 && !pair.path("ran").exists() && pair.read("kept") == b"mine");
}

#[test]
fn a_template_that_needs_only_the_master_costs_no_request_until_grains_are_reloaded() {
    let pair = Pair::new("");
    pair.write("t", "{{ grains.get('rack') }} {{ db }}", 0o644);
    let arguments =
        "source: 'salt://t', template: jinja, defaults: {db: {a: 1}}, context: {db: {b: 2}}";
    let sls = format!(
        "'@/before': {{file.managed: [{arguments}]}}\n\
         '@/grains': {{file.managed: [contents: 'rack: r4', reload_grains: true]}}\n\
         '@/after': {{file.managed: [{arguments}]}}\n\
         '@/value': {{file.managed: [contents_grains: rack]}}"
    );
    pair.apply(&sls, &[]);
    let written = ["before", "after", "value"].map(|it| String::from_utf8(pair.read(it)).unwrap());
    assert_eq!(written, ["None {'b': 2}", "r4 {'b': 2}", "r4\n"]);
    assert_eq!(renders(&pair), 2);
}

#[test]
fn a_template_on_the_minion_is_rendered_up_to_the_limit() {
    let pair = Pair::new("");
    let state =
        "file.managed: [name: '@/out', source: ['@/none', '@/t'], template: jinja, mode: keep]";
    pair.fails(state, "none of the specified sources were found");
    let padded = |length: usize| format!("{{{{ 1 + 1 }}}}{{#{}#}}", " ".repeat(length - 15));
    pair.write("t", padded(MAX_LOCAL_TEMPLATES), 0o640);
    pair.succeeds(state);
    assert_eq!((pair.read("out"), pair.mode("out")), (b"2".into(), 0o640));
    pair.write("t", padded(MAX_LOCAL_TEMPLATES + 1), 0o640);
    pair.fails(state, "is too long");
}

#[test]
fn a_call_that_fails_names_its_function_and_fails_only_its_state() {
    let pair = Pair::new("");
    pair.write("t", "{{ salt['no.such']() }}", 0o644);
    let sls =
        "it: {file.managed: [name: '@/out', source: 'salt://t', template: jinja]}\nnext: test.nop";
    let results = pair.apply(sls, &[]);
    assert!(results["it"]["comment"].as_str().unwrap().contains("'no.such' is not available"));
    assert_eq!(results["next"]["result"], true);
}

#[test]
fn a_missing_file_is_made_before_the_text_to_append_is_rendered() {
    let pair = Pair::new("");
    pair.write("t", pair.fill(READS_FLAG), 0o644);
    let sls = "'@/flag': {file.append: [source: 'salt://t']}";
    pair.apply(sls, &["test=True"]);
    assert!(renders(&pair) == 0 && !pair.path("flag").exists());
    pair.apply(sls, &[]);
    assert_eq!(pair.read("flag"), b"on\n");
}
