use skosh_sls::{
    Rules,
    check::{Report, Subject, System, check},
};

use crate::{Fake, Tree};

const STATES: &str = "\
{%- set hosts = salt['publish.publish']('*', 'ip') %}
{% if salt.cmd.run('true') is odder %}
{{ id }}:
  svn.latest:
    - name: x
{%- else %}
b:
  svn:
  - latest
{% endif %}
/c:
  file.managed:
    - source: salt://c.conf
    - template: jinja
    - for_the_template: 1
    - contents: |
        inner.text:
          - selinux: x
/d:
  file.managed:
    - selinux: {seuser: a}
    - requires: [b]
e:
  module.run:
    - docker.ps: []
f: npm.installed
";

type Files<'a> = &'a [(&'a str, &'a str)];

fn report(states: Files, pillar: Files, system: Option<System>) -> Report {
    let trees = [states, pillar].map(Tree::of);
    let [states, pillar] = &[trees[0].roots(), trees[1].roots()];
    let (rules, system) = (&Rules::default(), system.as_ref());
    check(Subject { states, pillar, env: "base", rules, matcher: &Fake, system }).unwrap()
}

/// Each finding's line and message, for one file of states on the system of this name.
fn findings(sls: &str, os: Option<&str>) -> Vec<String> {
    let found = report(&[("a.sls", sls)], &[], System::new(os, None)).findings;
    found.iter().map(|it| format!("{} {}: {}", it.line, it.severity, it.message)).collect()
}

#[test]
fn what_would_not_work_is_listed_by_file_and_line_in_every_branch() {
    let tree = [
        ("a.sls", STATES),
        ("b.sls", "#!py\n"),
        ("c.conf", "\n{{ pillar.x | nosuch }}"),
        ("m.jinja", "\n{% endif %}"),
        ("top.sls", "base:\n  'web.example':\n    - a\n"),
        ("_states/own.py", ""),
    ];
    let report = report(&tree, &[], None);
    let expected = "\
_states/own.py:1: error: Python modules do not run: put a program in modules.d
a.sls:1: error: the function 'publish.publish' is not supported
a.sls:2: error: the test 'odder' is not supported
a.sls:4: error: the state 'svn.latest' is not supported
a.sls:8: error: the state 'svn.latest' is not supported
a.sls:21: error: the argument 'selinux' of file.managed is not supported
a.sls:22: warning: file.managed has no argument 'requires'
a.sls:25: error: the function 'docker.ps' is not supported
a.sls:26: error: the state 'npm.installed' is not supported
b.sls:1: error: the renderer 'py' is not supported
c.conf:2: error: the filter 'nosuch' is not supported
m.jinja:2: error: syntax error: unknown statement endif

    2 times: the state 'svn.latest' is not supported
Give os= or os_family= to see also what one system lacks.
Files: 5. States that can run: 1 of 6. Errors: 11. Warnings: 1.
";
    let advice = "    Use cmd.run, or a program in modules.d, for what Skosh lacks.\n";
    assert!(report.to_string().contains(advice));
    assert_eq!(Report { advice: Default::default(), ..report.clone() }.to_string(), expected);
    assert_eq!(report.to_value().get("errors"), Some(&11.into()));
}

#[test]
fn the_only_runner_in_a_template_is_the_mines() {
    let sls = "{% do salt.saltutil.runner('mine.get', tgt='*', fun='a') %}\n\
               {% do salt['saltutil.runner']('manage.up') %}";
    let refusal = "2 error: a runner other than mine.get is not supported in a template";
    assert_eq!(findings(sls, None), [refusal]);
}

