use skosh_api::catalogue::{Arguments::*, Catalogue, Function, Module, State};

use crate::Tree;

const CATALOGUE: Catalogue = Catalogue {
    modules: &[
        Module {
            name: "cmd",
            functions: &[Function { name: "cmd.run", ..Function::DEFAULT }],
            states: &[],
        },
        Module {
            name: "file",
            functions: &[],
            states: &[State {
                name: "file.managed",
                arguments: &[Honoured(&["source", "contents"]), Refused(&["selinux"])],
                templated: true,
                ..State::DEFAULT
            }],
        },
        Module {
            name: "module",
            functions: &[],
            states: &[State { name: "module.run", arguments: &[AnyOther], ..State::DEFAULT }],
        },
    ],
};

const STATES: &str = "\
{%- set hosts = salt['mine.get']('*', 'ip') %}
{% if salt.cmd.run('true') is odder %}
{{ id }}:
  git.latest:
    - name: x
{%- else %}
b:
  git:
  - latest
{% endif %}
/c:
  file.managed:
    - source: salt://c.conf
    - template: jinja
    - requires: [b]
    - contents: |
        inner.text:
          - selinux: x
/d:
  file.managed:
    - selinux: {}
    - prereq: [b]
e:
  module.run:
    - ps.top: []
f: pip.installed
";

#[test]
fn what_would_not_work_is_listed_by_file_and_line_in_every_branch() {
    let tree = Tree::of(&[
        ("a.sls", STATES),
        ("b.sls", "#!py\n"),
        ("c.conf", "\n{{ pillar.x | dns_check }}"),
        ("m.jinja", "\n{% endif %}"),
        ("top.sls", "base:\n  'web.example':\n    - a\n"),
        ("_states/own.py", ""),
    ]);
    let report = skosh_sls::check::check(&tree.roots(), "base", &CATALOGUE).unwrap();
    let expected = "\
_states/own.py:1: error: Python modules do not run: put a program in modules.d
a.sls:1: error: the function 'mine.get' is not supported
a.sls:2: error: the test 'odder' is not supported
a.sls:4: error: the state 'git.latest' is not supported
a.sls:8: error: the state 'git.latest' is not supported
a.sls:15: warning: file.managed has no argument 'requires'
a.sls:21: error: the argument 'selinux' of file.managed is not supported
a.sls:25: error: the function 'ps.top' is not supported
a.sls:26: error: the state 'pip.installed' is not supported
b.sls:1: error: the renderer 'py' is not supported
c.conf:2: error: the filter 'dns_check' is not supported
m.jinja:2: error: syntax error: unknown statement endif

    2 times: the state 'git.latest' is not supported
Files: 5. States that can run: 1 of 6. Errors: 11. Warnings: 1.
";
    assert_eq!(report.to_string(), expected);
    assert_eq!(report.to_value().get("errors"), Some(&11.into()));
}
