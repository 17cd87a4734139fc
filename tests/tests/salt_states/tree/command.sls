echo $WORD >> every-run:
  cmd.run:
    - cwd: /media
    - env: {WORD: again}
touch /media/once:
  cmd.run:
    - creates: /media/once
unless:
  cmd.run:
    - name: touch /media/unless
    - unless: test -e /media/unless
onlyif:
  cmd.run:
    - name: touch /media/onlyif
    - onlyif: ['true', 'false']
unless a function:
  test.succeed_with_changes:
    - unless:
      - fun: file.file_exists
        path: /media/original
exit 3:
  cmd.run:
    - success_retcodes: [3]
fail-command:
  cmd.run:
    - name: exit 4
id -un > /media/owned/who:
  cmd.run:
    - runas: daemon
    - shell: /bin/sh
retry:
  cmd.run:
    - name: echo try >> /media/tries; test $(wc -l < /media/tries) -ge 2
    - retry: {attempts: 3, interval: 0}
script:
  cmd.script:
    - source: salt://files/script.sh
    - template: jinja
    - args: one two
echo woken >> /media/woken:
  cmd.wait:
    - watch: [{cmd: unless}]
echo never > /media/asleep:
  cmd.wait: []
module:
  module.run:
    - file.mkdir:
      - /media/by-module
waiting module:
  module.wait:
    - file.mkdir:
      - /media/by-waiting-module
    - watch: [{cmd: unless}]
