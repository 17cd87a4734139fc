include:
  - base: app.conf
trial-{{ saltenv }}: test.nop
