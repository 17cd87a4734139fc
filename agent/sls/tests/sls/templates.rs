use skosh_sls::Options;

use crate::{Tree, assert_fails, site, value};

#[test]
fn an_error_names_its_file_and_line() {
    let cases = [
        ("\n\n{{ nope }}", "a.sls, line 3: Jinja variable 'nope' is undefined"),
        ("\n{% if pillar.nope %}{% endif %}", "a.sls, line 2: Jinja variable"),
        ("\n{{ pillar.nope | json }}", "a.sls, line 2: Jinja variable"),
        ("\n{{ 'a' ~ nope }}", "a.sls, line 2: Jinja variable"),
        ("\n{{ '%s' % nope }}", "a.sls, line 2: Jinja variable"),
        ("#!jinja|yaml\n{% if %}", "a.sls, line 2: syntax error"),
        ("{% set x = [\n1,\n] %}\n{{ x | nope }}", "a.sls, line 4: unknown filter"),
        ("{% from 'm.jinja' import x %}", "m.jinja, line 2: it is wrong"),
        ("\n{% import 'gone.jinja' as x %}", "a.sls, line 2: template not found"),
        ("{% include '../a.sls' %}", "a.sls, line 1: template not found"),
        (
            "{% for n in [1, 2, 3] %}\nk{{ n }}: test.nop\n{% endfor %}\nb: 1\nb: 2",
            "a.sls, line 5: ",
        ),
        ("{% import_yaml 'bad.yaml' as x %}", "bad.yaml, line 2: "),
        ("{{ salt['link.down']() }}", "a.sls, line 1: link.down: the minion did not answer"),
        ("#!py\ndef run(): pass", "a.sls, line 1: the renderer 'py' is not supported"),
        ("#!mako|yaml\n", "the renderer 'mako|yaml' is not supported"),
    ];
    for (text, expected) in cases {
        let others = [("m.jinja", "\n{{ raise('it is wrong') }}"), ("bad.yaml", "a: 1\na: 2")];
        assert_fails(&[("a.sls", text), others[0], others[1]], expected);
    }
}

#[test]
fn a_file_renders_the_same_however_it_was_saved() {
    let clean = "#!jinja|yaml\n{% import_yaml 'd.yaml' as d %}\né:\n  test.nop:\n    - text: |\n        {{ d.k }}\n";
    let expected = Tree::of(&[("a.sls", clean), ("d.yaml", "k: v\n")]).low_states();
    let marked = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let tree = Tree::of(&[("a.sls", &marked(clean)), ("d.yaml", &marked("k: v\n"))]);
    assert_eq!(tree.low_states(), expected);
    tree.write(
        "a.sls",
        marked(clean).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_eq!(tree.low_states(), expected);
    tree.write("a.sls", b"\n\xe9: test.nop");
    assert_eq!(tree.compile().unwrap_err(), ["a.sls, line 2: the text is not UTF-8"]);
}

#[test]
fn a_question_about_the_machine_goes_to_the_minion_but_not_from_pillar() {
    let text = "a:\n  test.nop:\n    - got: {{ salt.cmd.run('id', cwd='/') | json }}";
    let tree = Tree::of(&[("a.sls", text), ("top.sls", "base: {'*': [a]}")]);
    let call = value("{function: cmd.run, arguments: [id, {cwd: /, __kwarg__: true}]}");
    let got = tree.low_states().remove(0).arguments.remove("got").unwrap();
    assert_eq!(got.get("function"), call.get("function"));
    assert_eq!(got.get("arguments").unwrap().as_list().unwrap()[1].get("cwd"), Some(&"/".into()));
    let errors = tree.pillar_errors().unwrap();
    assert!(errors[0].contains("a.sls, line 3: cmd.run: only a minion can answer"), "{errors:?}");
}

#[test]
fn pillar_given_with_the_job_is_merged_over_the_minions() {
    let tree = Tree::of(&[("a.sls", "{{ pillar.lines.a }}-{{ pillar.lines.c }}: test.nop")]);
    let pillar = value("lines: {c: three}").as_map().unwrap().clone();
    let compiled = tree.compiler(Options { pillar, ..Options::default() }).sls(&"a".into());
    assert_eq!(compiled.unwrap().plan.states[0].id, "one-three");
}

#[test]
fn a_minion_learns_no_more_of_a_pillar_error_than_the_file() {
    let tree = Tree::of(&[
        ("top.sls", "base: {'*': [leaky, absent, listed, latin]}"),
        ("leaky.sls", "{{ salt['test.raise_exception']('hunter2') }}"),
        ("listed.sls", "[a]"),
    ]);
    tree.write("latin.sls", b"shop: Z\xfcrich");
    let errors = skosh_sls::render_pillar(&site(tree.roots()), &Options::default()).unwrap_err();
    assert!(errors[0].to_string().contains("hunter2"));
    assert_eq!(
        Vec::from_iter(errors.iter().map(skosh_sls::Error::redacted)),
        [
            "Rendering SLS 'leaky' failed. Please see master log for details.",
            "Specified SLS 'absent' in environment 'base' is not available on the salt master",
            "Rendering the pillar failed. Please see master log for details.",
            "Rendering SLS 'latin' failed. Please see master log for details.",
        ]
    );
}
