{# Of a state whose id begins with ~, the comment is not compared: Salt's varies, or says less. #}
{% macro state(id, function, name=None, args={}) %}
'{{ id }}':
  {{ function }}:
    - name: {{ (name or pillar.root ~ '/' ~ id.lstrip('~')) | json }}
{%- for key, value in args | dictsort %}
    - {{ key }}: {{ value | json }}
{%- endfor %}
{% endmacro %}
{% set r = pillar.root %}
{% set plain = 'salt://files/plain.txt' %}

{{ state('new', 'file.managed', args=dict(source=plain, mode=640)) }}
{{ state('private', 'file.managed', args=dict(contents=['a', 'b'], mode='0600')) }}
{{ state('empty', 'file.managed') }}
{{ state('deep/er/file', 'file.managed', args=dict(contents='x', contents_newline=False, makedirs=True, mode=640)) }}
{{ state('changed', 'file.managed', args=dict(source=['salt://files/none', plain], mode=600)) }}
{{ state('long', 'file.managed', args=dict(contents=[1, 'two'] + range(3, 20) | list + range(22, 32) | list)) }}
{{ state('binary', 'file.managed', args=dict(contents='text')) }}
{{ state('hidden', 'file.managed', args=dict(contents='other', show_changes=False)) }}
{{ state('to-kept', 'file.managed', args=dict(contents='not this', replace=False)) }}
{{ state('uncreated', 'file.managed', args=dict(contents='x', create=False)) }}
{{ state('no/parent', 'file.managed', args=dict(contents='x')) }}
{{ state('relative', 'file.managed', 'relative', args=dict(contents='x')) }}
{{ state('pack', 'file.managed', args=dict(contents='x')) }}
{{ state('checked', 'file.managed', args=dict(contents='good', check_cmd='grep -q good')) }}
{{ state('wide', 'file.managed', args=dict(contents='wide', encoding='utf-16')) }}

{{ state('a/b', 'file.directory', args=dict(makedirs=True, mode=700)) }}
{{ state('no/folder', 'file.directory') }}
{{ state('blocker', 'file.directory') }}
{{ state('~blocker2', 'file.directory', args=dict(force=True)) }}
{{ state('~modes', 'file.directory', args=dict(dir_mode=750, file_mode=640, recurse=['mode'])) }}
{{ state('tidy/keep', 'file.directory') }}
{{ state('~tidy', 'file.directory', args=dict(clean=True, exclude_pat='*.log', require=[{'file': 'tidy/keep'}])) }}
{{ state('~site', 'file.recurse', args=dict(source='salt://files/site', clean=True, file_mode=640, dir_mode=755)) }}
{{ state('old', 'file.absent') }}
{{ state('link', 'file.symlink', args=dict(target='new')) }}
{{ state('relinked', 'file.symlink', args=dict(target='original')) }}
{{ state('in-the-way', 'file.symlink', args=dict(target='new')) }}
{{ state('copy', 'file.copy', args=dict(source=r ~ '/original')) }}
{{ state('moved', 'file.rename', args=dict(source=r ~ '/to-move')) }}
{{ state('original', 'file.exists') }}
{{ state('nothing', 'file.missing') }}
{{ state('unpacked', 'archive.extracted', args=dict(source=r ~ '/bundle.tar')) }}

{% set conf = r ~ '/replace.conf' %}
{{ state('groups', 'file.replace', conf, args=dict(pattern='^(?P<key>PORT) = (\\d)$', repl='\\g<key> = 8\\2\\t#', count=1, flags=['IGNORECASE', 'MULTILINE'])) }}
{{ state('added', 'file.replace', conf, args=dict(pattern='^user = .*', repl='user = {a}', append_if_not_found=True, backup=False)) }}
{{ state('brace', 'file.replace', conf, args=dict(pattern='{b}[][]', repl='x', not_found_content='# top', prepend_if_not_found=True, backup=False)) }}
{{ state('unreplaced', 'file.replace', args=dict(pattern='a', repl='b')) }}
{{ state('append.conf', 'file.append', args=dict(text=['first word', 'second\nthird'])) }}
{{ state('appended', 'file.append', args=dict(text='only')) }}

{{ state('run', 'cmd.run', 'echo $A; echo err >&2; exit 3', args=dict(env=[{'A': 'b'}])) }}
{{ state('once', 'cmd.run', 'touch once', args=dict(cwd=r, creates=r ~ '/once')) }}
{{ state('guards', 'cmd.run', 'true', args=dict(onlyif='true', unless=['true', 'true'])) }}
{{ state('guard function', 'cmd.run', 'true', args=dict(onlyif=[{'fun': 'file.file_exists', 'args': [r ~ '/nothing']}])) }}
{{ state('reviewed', 'cmd.run', 'true', args=dict(check_cmd='false')) }}
{{ state('no cwd', 'cmd.run', 'true', args=dict(cwd=r ~ '/nothing')) }}
{{ state('stateful', 'cmd.run', 'echo before; echo changed=yes comment=\\"it is\\"', args=dict(stateful=True)) }}
{{ state('retry', 'cmd.run', 'echo >> tries; test $(wc -l < tries) -ge 2', args=dict(cwd=r, retry={'attempts': 3, 'interval': 0})) }}
{{ state('script', 'cmd.script', 'script', args=dict(source='salt://files/script.sh', args="'a b' c")) }}
{{ state('woken', 'cmd.wait', 'echo woken', args=dict(watch=['new'])) }}
{{ state('listener', 'cmd.wait', 'echo heard', args=dict(listen=[{'file': 'new'}])) }}
{{ state('old form', 'module.run', 'test.echo', args=dict(text='hello')) }}
new form:
  module.run:
    - test.echo: [hello]

{{ state('changes', 'test.succeed_with_changes', 'changes') }}
{{ state('quiet', 'test.nop', 'quiet') }}
{{ state('fails', 'test.fail_with_changes', 'fails') }}
{% for kind in ['require', 'watch', 'onchanges', 'onfail'] %}
{% for target in ['changes', 'quiet', 'fails'] %}
{{ kind }} {{ target }}: {test.nop: [{{ kind }}: [{{ target }}]]}
{% endfor %}
{{ kind }}_any: {test.nop: [{{ kind }}_any: [changes, fails]]}
{% endfor %}
onfail_all: {test.nop: [onfail_all: [quiet, fails]]}

{{ state('the files', 'cmd.run', 'find . ! -name "*.tar" | sort | while read f; do echo "$f" $(test -f "$f" && cksum < "$f"); done; ls -ld new private deep/er changed a/b modes/sub modes/sub/f site/top | cut -c 1-10', args=dict(cwd=r, env={'LC_ALL': 'C'})) }}
{{ state('stop', 'test.fail_without_changes', 'stop', args=dict(failhard=True)) }}
{{ state('never', 'test.nop', 'never') }}
