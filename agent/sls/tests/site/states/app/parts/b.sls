#jinja2: {"trim_blocks": true, "lstrip_blocks": true}
part-b:
  test.nop:
    - text: |
        {% for n in [1, 2] %}
        {{ n }}
        {% endfor %}
