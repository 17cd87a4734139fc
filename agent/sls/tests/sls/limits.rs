use skosh_sls::*;

use crate::{Tree, assert_fails};

#[track_caller]
fn assert_stops(text: &str, expected: &str) {
    assert_fails(&[("a.sls", text)], expected);
}

#[test]
fn work_is_bounded() {
    // Each turn searches a text, which counts as this many steps.
    let (len, steps) = (1 << 20, 4096);
    let search = |turns: u64| {
        format!(
            "{{% set s = ' ' * {len} %}}{{% for a in range({turns}) %}}{{% do ' ' in s %}}{{% endfor %}}"
        )
    };
    assert!(Tree::of(&[("a.sls", &search(MAX_FUEL / steps * 99 / 100))]).compile().is_ok());
    assert_stops(&search(MAX_FUEL / steps), &format!("more than {MAX_FUEL} steps"));
}

#[test]
fn large_loops_are_within_the_bound_on_work() {
    let hosts = "{% set hosts = {}.fromkeys(range(2000), 'host.example.org ' * 3) %}\
        {% do pillar.update(hosts=hosts) %}{% set n = namespace(s='') %}\
        {% for h in hosts %}{% set n.s = n.s ~ salt['pillar.get']('hosts')[h] %}{% endfor %}";
    let square = "{% for a in range(1000) %}{% for b in range(1000) %}{% if a == b %} {% endif %}\
        {% endfor %}{% endfor %}";
    assert!(Tree::of(&[("a.sls", &[hosts, square].concat())]).compile().is_ok());
}

#[test]
fn memory_is_bounded() {
    let keep = |count: usize| {
        format!(
            "{{% set l = [] %}}{{% for a in range({count}) %}}{{% do l.append(' ' * 2 ** 20) %}}{{% endfor %}}"
        )
    };
    let count = MAX_TEMPLATE_MEMORY >> 20;
    assert!(Tree::of(&[("a.sls", &keep(count - 1))]).compile().is_ok());
    assert_stops(&keep(count), &format!("values take more than {MAX_TEMPLATE_MEMORY} bytes"));
}

#[test]
fn no_one_value_can_be_made_too_large() {
    let cases = [
        (
            "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "a text is longer",
        ),
        ("{{ '%9999999999d' % 1 }}", "a text is longer"),
        ("{{ '{:09999999999,}'.format(1) }}", "a text is longer"),
        ("{{ 'a'.center(2 ** 40) }}", "a text is longer"),
        ("{{ [1] * 2 ** 40 }}", "a list is longer"),
        ("{{ '10.0.0.0/8' | network_hosts }}", "a list is longer"),
        ("{{ range(100000) | length }}{{ range(100001) }}", "more than 100000 numbers"),
        ("{% do '%.1100f' % 1 %}\n{{ '%.1101f' % 1 }}", "line 2: a precision is over 1100"),
        ("{% do 2 ** 126 %}\n{{ 2 ** 127 }}", "line 2: integers of more than 128 bits"),
    ];
    cases.iter().for_each(|(text, expected)| assert_stops(text, expected));
}

#[test]
fn recursion_is_bounded() {
    let count_down =
        "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(300) }}";
    assert!(Tree::of(&[("a.sls", count_down)]).compile().is_ok());
    for endless in [
        "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
        "{% macro m() %}{% call m() %}{% endcall %}{{ caller }}{% endmacro %}{{ m() }}",
        "{% macro m(a=m()) %}{% endmacro %}{{ m() }}",
        "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
        "{% block b %}{{ self.b() }}{% endblock %}",
        "{% include 'a.sls' %}",
        "{% import 'a.sls' as a %}",
        "{% extends 'a.sls' %}",
        &format!("{{{{ 1{} }}}}", " + 1".repeat(MAX_RECURSION)),
        &format!("{{{{ 1{} }}}}", " | d(1)".repeat(MAX_RECURSION - 1)),
    ] {
        assert_stops(endless, &format!("recursion limit of {MAX_RECURSION} levels"));
    }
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
    assert_stops("{% set n = namespace() %}{% set n.a = n %}", "cannot hold itself");
    assert_stops("{% set l = [] %}{% do l.append(l.append) %}", "cannot hold itself");
    let double = "{% set n = namespace(l=[]) %}{% for a in range(25) %}{% set n.l = [n.l, n.l] %}{% endfor %}{{ n.l }}";
    assert_stops(double, "a value is too large");
}

#[test]
fn text_is_bounded_going_in_and_coming_out() {
    let file = |len| format!("{{#{}#}}", " ".repeat(len - 4));
    assert!(Tree::of(&[("a.sls", &file(MAX_TEXT))]).compile().is_ok());
    assert_stops(&file(MAX_TEXT + 1), "a.sls is longer than");
    assert_stops(&format!("{{{{ ' ' * {MAX_TEXT} }}}} "), "a.sls renders to more than");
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

#[test]
fn a_query_is_bounded() {
    let query = |text: String| format!("{{% do [1] | json_query('{text}') %}}");
    let nested = |depth: usize| format!("{}a {}", "(".repeat(depth), ")".repeat(depth));
    assert!(Tree::of(&[("a.sls", &query(nested(MAX_QUERY_LEN / 2 - 1)))]).compile().is_ok());
    assert_stops(&query(nested(MAX_QUERY_LEN / 2)), "the query is longer than");
    assert_stops(&query("[@, @][] | ".repeat(90) + "@"), "more than");
}

#[test]
fn a_template_that_renders_itself_shares_its_bounds() {
    assert_stops("{{ salt['slsutil.renderer']('salt://a.sls') }}", "the recursion limit");
    let inner = "{% do salt['slsutil.renderer'](string='{% do 1 %}') %}";
    let search = "{% do ' ' in ' ' * 2 ** 21 %}";
    let endless = format!("{{% for a in range(100000) %}}{inner}{search}{{% endfor %}}");
    assert_stops(&endless, &format!("more than {MAX_FUEL} steps"));
}
