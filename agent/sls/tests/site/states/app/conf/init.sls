#!yaml
include: [..parts.a]
conf:
  test.nop:
    - comment: '{{ not Jinja }}'
    - require: [part-a]
unwanted: test.nop
