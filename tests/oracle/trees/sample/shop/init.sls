{% for number in range(pillar.shop.tills) %}
/etc/till-{{ number }}.conf:
  file.managed:
    - source: salt://shop/till.conf
    - template: jinja
    - context: {number: {{ number }}}
{% endfor %}
