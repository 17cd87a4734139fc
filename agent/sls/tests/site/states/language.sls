{%- macro is(name, value) %}
    - {{ name }}: {{ value | json }}
{%- endmacro %}
{%- macro grow(items) %}{% do items.append('grown') %}{% endmacro %}
{%- import_json "lib/data.json" as data %}
{%- import_text "lib/plain.txt" as plain -%}
{%- load_json as inline %}{"k": [true]}{% endload %}

mutation:
  test.nop:
{%- set list = [3, 1] %}{% set alias = list %}{% set table = {'inner': {'list': list}} %}
{%- for n in range(2) %}{% do alias.append(n) %}{% do table.update({n: []}) %}{% endfor %}
{%- do table.inner.list.extend([9, 8]) %}{% do list.insert(-1, 7) %}{% do list.remove(9) %}
{%- do table.setdefault('made', []).append(list.pop()) %}{% do table.pop(0) %}{% do table.pop(1) %}
{%- do list.sort(reverse=True) %}{% do grow(list) %}
{{- is('shared', table) }}
{%- set sum = [1] + [2] %}{% do sum.append(3) %}{% set words = 'a b'.split() %}{% do words.append('c') %}
{%- set slice = sum[1:] %}{% do slice.reverse() %}{% set copy = dict(table, x=1) %}{% do copy.update(y=2) %}
{{- is('results', [sum, words, slice, copy.keys() | list, table.keys() | list]) }}
{%- set fresh = [] %}{% for n in [1, 2] %}{% set each = [] %}{% do each.append(n) %}{% do fresh.append(each) %}{% endfor %}
{{- is('literals_are_fresh', fresh) }}
{%- set ns = namespace(n=0, seen=[]) %}{% for n in [1, 2, 3] %}{% if n == 3 %}{% break %}{% endif %}{% set ns.n = ns.n + n %}{% do ns.seen.append(n) %}{% endfor %}
{%- set a, b = 'x:y'.split(':') %}{% do a %}
{{- is('namespace', [ns.n, ns.seen, a, b]) }}
{{- is('keys', {} | set_dict_key_value('a:b', 1) | append_dict_key_value('a:c', 2) | update_dict_key_value('a', {'d': 3})) }}

