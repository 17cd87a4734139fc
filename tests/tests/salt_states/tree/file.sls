/media/plain:
  file.managed:
    - source: [salt://files/missing, salt://files/plain.txt]
    - mode: 640
    - user: daemon
    - group: daemon
/media/long:
  file.managed:
    - source: salt://files/long.txt
/media/new/folder/shop.conf:
  file.managed:
    - source: salt://files/shop.jinja
    - template: jinja
    - defaults: {title: Shop, colour: red}
    - context: {colour: green}
    - makedirs: True
    - mode: '0600'
    - dir_mode: 750
/media/kept-mode:
  file.managed:
    - source: salt://files/script.sh
    - mode: keep
/media/changed.conf:
  file.managed:
    - contents: [one, two]
/media/kept.conf:
  file.managed:
    - contents: not this
    - replace: False
/media/banner:
  file.managed:
    - contents_pillar: shop:banner
/media/asked:
  file.managed:
    - contents: {{ salt['file.file_exists']('/media/original') }} {{ salt['cmd.run']('echo here') }}
/media/misspelt:
  file.managed:
    - contents: text
    - requires: [{file: /media/plain}]
/media/local:
  file.managed:
    - source: /media/original
fail-no-source:
  file.managed:
    - name: /media/no-source
    - source: salt://files/missing
fail-no-parent:
  file.managed:
    - name: /media/no/parent
    - contents: text
fail-check:
  file.managed:
    - name: /media/unchecked
    - contents: bad
    - check_cmd: grep good

/media/a/b/c:
  file.directory:
    - makedirs: True
    - mode: 700
/media/owned:
  file.directory:
    - user: daemon
    - dir_mode: 750
    - file_mode: 640
    - recurse: [user, mode]
old things:
  file.absent:
    - names: [/media/old/tree, /media/old/file, /media/old/nothing]
/media/link:
  file.symlink:
    - target: /media/plain
/media/relinked:
  file.symlink:
    - target: original
/media/site:
  file.recurse:
    - source: salt://files/site
    - template: jinja
    - clean: True
    - include_empty: True
    - exclude_pat: skip*
    - file_mode: 640

one port:
  file.replace:
    - name: /media/replace.conf
    - pattern: '^(port) = \d$'
    - repl: '\1 = 80'
a new line:
  file.replace:
    - name: /media/replace.conf
    - pattern: '^user = .*'
    - repl: user = till
    - append_if_not_found: True
    - backup: False
/media/crlf.conf:
  file.replace:
    - pattern: two
    - repl: three
    - backup: False
/media/append.conf:
  file.append:
    - text: [first, second]
a first line:
  file.prepend:
    - name: /media/append.conf
    - text: zero
/media/original: file.exists
/media/nothing: file.missing
/media/copy:
  file.copy:
    - source: /media/original
/media/moved:
  file.rename:
    - source: /media/to-move

/media/from-tar:
  archive.extracted:
    - source: salt://files/bundle.tar.gz
/media/from-zip:
  archive.extracted:
    - source: salt://files/bundle.zip
    - user: daemon
