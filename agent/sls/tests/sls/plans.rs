use std::sync::Arc;

use skosh_api::plan::RequisiteKind::*;
use skosh_data::value::{Map, Value};
use skosh_sls::{Compiler, Options};

use crate::{Fake, Tree, assert_fails, site, value};

#[test]
fn requisites_become_indices() {
    let states = "
include: [b]
a: {test.nop: [require: [sls: b], listen: [cmd: c], watch_in: [cmd: echo c]]}
c: {cmd.run: [name: echo c, onfail_any: [test: 'b?'], unless: x]}
d: {cmd.run: [use: [cmd: c], onchanges: [echo c], listen_in: [test: a]]}";
    let low_states =
        Tree::of(&[("a.sls", states), ("b.sls", "b1: test.nop\nb2: test.nop")]).low_states();
    let edges = |index: usize| {
        Vec::from_iter(
            low_states[index].requisites.iter().map(|it| (it.kind, &*low_states[it.index].id)),
        )
    };
    assert_eq!(edges(2), [(Require, "b1"), (Require, "b2"), (Listen, "c"), (Listen, "d")]);
    assert_eq!(edges(3), [(Watch, "a"), (OnfailAny, "b1"), (OnfailAny, "b2")]);
    // Salt's `use` holds back the plain requisites only.
    assert_eq!(edges(4), [(Onchanges, "c"), (OnfailAny, "b1"), (OnfailAny, "b2")]);
    assert_eq!(Some(&low_states[4].arguments), value("unless: x").as_map());
}

#[test]
fn a_wrong_tree_is_refused_in_salts_words() {
    let cases = [
        (
            "a: {test.nop: [require: [pkg: b]]}",
            "Referenced state does not exist for requisite [require: (pkg: b)] in state [a] in SLS [a]",
        ),
        ("a: {test.nop: [watch_in: [service: b]]}", "Cannot extend ID 'b' in 'base:a'"),
        (
            "z: {test.nop: [require: [a]]}\na: {test.nop: [require: [b]]}\nb: {test.nop: [watch: [a]]}",
            "found: ({'SLS': 'a', 'ID': 'b'}, 'watch', {'SLS': 'a', 'ID': 'a'}), ({'SLS': 'a', 'ID': 'a'}, 'require', {'SLS': 'a', 'ID': 'b'})",
        ),
        (
            "include: [b]\nb: test.nop",
            "The conflicting ID is 'b' and is found in SLS 'base:a' and SLS 'base:b'",
        ),
        ("include: [c]", "Specified SLS c in saltenv base is not available"),
        ("include: [..c]", "goes beyond top level package"),
        ("a:\n  test.nop:", "short declaration (test.nop) with a trailing colon"),
        ("a: {test: [name: x]}", "No function declared in state 'a'"),
        ("a: {cmd.run: [cwd /]}", "missing a \":\""),
        ("a: {test.nop: [require: b]}", "needs to be formed as a list"),
        ("[a]", "SLS a does not render to a dictionary"),
    ];
    for (text, expected) in cases {
        assert_fails(&[("a.sls", text), ("b.sls", "b: test.nop")], expected);
    }
    assert_fails(&[], "No matching sls found for 'a' in env 'base'");
}

#[test]
fn for_a_released_minion_prereq_fails_its_state_and_holds_back_its_target() {
    let low_states =
        Tree::of(&[("a.sls", "deploy: {test.nop: [prereq_in: [test: drain]]}\ndrain: test.nop")])
            .low_states();
    assert!(low_states[0].error.as_ref().unwrap().contains("'prereq' is not supported"));
    assert_eq!((&*low_states[1].id, low_states[1].requisites[0].kind), ("deploy", Require));
}

#[test]
fn a_listener_with_no_target_and_an_empty_top_each_fail_one_state() {
    let tree = Tree::of(&[("a.sls", "a: {test.nop: [listen: [file: b]]}")]);
    assert_eq!(
        tree.low_states()[1].error.as_deref(),
        Some("Referenced state file: b does not exist")
    );
    let low_states = tree.compiler(Options::default()).highstate().unwrap().plan.states;
    assert_eq!(
        (&*low_states[0].tag(), low_states[0].error.is_some()),
        ("no_|-states_|-states_|-None", true)
    );
}

#[test]
fn a_job_can_exclude_files_and_ids() {
    let tree = Tree::of(&[("a.sls", "a: test.nop\nz: test.nop"), ("b.sls", "b: test.nop")]);
    for (exclude, left) in [("b*,c", ["a", "z"]), ("[id: z]", ["a", "b"])] {
        let options = Options { exclude: value(exclude), ..Options::default() };
        let low_states = tree.compiler(options).sls(&"a, b".into()).unwrap().plan.states;
        assert_eq!(Vec::from_iter(low_states.iter().map(|low| &*low.id)), left);
    }
}

#[test]
fn a_single_state_gets_its_files_too() {
    let arguments = Map(vec![("source".into(), "salt://f".into())]);
    let compiler = Tree::of(&[]).compiler(Options::default());
    assert_eq!(
        compiler.single("managed", "/f", Map::new()).unwrap_err(),
        ["Invalid function passed"]
    );
    let tree = Tree::of(&[("f", "abc")]);
    let plan =
        tree.compiler(Options::default()).single("file.managed", "/f", arguments).unwrap().plan;
    assert_eq!(
        (&*plan.states[0].tag(), plan.states[0].files[0].size),
        ("file_|-/f_|-/f_|-managed", 3)
    );
}

#[test]
fn two_declarations_of_one_module_under_an_id_are_refused_in_salts_words() {
    crate::assert_fails(
        &[("a.sls", "x:\n  test.nop: []\n  test.fail_with_changes: []")],
        "ID 'x' in SLS 'a' contains multiple state declarations of the same type",
    );
}

#[test]
fn a_grain_disables_files_and_state_functions() {
    let tree = Tree::of(&[("a.sls", "a: test.nop\nb: cmd.run"), ("web/site.sls", "c: test.nop")]);
    let compiler = || {
        let mut site = site(tree.roots());
        site.minion.grains = value("state_runs_disabled: [highstate, 'web.*', 'cmd.*']");
        Compiler::new(site, Value::Nil, Arc::new(Fake), Options::default())
    };
    let states = compiler().sls(&"a".into()).unwrap().plan.states;
    assert_eq!(Vec::from_iter(states.iter().map(|low| &*low.id)), ["a"]);
    for refused in [compiler().sls(&"web.site".into()), compiler().highstate()] {
        assert!(refused.unwrap_err()[0].contains("is currently disabled"));
    }
}
