include: [included]
exclude: [{id: excluded}]
extend:
  extended:
    test:
      - onchanges: [changes]

last:
  test.nop:
    - order: last
first:
  test:
    - succeed_without_changes
    - order: 1
needs a later one:
  test.nop:
    - require: [{test: quiet}, {sls: included}]
changes: test.succeed_with_changes
quiet: test.succeed_without_changes
fail-quietly: test.fail_without_changes
fail-loudly: test.fail_with_changes
notice:
  test.show_notification:
    - text: Hello
configured:
  test.configurable_test_state:
    - changes: True
    - result: True
    - comment: As asked

# Each requisite on each outcome, and on two outcomes at once.
{% for kind in ['require', 'watch', 'onchanges', 'onfail', 'listen'] %}
{% for target in ['changes', 'quiet', 'fail-quietly', 'fail-loudly'] %}
fail-or-not {{ kind }} {{ target }}:
  cmd.run:
    - name: echo {{ kind }} {{ target }} >> /media/requisites
    - {{ kind }}: [{test: {{ target }}}]
{% endfor %}
{{ kind }}_in target:
  cmd.wait:
    - name: echo {{ kind }}_in >> /media/requisites
{{ kind }}_in source:
  test.succeed_with_changes:
    - {{ kind }}_in: [{cmd: {{ kind }}_in target}]
{% endfor %}
{% for kind in ['require_any', 'watch_any', 'onchanges_any', 'onfail_any', 'onfail_all'] %}
{% for pair in [['changes', 'fail-quietly'], ['quiet', 'changes'], ['fail-quietly', 'fail-loudly']] %}
fail-or-not {{ kind }} {{ pair | join(' ') }}:
  test.succeed_with_changes:
    - {{ kind }}: {{ pair | json }}
{% endfor %}
{% endfor %}
