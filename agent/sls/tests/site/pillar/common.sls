include:
  - users.one:
      key: nested:under
      defaults: {shell: /bin/sh}
app:
  port: 80
  hosts: [a, b]
  lookup: {service: tilld}
  town: {{ grains.shop.town }}
motd: |
  two
  lines
