base:
  '*':
    - app
  'roles:{{ grains.roles[1] }}':
    - match: grain
    - requisites
    - lang*
  'server-*':
    - absent
dev:
  'till-*': [trial]