printing:
  test.nop:
    - values: |
        {{ none }} {{ true }} {{ 1.0 }} {{ 7 / 2 }} {{ 7 // 2 }} {{ (1,) }} {{ ('a', 2) }} {{ 'x' if false }}
        {{ {'a': [none, "it's"], 1: 'two\nlines'} }} {{ 'as ' ~ ['text', true] ~ none }} {{ {'k': 'v'} | string }}
{{- is('percent', ['%s-%03d' % ('a', 7), '%(k)s' % {'k': 'v'}, '%s' % [1], 'x' ~ '%d%%' % 5 | int ~ 'y']) }}
{{- is('modulo', [2 * 7 % 4 + 1, -7 % 3, 17 % 10 % 4, (1 + 8) % [5][0], 7.5 % 2, 4 % 2 == 0]) }}
{{- is('format', ['{} {x} {:>3}'.format('a', 1, x=[2]), '%s/%s' | format(1, none)]) }}
{{- is('yaml', [{'b': [1, 'a,b', 'yes', none], 'a': {}} | yaml, {'b': [1], 'a': {'c': 'x: y'}} | yaml(False), 'plain' | yaml, '1' | yaml]) }}
{{- is('quoting', ['a"b' | yaml_dquote, "a'b" | yaml_squote, none | yaml_encode, 'x' | yaml_encode, 'a b' | quote]) }}
{{- is('json', [{'b': 'é<', 'a': [1]} | tojson, {'b': 1, 'a': [2]} | json(indent=2)]) }}

imports:
  test.nop:
{{- is('loaded', [data, plain, inline, 'a: [1]' | load_yaml]) }}
{%- set outer = 'outer' %}
    - included: {% include "lib/part.txt" %}{% include "lib/none.txt" ignore missing %}
{{- is('leaked', leaked is defined) }}
{{- is('raw', salt['cp.get_file_str']('salt://lib/plain.txt')) }}

text:
  test.nop:
{{- is('split', ['a b  c '.split(None, 1), ' a b c'.rsplit(None, 1), 'a.b.c'.rsplit('.', 1), 'a.b.c'.rpartition('.'), 'a'.partition('.')]) }}
{{- is('methods', ['-7'.zfill(4), 'a'.ljust(3, '.'), 'a'.center(4), ''.isdigit(), 'xax'.strip('x'), '-'.join(['a', 'b']), 'ab'.startswith(('x', 'a')), 'ab'.index('b')]) }}
{{- is('numbers', ['x' | int, '3.9' | int, ' 4 ' | int, none | int(5), '0x1f' | int(base=16), 'x' | float, '2' | to_num, 'Yes' | to_bool, 2.5 | round(0, 'floor'), 'ab' * true]) }}
{{- is('layout', ['a\n\nb\n' | indent(2), 'a\nb' | indent(1, true), 'one two three four' | truncate(9), 'aXbX' | replace('X', 1, 1)]) }}
{{- is('regex', ['ab12' | regex_search('([a-z])(\\d)'), 'ab' | regex_match('b'), 'Ab\n' | regex_replace('(?P<x>a)(b)$', '\\2\\g<x>$1', ignorecase=True), 'a.b-c' | regex_escape, 'ab' is match('a'), 'a[b' | regex_replace('[[]', '')]) }}
{{- is('codes', ['a' | md5, 'a' | sha256, 'hi' | base64_encode, 'aGk=' | base64_decode, '/a/' | path_join('b', '../c', '/d/./e/..'), '10.0.0.1' | is_ip, '::1' | is_ipv4]) }}

collections:
  test.nop:
{{- is('sets', [[2, 1, 2] | unique, [1, 2] | union([3, 1]), [1, 2] | intersect([2]), [1, 2] | difference([2]), [1, [2, [3]]] | flatten]) }}
{{- is('tests', ['a' is sequence, {} is iterable, [] is list, none is iterable, 1 is in [1], 'a' not in ['b'], [1] == [1], {'a': 1} == {'a': 1}, pillar.nope is defined, 'a' is not mapping]) }}
{{- is('pipes', [pillar.users.values() | map(attribute='uid') | sort | join(','), pillar.users | dictsort | first | first, ['', 'a'] | select | list, [] | default('d', true), nope | default(1)]) }}
{{- is('named_arguments', ['' | default('d', boolean=True), none | d(default_value=1), [{'a': 1}, {'a': none}] | join(d='+', attribute='a'), 2.5 | round, 2.51 | round(precision=1, method='ceil'), 3 | round, ['b', 'A'] | sort(case_sensitive=true, reverse=true)]) }}
{{- is('positional', [{'a': 1, 'B': 2} | dictsort(true), {'a': 2, 'b': 1} | dictsort(false, 'value'), [1, 2] | sort(true), [{'n': 2}, {'n': 1}] | sort(attribute='n')]) }}
{{- is('traverse', [pillar | traverse('app:hosts:0'), pillar | traverse('app:x:y', 'd'), [{'k': 1}] | traverse('k')]) }}

modules:
  test.nop:
{{- is('get', [salt['pillar.get']('nope'), salt['pillar.get']('app|port', delimiter='|'), salt.grains.get('shop:number'), salt['config.get']('app:town'), salt['config.get']('id'), pillar.get('nope', 1), salt['grains.item']('os')]) }}
{{- is('merged', salt['pillar.get']('users', {'ann': {'shell': 'sh'}}, merge=True)) }}
{{- is('filter_by', [salt['grains.filter_by']({'base': {'a': 1, 'b': 1}, 'print*': {'b': 2}}, grain='roles', base='base'), salt['grains.filter_by']({'x': 1}), salt['grains.filter_by']({42: 'n'}, 'shop:number')]) }}
{{- is('slsutil', [salt['slsutil.merge']({'l': [1], 'd': {'a': 1}}, {'l': [2], 'd': {'b': 2}}, merge_lists=True), salt['slsutil.merge']({'d': {'a': 1}}, {'d': {'b': 2}}, 'overwrite'), salt['slsutil.serialize']('yaml', {'a': [1]}, default_flow_style=False), salt['slsutil.file_exists']('lib/plain.txt')]) }}
{{- is('paths', [salt['file.dirname']('/a/b'), salt['file.basename']('/a/b'), salt['file.join']('/a', 'b'), salt['match.glob']('till-*')]) }}

tags:
  test.nop:
{%- set missing = pillar.nope %}{% set maybe = 'x' if false %}{% set two = 1, 2 %}
{%- macro framed(edge=['|']) %}{{ edge[0] }}{{ caller() }}{{ edge[0] }}{% endmacro %}
{%- set block | upper %}{% call framed() %}in{% endcall %}{% raw %}{{ [a % b] }}{% endraw %}{% endset %}
{%- import 'lib/macros.jinja' as lib %}{% import_yaml 'app/' ~ 'defaults.yaml' as shared with context %}
{{- is('assigned', [missing is defined, maybe is defined, two, block, lib.home, shared.directory]) }}
{{- is('compared', [[3008, 1] >= [3000], 'app' in pillar, 'pillar.get' in salt, (1, 2) in [(1, 2)], {'a': [1]} != {'a': [2]}]) }}
{{- is('indexed', [grains.roles[-1], grains['roles'][::-1], {'if': [1]}.if[0], ([1] + [2])[1], 'abc'[1:], (grains.roles | last)[0]]) }}
    - looped: {% for key, value in {'a': 1, 'b': 2}.items() if value % 2 == 0 or key in ['a'] %}{{ key }}{{ loop.index }}{{ '-' if not loop.last }}{% endfor %}