#[test]
fn arguments_are_seen_after_a_trimming_tag_and_in_brackets() {
    let sls = "\
a:
  file.managed:
    {% if x -%}
    - signature: s
    {%- endif %} {# a comment #}
    - win_inheritance: True
    - signed_by_any: ~
b:
  file.managed: [signature: s]
c: {file.managed: [{signature: s}]}
{% load_yaml as data %}
d:
  not.state: []
{% endload %}
";
    let refusal =
        |line| format!("{line} error: the argument 'signature' of file.managed is not supported");
    assert_eq!(findings(sls, None), [4, 9, 10].map(refusal));
}

#[test]
fn patterns_conditions_and_grains_are_checked() {
    let sls = r"
a:
  file.replace:
    - pattern: '^(?!#)(a'
    - unless:
      - fun: nosuch.thing
      - fun: file.file_exists
b:
  file.replace:
    - pattern: '^(?!#)(a)\1'
    - repl: {{ grains['gpus'] }} {{ salt['grains.get']('fqdns:0') }} {{ grains.virtual }}
nosuch.other: module.run
";
    let found = findings(sls, None);
    assert!(found[0].starts_with("4 error: ") && found[0].contains("regular expression"));
    let others = [
        "5 error: the function 'nosuch.thing' is not supported",
        "11 error: the grain 'gpus' is not supported",
        "11 warning: the grain 'fqdns' is not supported, so it has no value",
        "12 error: the function 'nosuch.other' is not supported",
    ];
    assert_eq!(found[1..], others);
}

#[test]
fn a_chosen_system_is_checked_for_what_it_lacks_in_the_branches_that_it_takes() {
    let sls = "\
vim: {pkg.installed: [hold: true]}
{% if grains['os_family'] == 'Windows' and pillar.x %}
a: cron.present
{% elif salt['grains.get']('os') | lower in ['ubuntu', 'fedora'] %}
b: reg.present
{% elif not grains.kernel == 'Linux' %}
c: nosuch.one
{% else %}
d: nosuch.two
{% endif %}
e:
  file.symlink: [win_owner: a]
";
    let unknown = |line, name| format!("{line} error: the state 'nosuch.{name}' is not supported");
    let owner = "12 error: the argument 'win_owner' of file.symlink is not supported";
    assert_eq!(findings(sls, None), [&unknown(7, "one"), &unknown(9, "two"), owner]);
    let on_ubuntu = ["5 error: the state 'reg.present' is not supported on Ubuntu"];
    assert_eq!(findings(sls, Some("ubuntu")), on_ubuntu);
    let no_manager = "1 error: the package manager of Arch is not supported";
    assert_eq!(findings(sls, Some("Manjaro")), [no_manager, &unknown(9, "two")]);
    let on_windows = [
        "1 error: the argument 'hold' on Windows is not supported",
        "3 error: the state 'cron.present' is not supported on Windows",
        &unknown(7, "one"),
        owner,
    ];
    assert_eq!(findings(sls, Some("Windows")), on_windows);
}

#[test]
fn pillar_top_files_includes_and_imports_are_read_too() {
    let top = "base:\n  a:\n    - match: range\n    - gone\n  'G@gpus:x':\n    - a.*\n";
    let states = [
        ("top.sls", top),
        ("a/b.sls", "include:\n  - .b\n  - .c\n{% import_yaml './d.yaml' as d %}"),
        ("a/d.yaml", "{{ 1 | nosuch }}"),
    ];
    let pillar = [("p.sls", "a.b: {{ salt['cmd.run']('x') }}"), ("q.sls", "a: 1\na: 2")];
    let found = report(&states, &pillar, None).findings;
    let found: Vec<_> =
        found.iter().map(|it| format!("{}:{} {}", it.path, it.line, it.message)).collect();
    let expected = [
        "a/b.sls:3 there is no SLS 'a.c' in this tree",
        "a/d.yaml:1 the filter 'nosuch' is not supported",
        "pillar:p.sls:1 the function 'cmd.run' is not supported in pillar",
        "pillar:q.sls:2 ",
        "top.sls:2 the target 'a' matches nothing: ",
        "top.sls:4 there is no SLS 'gone' in this tree",
        "top.sls:5 the grain 'gpus' is not supported",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    assert!(found.iter().zip(expected).all(|(it, start)| it.starts_with(start)), "{found:#?}");
}

/// Each finding as `PATH:LINE MESSAGE`.
fn located(states: Files, pillar: Files) -> Vec<String> {
    let found = report(states, pillar, None).findings;
    found.iter().map(|it| format!("{}:{} {}", it.path, it.line, it.message)).collect()
}

#[test]
fn what_a_tree_names_is_looked_for_in_either_style() {
    let states = [
        ("top.sls", "base: {'*': [gone, a]}\n"),
        ("a/init.sls", "include: [.b]\n{% from 'no/map.jinja' import x %}"),
        ("c.sls", "{% include 'maybe' ignore missing %}{% include 'a/' ~ x %}"),
    ];
    let pillar = [("top.sls", "base:\n  '*': [p, lost]\n"), ("p.sls", "include:\n  - q\n")];
    let expected = [
        "a/init.sls:1 there is no SLS 'a.b' in this tree",
        "a/init.sls:2 there is no template 'no/map.jinja' in this tree",
        "pillar:p.sls:2 there is no SLS 'q' in this tree",
        "pillar:top.sls:2 there is no SLS 'lost' in this tree",
        "top.sls:1 there is no SLS 'gone' in this tree",
    ];
    assert_eq!(located(&states, &pillar), expected);
}

#[test]
fn a_template_is_found_by_the_variables_that_follow_from_a_files_path() {
    for folder in ["tpldir", "slspath", "tplroot", "sls"] {
        let sls = format!(
            "a:\n  file.managed:\n    - source: salt://{{{{ {folder} }}}}/t\n    - template: jinja"
        );
        let found = located(&[("app/init.sls", &sls), ("app/t", "{{ 1 | nosuch }}")], &[]);
        assert_eq!(found, ["app/t:1 the filter 'nosuch' is not supported"], "{folder}");
    }
}

#[test]
fn arguments_are_checked_under_extend_and_names_and_in_calls() {
    let sls = "\
extend:
  late:
    file:
      - signature: s
a:
  file.managed:
    - names:
      - /a:
        - signature: s
    - source: [ftp://h.invalid/a]
    - encoding: big5
    - contents: __slot__:salt:nosuch.thing(5)
b:
  module.run:
    - cmd.run:
      - windows_codepage: True
{{ salt['cmd.run'](dict(windows_codepage=True), windows_codepage=False) }}{{ lipsum() }}
{{ salt['cmd.run']('x', windows_codepage=True) }}
";
    let expected = [
        "a.sls:4 the argument 'signature' of file.managed is not supported",
        "a.sls:7 the argument 'signature' of file.managed is not supported",
        "a.sls:10 a source at ftp:// is not supported",
        "a.sls:11 the encoding 'big5' is not supported",
        "a.sls:12 the function 'nosuch.thing' is not supported",
        "a.sls:15 the argument 'windows_codepage' of cmd.run is not supported",
        "a.sls:17 the function 'lipsum' is not supported",
        "a.sls:18 the argument 'windows_codepage' of cmd.run is not supported",
    ];
    assert_eq!(located(&[("a.sls", sls), ("z.sls", "late: file.managed")], &[]), expected);
}

#[test]
fn a_branch_is_ruled_out_by_a_variable_for_a_grain_or_a_test_for_a_function() {
    let sls = "\
#!jinja|yaml
{% set os = grains['os'] %}
{% if os == 'Windows' %}
a: nosuch.one
{% endif %}
{% if 'nosuch.thing' in salt %}{{ salt['nosuch.thing']() }}{% endif %}
{% if pillar.x %}{% set os = 'Windows' %}{% endif %}
{% if os == 'Windows' %}
b: nosuch.two
{% endif %}
";
    let expected = [
        "6 warning: the function 'nosuch.thing' is not supported, so it is not found",
        "9 error: the state 'nosuch.two' is not supported",
    ];
    for line_end in ["\n", "\r\n", "\r"] {
        assert_eq!(findings(&sls.replace('\n', line_end), Some("Debian")), expected);
    }
}
