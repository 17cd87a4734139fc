"""The functions of `salt` that run on the master."""

from oracle.differential import jinja_values
from oracle.differential.jinja_values import fill, split

COUNT = 250
PILLAR = jinja_values.PILLAR

# The templates of a run share their pillar, so these change only `x` and `y`.
START = """{% set x = {'a': {'l': [1], 'k': 1}, 'b': [1], 'Linux': {'a': 1}, 'default': {'d': 0}} %}
{%- set y = {'a': {'l': [2, 1], 'm': 2}, 'b': [3], 'c': none} %}"""
CALLS = split(
    """salt['pillar.get']($path«¦, $data¦, default=none») ; salt.pillar.get('app|ports|0', delimiter='|')
    salt['pillar.get'](«'app'¦'app:ports'¦'nope'», «x¦[1, 80]¦{'ports': [1]}», merge=true«¦, merge_nested_lists=true»)
    salt['pillar.item']($path, 'app:name'«¦, default=0») ; salt['pillar.«keys¦raw¦items»'](«'app'¦'a'¦'nope'»)
    salt['pillar.ls']() | sort ; salt['pillar.filter_by']({'sh*': 1, 443: 2}, «'app:name'¦'app:ports'¦'a'»)
    salt['grains.«get¦has_value¦item»'](«'kernel'¦'nope'¦'kernel:x'») ; salt['grains.equals']('kernel', 'Linux')
    salt['grains.filter_by'](x, «'kernel'¦'nope'¦grain='os'»«¦, merge=y¦, base='a'¦, default='a', base='Linux'¦, default='z', merge=y»)
    salt['config.get'](«'app:name'¦'kernel'¦'nope'¦'app'»«¦, 'usual'¦, omit_pillar=true¦, omit_grains=true»)
    salt['config.option'](«'app'¦'app:name'¦'kernel'»«¦, 'usual'¦, omit_all=true»)
    salt['defaults.merge'](«x¦none», «y¦none»«¦, merge_lists=true¦, in_place=false») ; salt['defaults.deepcopy'](x)
    salt['defaults.update']({'p': x, 'q': none}, y«¦, merge_lists=false»)
    salt['slsutil.merge'](x, y«¦, 'overwrite'¦, 'list'¦, 'none'¦, 'recurse'»«¦, merge_lists=true»)
    salt['slsutil.update'](x, y«¦, false¦, merge_lists=true») ; salt['slsutil.merge_all']([x, y, $dict])
    salt['slsutil.serialize']('yaml', «x¦$data¦$dict»«¦, default_flow_style=$truth¦, indent=4, default_flow_style=false¦, allow_unicode=true¦, width=20¦, sort_keys=false»)
    salt['slsutil.serialize']('json', $data«¦, indent=1¦, sort_keys=true») ; salt['slsutil.boolstr']($any«¦, true='on'»)
    salt['slsutil.deserialize'](«'yaml'¦'json'», x | tojson) ; salt['slsutil.«file¦dir¦path»_exists']('case.sls')
    salt['slsutil.banner'](«¦width=40¦commentchar='//', borderchar='='¦title='A', text='b c', newline=true¦blockstart='/*', commentchar=' *', blockend='*/'»)
    salt['file.«basename¦dirname¦normpath»']($text) ; salt['file.join']($text, $text) ; salt['log.info']($text)
    salt['match.«glob¦compound¦pcre¦list»'](«'web1'¦'web.'¦'w*'», 'web1') ; salt['match.grain']('kernel:«Linux¦BSD»')
    salt['match.filter_by']({'G@kernel:«Linux¦BSD»': x, 'default': 2}«¦, merge=y») ; salt['match.pillar']('app:name:s*')
    salt['match.search_by']({'a': ['G@kernel:Linux'], 'b': ['nobody']}) ; salt['match.ifelse']($truth, 1, 'G@kernel:Linux', 2, 3)
    «'cmd.run'¦'pillar.get'¦'no.such'¦'cmd.nope'¦'reg.read_value'» in salt ; salt[«'cmd.run'¦'no.such'»] is defined
    'sh' | which ; 'root' | get_uid ; '/etc/passwd' | file_hashsum
    «'/etc/passwd'¦'/bin/sh'¦'/etc'¦'/nope'» | is_«empty¦bin_file¦text_file»"""
)


def template(random):
    return f"{START}{{{{ {fill(random, random.choice(CALLS))} }}}} {{{{ x }}}} {{{{ y }}}}"
