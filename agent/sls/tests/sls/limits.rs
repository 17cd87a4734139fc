use skosh_sls::*;

use crate::{Tree, assert_fails};

#[track_caller]
fn assert_stops(text: &str, expected: &str) {
    assert_fails(&[("a.sls", text)], expected);
}

#[test]
fn work_is_bounded() {
    let steps = format!("more than {MAX_FUEL} steps");
    assert_stops(
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        &steps,
    );
    assert_stops(
        "{% set l = [1] %}{% for a in range(99) %}{% do l.extend(l) %}{% endfor %}",
        &steps,
    );
    assert_stops(
        "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
        &steps,
    );
}

#[test]
fn recursion_is_bounded() {
    assert_stops("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "recursion limit");
    assert_stops("{% include 'a.sls' %}", "recursion limit");
}

#[test]
fn nesting_is_bounded_from_above_and_below() {
    let deep = format!("deeper than {MAX_DEPTH} levels");
    let wrap = |times| {
        format!(
            "{{% set n = namespace(l=[]) %}}{{% for a in range({times}) %}}{{% set n.l = [n.l] %}}{{% endfor %}}"
        )
    };
    assert!(Tree::of(&[("a.sls", &wrap(MAX_DEPTH - 1))]).compile().is_ok());
    assert_stops(&wrap(MAX_DEPTH), &deep);
    let dig = "{% set n = namespace(l=[]) %}{% for a in range(99) %}{% do n.l.append([]) %}{% set n.l = n.l[0] %}{% endfor %}";
    assert_stops(dig, &deep);
    assert_stops("{% set l = [] %}{% do l.append({'k': (l,)}) %}", "cannot hold itself");
    let double = "{% set n = namespace(l=[]) %}{% for a in range(25) %}{% set n.l = [n.l, n.l] %}{% endfor %}{{ n.l }}";
    assert_stops(double, "a value is too large");
}

#[test]
fn text_is_bounded_going_in_and_coming_out() {
    let file = |len| format!("{{#{}#}}", " ".repeat(len - 4));
    assert!(Tree::of(&[("a.sls", &file(MAX_TEXT))]).compile().is_ok());
    assert_stops(&file(MAX_TEXT + 1), "a.sls is longer than");
    assert_stops(&format!("{{{{ ' ' * {} }}}}", MAX_TEXT + 1), "a.sls renders to more than");
    assert_stops("{{ ('a' * 9999) | replace('a', 'b' * 9999) }}", "a text is longer than");
}

#[test]
fn all_that_templates_render_to_is_bounded() {
    let count = MAX_RENDERED / MAX_TEXT;
    let states = format!(
        "{{% for n in range({count} + 1) %}}\n/{{{{ n }}}}:\n  file.managed: [source: 'salt://t', template: jinja]\n{{% endfor %}}"
    );
    let low_states =
        Tree::of(&[("a.sls", &states), ("t", &format!("{{{{ ' ' * {MAX_TEXT} }}}}"))]).low_states();
    assert_eq!(low_states.iter().position(|low| low.error.is_some()), Some(count));
}

#[test]
fn questions_to_the_minion_are_bounded() {
    let ask =
        |times| format!("{{% for n in range({times}) %}}{{% do salt.test.ping() %}}{{% endfor %}}");
    assert!(Tree::of(&[("a.sls", &ask(MAX_MACHINE_CALLS))]).compile().is_ok());
    assert_stops(&ask(MAX_MACHINE_CALLS + 1), "asked the minion more than");
}

#[test]
fn includes_are_bounded_in_states_and_pillar() {
    let tree = Tree::of(&[("a.sls", "include: [s1]"), ("top.sls", "base: {'*': [a]}")]);
    let link = |n: usize| tree.write(&format!("s{n}.sls"), format!("include: [s{}]", n + 1));
    let errors = || [tree.compile().err(), tree.pillar_errors()];
    (1..MAX_INCLUDE_DEPTH).for_each(link);
    tree.write(&format!("s{MAX_INCLUDE_DEPTH}.sls"), "include: [a]");
    assert_eq!(errors(), [None, None]);
    link(MAX_INCLUDE_DEPTH);
    tree.write(&format!("s{}.sls", MAX_INCLUDE_DEPTH + 1), "");
    assert!(errors().iter().all(|errors| errors.as_ref().unwrap()[0].contains("nest deeper")));
}

#[test]
fn states_and_requisites_are_bounded() {
    let names = |count| format!("a:\n  test.nop:\n    - names: {{{{ range({count}) | list }}}}\n");
    assert_eq!(Tree::of(&[("a.sls", &names(MAX_STATES))]).low_states().len(), MAX_STATES);
    assert_stops(&names(MAX_STATES + 1), "more than 20000 states");
    assert_stops(
        &(names(MAX_REQUISITES.isqrt() + 1) + "    - require: [a]"),
        "more than 1000000 requisites",
    );
}
