//! A reactor's files, and what an event's data can and cannot do in them.

use skosh_data::{map, output::python_str, value::Value};
use skosh_sls::{Client, Event, render_reactions};

use crate::{Tree, site, value};

/// Each entry as a line, for an event of the minion `id` with `text` as `data.text`.
fn react_for(id: &str, source: &str, text: impl Into<Value>) -> Vec<String> {
    let (tree, data) = (Tree::of(&[("a.sls", source)]), map! { "id" => id, "text" => text.into() });
    let event = Event { tag: &format!("shop/{id}/door"), data: &data, minion: Some(id) };
    let reactions =
        render_reactions(&site(tree.roots()), Default::default(), ["base", "a.sls"], &event);
    let describe = |(id, reaction): (String, Result<skosh_sls::Reaction, _>)| match reaction {
        Err(error) => format!("{id}: {error}"),
        Ok(reaction) => {
            let client = match reaction.client {
                Client::Local { target, target_kind, .. } => {
                    format!("{target_kind} {}", python_str(&target))
                }
                other => format!("{other:?}"),
            };
            let [positional, named] =
                [reaction.arguments.positional.into(), reaction.arguments.named.into()]
                    .map(|it: Value| python_str(&it));
            format!("{id}: {client} {} {positional} {named}", reaction.function)
        }
    };
    reactions
        .map_or_else(|error| vec![error.to_string()], |all| all.into_iter().map(describe).collect())
}

fn react(source: &str, text: impl Into<Value>) -> Vec<String> {
    react_for("till-1", source, text)
}

#[test]
fn each_of_salts_forms_is_read_and_a_wrong_entry_stands_alone() {
    let source = "\
new_{{ data.id }}:
  local.state.apply:
    - tgt: {{ data['id'] }}
    - args:
      - mods: door
      - pillar: {{ {'tag': tag, 'n': 1} | json }}
old:
  cmd.cmd.run:
    - tgt: 'G@os:Debian and {{ tag.split('/')[1] }}'
    - tgt_type: compound
    - arg: [echo {{ data.text }}, timeout=5, 'cwd={{ data.text }}']
    - kwarg: {stdin: '{{ 7 }}', umask: {{ 7 }}}
{% for shop in ['north-*'] %}
loop: {local.test.ping: [tgt: {{ shop }}]}
{% endfor %}
typo: {local.test.ping: [tgt: a, tgt_typ: list]}
bare: runner.manage.up
direct: {runner.jobs.pause: [jid: {{ data.text }}]}
key: {wheel.key.accept: [args: [match: {{ data.id }}]]}
minion: {caller.cmd.run: [args: [ls]]}
";
    assert_eq!(
        react(source, "0777"),
        [
            "new_till-1: list ['till-1'] state.apply [] {'mods': 'door', 'pillar': {'n': 1, 'tag': 'shop/till-1/door'}}",
            "old: compound G@os:Debian and till-1 cmd.run ['echo 0777'] {'timeout': 5, 'cwd': '0777', 'stdin': '7', 'umask': 7}",
            "loop: glob north-* test.ping [] {}",
            "typo: 'tgt_typ' is not supported; use tgt, tgt_type, args, arg, kwarg or queue",
            "bare: Runner manage.up [] {}",
            "direct: Runner jobs.pause [] {'jid': '0777'}",
            "key: Wheel key.accept [] {'match': 'till-1'}",
            "minion: 'caller' is not supported; use local, runner or wheel",
        ]
    );
    assert!(react("{% if data.text %}a: b{% endif %}", "").is_empty());
    assert!(react("a:\n  b: [\n{{ 1 }}: c: d", "")[0].starts_with("a.sls, line "));
    assert!(react("{{ salt['cmd.run']('id') }}", "")[0].contains("only a minion can answer this"));
}

