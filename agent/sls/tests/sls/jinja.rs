//! Templates, and what Salt 3008.6 renders for them. `None` means that it fails.

use skosh_sls::{Content, JinjaOptions, JinjaSettings, Options};

use crate::{Tree, value};

/// What a state that has failed says.
type Comment = String;

fn render_with(files: &[(&str, &str)], jinja: JinjaSettings) -> Result<String, Comment> {
    let tree = Tree::of(files);
    if !tree.0.path().join("a.sls").exists() {
        tree.write("a.sls", STATE);
    }
    let options = Options { jinja, ..Options::default() };
    let mut compiled = tree.compiler(options).sls(&"a".into()).unwrap();
    match compiled.contents.into_values().next() {
        Some(Content::Rendered(bytes)) => Ok(String::from_utf8(bytes).unwrap()),
        _ => Err(compiled.plan.states.remove(0).error.unwrap()),
    }
}

const STATE: &str = "/out: {file.managed: [source: 'salt://t', template: jinja]}";

fn render(files: &[(&str, &str)]) -> String {
    render_with(files, JinjaSettings::default()).unwrap()
}

#[track_caller]
fn assert_renders(cases: &[(&str, Option<&str>)]) {
    for (template, expected) in cases {
        let rendered = render_with(&[("t", template)], JinjaSettings::default());
        assert_eq!(rendered.as_deref().ok(), *expected, "{template} gives {rendered:?}");
    }
}

#[test]
fn operators_are_pythons() {
    assert_renders(&[
        (
            "{{ 1 + 2 * 3 ** 2 }} {{ 2 ** 3 ** 2 }} {{ -7 // 2 }} {{ -7 % 3 }} {{ 7.5 % -2 }} {{ +true }}",
            Some("19 64 -4 2 -0.5 1"),
        ),
        (
            "{{ 1 ~ 2 * 3 }} {{ not 1 == 2 }} {{ 1 < 2 < 2 }} {{ 0 or '' or [] }} {{ 2 ** 64 }} {{ 1e16 }}",
            Some("16 True False [] 18446744073709551616 1e+16"),
        ),
        ("{{ '10' >= 9 }}", None),
        ("{{ 'a' + 1 }}", None),
        ("{{ [1] + (2,) }}", None),
        ("{{ 1 in 'a' }}", None),
        (
            "{{ [1] == (1,) }} {{ {1: 'a', 1.0: 'b', true: 'c'} }} {{ [3008, 1] >= [3000] }}",
            Some("False {1: 'c'} True"),
        ),
        (
            "{{ 'héllo'[1::2] }} {{ (1, 2, 3)[::-1] }} {{ range(9)[2:4] }} {{ [1][5] is defined }}",
            Some("él (3, 2, 1) range(2, 4) False"),
        ),
        (
            "{{ '%05.1f|%-3s|%#x|%r' % (2.25, 'a', 255, 'b') }} {{ '{:>+9,.1f}|{!r}'.format(1234.5, 'a') }}",
            Some("002.2|a  |0xff|'b'  +1,234.5|'a'"),
        ),
        (
            "{{ 1, 2 }} {{ {'a': 1} | dictsort }} {{ {'a': 1}.items() }} {{ (2, 1, 2) | unique }}",
            Some("(1, 2) [('a', 1)] dict_items([('a', 1)]) {1, 2}"),
        ),
        (
            "{{ {'a': 'x\\ny'} }} {{ {'a': 'x\\ny'} | string }} {{ '\\d\\/\\x41\\101' }}",
            Some("{'a': \"x\\ny\"} {'a': 'x\\ny'} \\d\\/AA"),
        ),
        ("{{ \"'\" + [1] | json }} {{ \"'\" ~ [1] | json }}", Some("&#39;[1] '[1]")),
    ]);
}

