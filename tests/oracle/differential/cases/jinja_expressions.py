"""One expression: each operator, filter, test and method, mostly on values that suit it."""

import re

from oracle.differential import jinja_values
from oracle.differential.jinja_values import fill, split

COUNT = 1800
PILLAR = jinja_values.PILLAR

OPERATORS = split(
    """$any «+¦-¦*¦/¦//¦%¦~¦==¦!=¦<¦<=¦>¦>=¦in¦not in¦and¦or» $any
    $number «+¦-¦*¦/¦//¦%¦==¦<¦>=» $number ; $small ** $small ; $float ** «2¦-1¦0»
    «-¦+¦not »$any ; $small «<¦<=¦==» $small «<¦!=¦>» $small ; $any if $any« else $any¦»
    $small «+¦-¦*¦~¦%¦and¦or¦==» $small «+¦*¦~¦//¦or¦<» -$small | abs ; not $small «==¦in¦is» $numbers
    $text «+¦<¦>=¦in¦==» $text ; $list «+¦<¦==¦>=» $list ; «$text¦$list» * $small ; $any, $any
    $set «-¦<¦<=¦==¦>» $set ; $key in «$dict¦$view¦$list» ; $dict == $dict ; $view «==¦<=» $view
    «$text¦$list¦$any»[«$small¦»:«$small¦»«:$small¦»] ; «$text¦$list¦$dict¦$any»[«$small¦$key»]
    $dict.«a¦name¦b.c¦a.b.0» ; $dict.«a¦items¦nope» is defined ; {$key: 1, $key: 2, true: 3}
    '%«¦-¦0¦+¦#¦ »«¦8¦3»«¦.2¦.0»«d¦f¦e¦g¦x¦o¦s¦r¦X¦G» %%' % $number
    '%«¦-12¦.3¦6»«s¦r¦a»' % «$any¦($any,)» ; '%s and %s' % ($any, $any) ; '%(a)s' % $dict
    '{:«¦<¦>¦^¦*^¦=¦0»«¦+»«¦#»«¦9¦14»«¦,¦_»«¦.3¦.0»«¦d¦f¦e¦g¦%¦x¦b»}'.format($number)
    '{«¦0¦!r¦!s¦:>12¦:.2¦:^7»} {{}}'.format(«$text¦$any») ; '{a[ports][0]} {a.name}'.format(a=$dict)
    '{1}{0:{w}}'.format($small, $any, w=$width) ; '{a}'.format_map($dict) ; $other + $text"""
)
TESTS = split(
    """$any is «defined¦undefined¦none¦boolean¦true¦false¦integer¦float¦number¦string¦list¦mapping»
    $any is «sequence¦iterable¦callable¦escaped¦not iterable» ; $text is «lower¦upper»
    $number is «odd¦even¦divisibleby 3¦divisibleby($small)» ; $any is «eq¦ne¦equalto¦in»($any)
    $number is «lt¦le¦gt¦ge¦lessthan¦greaterthan»($number) ; $any is sameas «none¦true¦false»
    $text is match($pattern«¦, ignorecase=true») ; «'upper'¦'odd'¦'nope'¦'yaml'» is «filter¦test»"""
)
JINJA_FILTERS = split(
    r"""$any | «length¦count¦list¦first¦last¦string¦e¦forceescape¦safe¦pprint¦reverse | list»
    $any | «default¦d»(«¦$any¦$any, true¦boolean=true») ; $number | «abs¦filesizeformat¦filesizeformat(true)»
    «$digits¦$number¦$any» | «int¦int($small)¦float¦float(default=none)»
    $digits | int(base=«16¦2¦0¦8») ; $number | round«¦($small)¦($small, 'ceil')¦(method='floor')»
    $text | «upper¦lower¦capitalize¦title¦trim¦trim($part)¦wordcount¦striptags¦urlencode¦urlize»
    $text | center«¦($width)» ; $text | replace($part, $any«¦, $small») ; $dict | «urlencode¦xmlattr»
    $text | indent(«¦2¦'> '¦first=true¦1, true, true¦blank=true») ; '%s: %s' | format($any, $any)
    $text | truncate($width«¦, true¦, end='~'¦, false, '', 0¦, leeway=0») ; '%(a)s' | format(a=$any)
    $text | wordwrap(«¦$width¦$width, false¦$width, wrapstring='|'¦$width, break_on_hyphens=false»)
    $text | urlize(«$width¦nofollow=true¦target='_top'») ; $list | join«¦($part)¦(d=$small)»
    «$numbers¦$words¦$list» | sort«¦(true)¦(case_sensitive=true)» ; $numbers | sum«¦(start=$number)»
    $rows | «sort¦join¦sum»(attribute=«'n'¦'t'¦'d.x'») ; $rows | sort(attribute='n,t', reverse=$truth)
    $rows | groupby(«'n'¦'t'¦'t', case_sensitive=true¦'n', default=0») | map('list') | list
    $rows | groupby('t') | map(attribute=«'grouper'¦'list'¦0») | list ; $dict | items | list
    $dict | dictsort«¦(true)¦(by='value')¦(reverse=true)» ; $text | attr('upper')()
    $list | «batch¦slice»($small«¦, 'x'») | list ; $rows | map(attribute='n'«¦, default=9») | list
    $list | map(«'string'¦'int'¦'default', 1, true¦'replace', 'a', 'b'») | «list¦join¦first¦length»
    $list | «select¦reject»«¦('odd')¦('string')¦('>', 1)¦('in', [1, 'a'])» | «list¦first¦last¦sum»
    $rows | «selectattr¦rejectattr»('n'«¦, 'defined'¦, 'eq', 1¦, 'gt', 1») | «list¦first»"""
)
SALT_FILTERS = split(
    r"""$data | «yaml¦yaml(false)¦yaml(flow_style=none)¦json¦json(false)¦json(indent=2)¦python»
    [$data, {$text: $data}] | yaml«¦(false)¦(none)» ; {'k': [$text, $dict]} | «yaml¦yaml(false)¦python»
    $any | tojson«¦(2)¦(sort_keys=true)¦(ensure_ascii=false)¦(separators=(',', ':'))»
    $any | «yaml_dquote¦yaml_squote¦yaml_encode¦yaml¦json» ; $text | «yaml_dquote¦yaml_squote¦yaml»
    ([$list] * 2) | yaml«¦(false)» ; $dict | dict_to_sls_yaml_params«¦(true)» ; {'r': $dict} | xml
    $data | json | «load_json¦load_text¦indent¦upper» ; $dict | «tojson¦yaml» | load_yaml ; $text.encode() | yaml
    $any | «to_bool¦is_list¦is_iter¦sequence¦skip¦to_num» ; $digits | «to_num¦str_to_num¦is_hex¦to_bool»
    $digits | human_to_bytes«¦('K')¦(handle_metric=true)» ; $numbers | «min¦max¦avg» ; $words | «min¦max»
    $text | «quote¦regex_escape¦uuid¦md5¦sha1¦sha256¦sha512¦base64_encode¦to_bytes¦contains_whitespace»
    $text | «to_snake_case¦to_camelcase¦to_camelcase(true)¦base64_encode | base64_decode¦base64_decode»
    $text | «hmac_compute($text)¦hmac('key', 'x')¦path_join($text)¦path_join('../a', '/b')»
    $text | «regex_search¦regex_match»($pattern«¦, true¦, multiline=true»)
    $text | regex_replace($pattern, «'-'¦'[\\g<0>]'¦'\\n'»«¦, ignorecase=true¦, multiline=true»)
    $text | check_whitelist_blacklist(«whitelist¦blacklist»=«'a*'¦['b', 'H.*']¦[]»)
    «($list | list)¦$numbers¦$dict» | unique ; $list | flatten«¦(1)¦(levels=0)¦(preserve_nulls=true)»
    «$numbers¦$set» | «union¦intersect¦difference¦symmetric_difference»(«$numbers¦$set») | sort
    ($list | list) | «union¦intersect¦difference¦symmetric_difference¦compare_lists»($list | list)
    $words | map('lower') | unique | sort ; $list | «exactly_one_true¦exactly_n_true(2)¦to_entries»
    $part | substring_in_list($words) ; $words | sorted_ignorecase ; $dict | to_entries | from_entries
    $list | «zip¦zip_longest¦compress¦product»($list) | list ; $numbers | product(repeat=2) | list
    $numbers | «permutations¦combinations¦combinations_with_replacement»(«0¦2¦3») | list
    $dict | traverse($path«¦, 'none'») ; {'a': 1, 'b': 2} | compare_dicts({'a': $any, 'b': 2})
    dict($dict) | «set¦append»_dict_key_value('«x¦x:y¦a»', $data) ; $dict | json_encode_dict
    dict($dict) | «update¦extend»_dict_key_value('x:y', «$dict¦$list») ; $list | json_decode_list
    $text | method_call(«'upper'¦'split', ','¦'nope'») ; $list | random_«shuffle(¦sample(1, »seed=$text)
    ['+-+', '| a | b |', '+-+', '| x | 1 |'] | mysql_to_dict('a') ; 'ac:de:48:00:11:22' | mac_str_to_bytes
    $address | «is_ip¦is_ipv4¦is_ipv6¦ipaddr¦ipv4¦ipv6¦ip_host¦network_size¦network_hosts»«¦($class)»
    $address | ipwrap ; ['10.0.0.1', '::1', '8.8.8.8'] | filter_by_networks(['10.0.0.0/8', '::/0'])
    «0¦1040814000¦1798251015.25¦'1040814000'¦'2024-02-29'¦'2021/01/03 17:05:09'» | strftime«¦($when)»"""
)
METHODS = split(
    r"""$text.«lower¦upper¦casefold¦capitalize¦title¦swapcase¦splitlines¦split¦encode¦expandtabs»()
    «$text¦$digits».is«lower¦upper¦title¦ascii¦space¦alpha¦alnum¦digit¦decimal¦numeric¦printable¦identifier»()
    $text.«strip¦lstrip¦rstrip»(«¦$part¦none») ; $text.«center¦ljust¦rjust»($width«¦, '*'»)
    $text.«startswith¦endswith¦find¦rfind¦index¦rindex¦count»($part«¦, $small¦, $small, $small»)
    $text.«split¦rsplit»(«$part¦none»«¦, $small¦, maxsplit=1») ; $text.startswith(('a', 'H'))
    $text.«partition¦rpartition¦removeprefix¦removesuffix»($part) ; $digits.zfill($width)
    $text.replace($part, $part«¦, $small») ; $part.join(«$words¦$any») ; $text.splitlines(true)
    $text.translate(''.maketrans('ab', 'xy', 'o')) ; $text.encode(«'utf-8'¦'latin-1', 'replace'¦'ascii', 'ignore'»)
    $text.encode().«decode¦hex»() ; $other.«upper()¦replace('a', '<')¦split()¦join(['<', 'a'])»
    $list.«count¦index»($small) ; $dict.«get($key)¦get($key, $any)¦keys()¦values()¦items()¦copy()»
    $set.«union¦intersection¦difference¦symmetric_difference¦issubset¦issuperset¦isdisjoint»(«$set¦[1, 2]»)
    range(«$small¦$small, $small¦$small, $small, $small»)«¦ | list¦[1:]¦[::-1] | list» ; dict($dict, x=1)"""
)
# Each of these changes `x`, a copy of a value, which is then printed too.
CHANGES = split(
    """$list | list @ x.«append¦extend¦remove»($any) ; $list | list @ x.insert($small, 'new')
    $list | list @ x.«pop()¦pop($small)¦clear()¦reverse()¦sort()¦sort(reverse=true)¦copy().append(1)»
    $dict.copy() @ x.«pop($key)¦pop($key, 0)¦popitem()¦clear()¦setdefault($key, [])¦setdefault($key)»
    $dict.copy() @ x.update(«$dict¦[('a', 9)], z=1¦a=2¦$any») ; {} @ x.fromkeys($words, 0)
    $set @ x.«add¦discard¦remove»(«1¦2¦4») ; $set @ x.«pop¦clear¦copy»()
    $set @ x.«¦intersection_¦difference_¦symmetric_difference_»update(«$set¦[1, 4]»)"""
)
FORMS = OPERATORS * 3 + TESTS + JINJA_FILTERS * 2 + SALT_FILTERS + METHODS * 2 + CHANGES


def template(random):
    made, _, expression = fill(random, random.choice(FORMS), strays=0.04).rpartition(" @ ")
    if made:
        return f"{{% set x = {made} %}}{{{{ {expression} }}}} {{{{ x }}}}"
    return f"{{{{ {expression} }}}}"


def said(run):
    return "".join(str(result["comment"]) for result in run.results.values())


KNOWN = {
    "a list that holds an undefined value": lambda difference: (
        "Undefined" in str(difference.salt.after) and "Jinja variable" in said(difference.skosh)
    ),
    "`load_yaml` on the result of": lambda difference: (
        "a string or stream input is required" in said(difference.salt)
    ),
    "argument of the wrong type": lambda difference: re.search(
        "object is not (an integer|a string)", said(difference.skosh)
    ),
}
