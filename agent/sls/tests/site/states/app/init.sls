{% from "./map.jinja" import app with context %}
{% from "lib/macros.jinja" import noted, home %}
include:
  - .conf
  - .parts.*

app:
  test.nop:
    - settings: {{ app | yaml }}
    - as_python: {{ app }}
    - places: {{ [sls, slspath, tpldir, tplfile, tpldot, slsdotpath, sls_path, home] }}
  cmd:
    - run
    - name: echo {{ app.service }}
    - mode: 0644

{{ noted('from-a-macro', text='hello') }}

extend:
  conf:
    test.succeed_with_changes:
      - comment: extended
      - require:
        - test: part-b

exclude:
  - id: unwanted