#[test]
fn tags_are_jinjas() {
    assert_renders(&[
        ("{% for v in '1.0', '2.0' %}{{ v }} {% endfor %}", Some("1.0 2.0 ")),
        ("{% set c = joiner(',') %}{% for i in [1, 2] %}{{ c() }}{{ i }}{% endfor %}", Some("1,2")),
        ("{% set c = cycler('a', 'b') %}{{ c.next() }}{{ c.next() }}{{ c.current }}", Some("aba")),
        (
            "{% macro m(a) %}{{ kwargs }}{{ varargs }}{% endmacro %}{{ m(1, 2, b=3) }}",
            Some("{'b': 3}(2,)"),
        ),
        ("{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}", None),
        (
            "{% macro m() %}{{ x }}{{ caller(2) }}{% endmacro %}{% set x = 1 %}{% call(y) m() %}{{ y }}{% endcall %}",
            Some("12"),
        ),
        (
            "{% set x = 0 %}{% for i in [1, 2] %}{% set x = x + i %}{{ x }}{% endfor %}{{ x }}",
            Some("120"),
        ),
        (
            "{% set s = [] %}{% for i in [1, 1, 2] if i not in s %}{% do s.append(i) %}{% endfor %}{{ s }}",
            Some("[1, 2]"),
        ),
        (
            "{% for i in [1, [2]] recursive %}{{ loop(i) if i is list else (i, loop.depth) }}{% endfor %}",
            Some("(1, 1)(2, 2)"),
        ),
        (
            "{% for i in 'ab' %}{{ loop.revindex }}{{ loop.nextitem | d }}{{ loop.cycle(7, 8) }}{% endfor %}",
            Some("2b718"),
        ),
        ("#jinja2: {\"line_statement_prefix\": \"%\"}\na\n %- if 1\nb\n%- endif\n  ", Some("ab")),
        (
            "#jinja2: {\"line_statement_prefix\": \"%\", \"line_comment_prefix\": \"//\"}\n\
             \n %- do 0\n // a\n {{- 1 -}}\n {%- do 0 %} // b\n {{- 2 }} // c\n %- do 0\n {{- 3 -}}\n ",
            Some("123"),
        ),
        ("{% for i in [1] %}{% break %}{% else %}else{% endfor %}", Some("else")),
        ("{% set d = {'a': 1} %}{% for k in d %}{% do d.pop(k) %}{% endfor %}", None),
        ("{{ \u{a0}1 }}\u{a0}{% set é = 2 %}{{ é }}", Some("1\u{a0}2")),
        (
            "#jinja2: {\"line_statement_prefix\": \"%\", \"line_comment_prefix\": \"//\"}\n% if 1:\n\na // b\n% endif",
            Some("a\n"),
        ),
        (
            "#jinja2: {\"trim_blocks\": true, \"variable_start_string\": \"${\"}\n{% raw %}\n{% endraw %}\n${ 1 }}",
            Some("\n1"),
        ),
    ]);
}

#[test]
fn filters_are_jinjas_and_salts() {
    assert_renders(&[
        (
            "{% set g = [1, 2] | select %}{{ g | list }}{{ g | list }}{{ 'true' if [] | select }}",
            Some("[1, 2][]true"),
        ),
        ("{{ [{'a': 1}, {}] | selectattr('a', 'eq', 1) | first }}", Some("{'a': 1}")),
        ("{{ [1] | map('string') | length }}", None),
        ("{{ [1, 'a'] | sort }}", None),
        (
            "{{ 2.675 | round(2) }} {{ 25 | round(-1) }} {{ '0x1F' | int(base=16) }} {{ 1500 | filesizeformat }}",
            Some("2.67 20 31 1.5 kB"),
        ),
        (
            "{{ 'a well-known fox' | wordwrap(7) }} {{ \"it's a-b\" | title }} {{ \"it's a-b\".title() }}",
            Some("a well-\nknown\nfox It's A-B It'S A-B"),
        ),
        (
            "{{ {'b': ['on', '1.0', 'a: b', 1e20, none], 'a': 'x\\n'} | yaml }}",
            Some("{a: 'x\n\n    ', b: ['on', '1.0', 'a: b', 1.0e+20, null]}"),
        ),
        (
            "{{ ([{'k': [1]}] * 2) | yaml(false) }} {{ odict(b=1, a=2) | yaml }}",
            Some("- &id001\n  k:\n  - 1\n- *id001 {b: 1, a: 2}"),
        ),
        (
            "{{ (['many words'] * 8) | yaml }}",
            Some(
                "[many words, many words, many words, many words, many words, many words, many words,\n  many words]",
            ),
        ),
        (
            "{{ {'b': 'é', 'a': (1,)} | json }} {{ {'b': '<é'} | tojson(separators=(',', ':')) }}",
            Some("{\"a\": [1], \"b\": \"é\"} {\"b\":\"\\u003c\\u00e9\"}"),
        ),
        ("{{ {'a': 1}.keys() | json }}", None),
        (
            "{{ 0 | strftime('%Y %j %a') }} {{ '2024-02-29' | date_format('%G-%V') }} {{ 'a' | uuid }}",
            Some("1970 001 Thu 2024-09 930bc643-2dab-5870-b162-3a508543a092"),
        ),
        ("{{ range(9) | list | random_shuffle(seed='a') }}", Some("[2, 7, 0, 1, 5, 8, 3, 4, 6]")),
        (
            "{{ ['::FFFF:1.2.3.4', '10.0.0.1/31'] | ipaddr }} {{ '10.0.0.1/30' | network_hosts('private') }}",
            Some("['10.0.0.1/31', '::ffff:102:304'] ['10.0.0.1', '10.0.0.2']"),
        ),
        (
            "{{ 'abc' | permutations(2) | map('join') | join(' ') }} {{ 'ab' | regex_replace('(?<=a)b', '\\\\g<0>!') }}",
            Some("ab ac ba bc ca cb ab!"),
        ),
    ]);
}

