include: [app.parts.b, lib.child]

waits-for-later:
  test.nop:
    - require:
      - test: far-*
    - onchanges_any: [{cmd: echo named}, {sls: app.parts.b}]
last:
  test.nop: [order: last]
negative:
  test.nop: [order: -5]
between: test.nop
many:
  test.nop:
    - names:
      - zebra
      - apple:
        - comment: its own
      - mango
named:
  cmd.run:
    - name: echo named
    - cwd: /
    - watch_in: [{test: between}]
borrower:
  cmd.run:
    - use: [{cmd: named}]
    - listen: [{test: last}]
far-2:
  test.nop:
    - require: [deep]
far-1: test.nop
tie-b:
  test.nop: [order: 7]
tie-a:
  test.nop: [order: 7]
first:
  test.nop: [order: first]
deep:
  test.nop:
    - onfail_in: [{test: negative}]
    - listen_in: [{cmd: named}]
before-a-file:
  test.nop:
    - require_in:
      - sls: app.parts.b
      - tie-b