#[test]
fn an_events_text_stays_one_value_wherever_it_is_printed() {
    let hostile = "x'\"]}\n    - tgt: '*'\nevil:\n  local.cmd.run: [tgt: '*']\n# {{ 1 + 1 }} 90471358620000000";
    let expected = format!("a: glob b test.echo {} {{}}", python_str(&Value::from_iter([hostile])));
    for print in [
        "{{ data.text }}",
        "'{{ data.text }}'",
        "\"{{ data.text }}\"",
        "{{ data.text | json }}",
        "{{ data.text | yaml_encode }}",
        "{% filter string %}{{ data.text }}{% endfilter %}",
        "{% macro m() %}{{ data.text }}{% endmacro %}{{ m() }}",
        "{% macro m() %}{{ caller() }}{% endmacro %}{% call m() %}{{ data.text }}{% endcall %}",
        "|-\n        {{ data.text }}",
    ] {
        let source = format!("a:\n  local.test.echo:\n    - tgt: b\n    - arg:\n      - {print}\n");
        assert_eq!(react(&source, hostile), [&expected[..]], "{print}");
    }
    let argument = "a: {local.cmd.run: [tgt: b, arg: [ls, {{ data.text }}]]}";
    assert_eq!(react(argument, "runas=root"), ["a: glob b cmd.run ['ls', 'runas=root'] {}"]);
    assert!(
        react(argument, value("{__kwarg__: true, runas: root}"))[0].contains("cannot have the key")
    );
}

#[test]
fn an_event_chooses_no_target_no_function_and_no_template() {
    const FOREIGN: &str = "neither the id of the event's minion nor written in the file";
    for (source, text, refusal) in [
        ("a: {local.test.ping: [tgt: {{ data.text }}]}", "'*'", FOREIGN),
        ("a: {local.test.ping: [tgt: {{ data.text }}]}", "till-2", FOREIGN),
        ("a: {local.test.ping: [tgt: '{{ data.text }}*']}", "''", FOREIGN),
        (
            "a: {local.test.ping: [tgt: {{ data.text }}, tgt_type: list]}",
            "[till-1, till-2]",
            FOREIGN,
        ),
        ("a: {local.test.ping: [tgt: [a, {{ data.text | lower }}], tgt_type: list]}", "B", FOREIGN),
        ("a: {wheel.key.delete: [match: {{ data.text }}]}", "'*'", FOREIGN),
        ("a: {runner.manage.down: [args: [tgt: {{ data.text }}]]}", "'*'", FOREIGN),
        ("a: {runner.manage.down: [args: {{ data.text }}]}", "{tgt: '*'}", "expected lines like"),
        ("a: {runner.manage.down: [arg: [{{ data.text }}]]}", "'*'", "by its name"),
        ("a: {local.test.ping: [tgt: b, tgt_type: {{ data.text }}]}", "pcre", "must be written"),
        ("a: {local.test.ping: [tgt: b, {{ data.text }}: c]}", "tgt", "must be written"),
        ("a: {local.{{ data.text }}: [tgt: b]}", "cmd.run", "must be written"),
        ("{{ data.text | yaml }}", "{a: {local.cmd.run: [tgt: b]}}", "never YAML"),
        ("a: {local.state.template_str: [tgt: b, arg: [{{ data.text }}]]}", "x", "as a template"),
        (
            "a: {local.cmd.run: [tgt: b, args: [cmd: {{ data.text }}, template: jinja]]}",
            "'{{'",
            "as a template",
        ),
        ("{{ salt['slsutil.renderer'](string=data.text) }}", "x", "not supported in a reaction"),
    ] {
        let lines = react(source, value(text));
        assert!(matches!(&lines[..], [line] if line.contains(refusal)), "{source}: {lines:?}");
    }
    let own =
        "a: {local.test.ping: [tgt: {{ data.id }}]}\nb: {wheel.key.accept: [match: {{ data.id }}]}";
    let lines = react_for("*", own, "");
    assert!(lines[0] == "a: list ['*'] test.ping [] {}" && lines[1].contains(FOREIGN), "{lines:?}");
}
