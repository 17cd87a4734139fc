base:
  '*':
    - order: 2
    - late
  'till-*':
    - common
    - roles.*
  'os:Tillux':
    - match: grain
    - ignore_missing: true
    - users
    - absent
  'server-*':
    - secret