#[test]
fn an_import_without_context_runs_once() {
    let map = ("lib/map.jinja", "{% set seen = [] %}");
    let note = "{% from './map.jinja' import seen %}{% from 'lib/map.jinja' import seen %}\
        {% macro note(x) %}{% do seen.append(x) %}{% endmacro %}";
    for (context, expected) in [("", "['a']"), ("with context", "[]")] {
        let template = format!(
            "{{% from 'lib/map.jinja' import seen {context} %}}\
             {{% from 'lib/note.jinja' import note %}}{{{{ note('a') }}}}{{{{ seen }}}}"
        );
        assert_eq!(render(&[("t", &template), map, ("lib/note.jinja", note)]), expected);
    }
}

#[test]
fn an_import_that_reads_its_importer_runs_again() {
    let template = "{% for n in [1, 2] %}{% from 'm' import x %}{{ x }}{% endfor %}";
    assert_eq!(render(&[("t", template), ("m", "{% set x = n %}")]), "12");
}

#[test]
fn a_block_can_override_and_call_another() {
    let base = "{% for i in [1] %}{% block b scoped %}{{ i }}{% endblock %}{% endfor %}";
    let child = "{% extends 'base' %}unseen{% block b %}<{{ super() }}>{% endblock %}";
    assert_eq!(render(&[("t", child), ("base", base)]), "<1>");
}

#[test]
fn a_change_to_what_pillar_get_returned_is_seen_later() {
    let sls = format!("{{% do salt['pillar.get']('lines', {{}}).setdefault('port', 80) %}}{STATE}");
    assert_eq!(render(&[("a.sls", &sls), ("t", "{{ salt['pillar.get']('lines:port') }}")]), "80");
}

#[test]
fn what_cannot_be_as_in_salt_fails_by_name() {
    for template in ["{{ lipsum() }}", "{{ [1] | select }}", "{{ 'next week' | strftime }}"] {
        let error = render_with(&[("t", template)], JinjaSettings::default()).unwrap_err();
        assert!(error.contains("is not supported"), "{error}");
    }
}

#[test]
fn pillar_can_ask_which_functions_exist() {
    let text = "{{ 'cmd.run' in salt }}: {{ 'no.such' in salt or salt['no.such'] is defined }}";
    let tree =
        Tree::of(&[("top.sls", "base: {'*': [a]}"), ("a.sls", &format!("has: {{ {text} }}"))]);
    let pillar = skosh_sls::render_pillar(&crate::site(tree.roots()), &Options::default());
    assert_eq!(pillar.unwrap(), value("has: {true: false}"));
}

#[test]
fn the_settings_choose_the_options() {
    let options = |text| JinjaOptions::from_map(value(text).as_map().unwrap());
    let files = options("{TRIM_BLOCKS: true, newline_sequence: \"\\r\\n\"}").unwrap();
    let settings = JinjaSettings { files, allow_undefined: true, ..JinjaSettings::default() };
    let template = "{% if not nope %}\na{{ nope }}\nb{% endif %}";
    assert_eq!(render_with(&[("t", template)], settings).unwrap(), "a\r\nb");
    let refusal = options("{autoescape: true}").unwrap_err().to_string();
    assert_eq!(refusal, "the Jinja option 'autoescape' is not supported");
}
