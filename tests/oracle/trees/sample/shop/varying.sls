/etc/agent:
  file.managed:
    - source: salt://shop/agent.conf
    - template: jinja
