"""The functions of `salt` that run on the master."""

from oracle.differential import jinja_values
from oracle.differential.jinja_values import fill, split

COUNT = 400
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
    salt['network.calc_net'](«'10.1.2.3'¦'10.1.2.3/8'¦'fe80::1:2'¦'shop'»«¦, '255.255.0.0'¦, 24¦, netmask='0.0.0.255'»)
    salt['network.«convert_cidr¦is_private¦is_loopback¦reverse_ip»'](«'10.1.2.3'¦'8.8.8.8/20'¦'127.0.0.2'¦'::1'¦'2a00:1::5/64'¦'8.8.4.4'¦7¦'shop'»)
    salt['network.ip_in_subnet'](«'10.1.2.3'¦['::1', '10.9.0.1']¦'shop'», «'10.0.0.0/8'¦'10.1.0.0/16'¦'10.1.2.3/8'¦'::/0'¦'shop'»)
    salt['hashutil.«digest¦md5_digest¦sha256_digest¦base64_b64encode¦base64_encodestring¦base64_decodestring»'](«$text¦'c2hvcA=='¦'ab' * 70»)
    salt['hashutil.digest']($text, «'sha512'¦'sha1'») ; salt['hashutil.hmac_compute'](string=$text, shared_secret='k')
    salt['random.«hash¦str_encode»']($text) ; salt['random.seed'](«¦60¦1¦0¦range=2 ** 40») ; salt['random.seed'](1000, «$text¦0¦77¦-2 ** 70»)
    salt['random.rand_int'](«1, 59¦-5, 5¦3, 3¦4, 3», «$text¦12») ; salt['random.shuffle']([1, 2, 3, 4], seed='s') ; salt['random.sample']('abcdef', 2, 's')
    salt['random.get_str'](«¦7¦'9'») | length ; salt['random.get_str'](«4, 'x'¦300, lowercase=false, uppercase=false, punctuation=false») | unique | sort | join
    salt['salt_version.«get_release_number¦equal¦greater_than¦less_than»'](«'Argon'¦'sodium'¦'Boron'¦'potassium'¦'nope'¦3»)
    salt['slsutil.renderer'](string=«'a: {{ 1 + n }}'¦'#!json\\n{"a": [1]}'¦'{{ grains.kernel }}\\n'¦''»«¦, default_renderer='jinja'¦, default_renderer='yaml'», n=2)
    salt['config.merge'](«'app'¦'nope'¦'id'»«¦, 'usual'¦, omit_pillar=true») ; salt['config.manage_mode'](«644¦'0755'¦none¦'"7"'») ; salt['defaults.get']('nope«¦:a»')
    «'/etc/skel'¦'/nope'» | list_files | sort ; «'127.0.0.1'¦'::1'» | dns_check(8000) ; 'localhost' | dns_check(8000, ipv6=false)
    ('http://127.0.0.1:8000/t0' | http_query(status=true)).status
    'sh' | which ; 'root' | get_uid ; '/etc/passwd' | file_hashsum
    «'/etc/passwd'¦'/bin/sh'¦'/etc'¦'/nope'» | is_«empty¦bin_file¦text_file»"""
)


def template(random):
    return f"{START}{{{{ {fill(random, random.choice(CALLS))} }}}} {{{{ x }}}} {{{{ y }}}}"
