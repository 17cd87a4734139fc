"""Values of every kind, written as Jinja expressions, for the generators of templates."""

import re


def split(text):
    """The entries of a list that is written with ` ; ` or line breaks between them."""
    return [it.strip() for line in text.splitlines() for it in line.split(" ; ") if it.strip()]


KINDS = {
    "int": split(
        "0 ; 1 ; 2 ; 3 ; 7 ; (-1) ; (-7) ; 12 ; 255 ; 1500 ; 1234567 ; 0x1f ; true ; false"
    ),
    "small": split("0 ; 1 ; 2 ; 3 ; 4 ; 9 ; (-1) ; (-2)"),
    "width": split("1 ; 5 ; 8 ; 11 ; 20"),
    "truth": split("true ; false"),
    "float": split(
        """0.0 ; 0.5 ; 1.0 ; 1.5 ; 2.5 ; 2.675 ; (-0.5) ; (-3.75) ; 0.1 ; 1e16 ; 1.5e-7 ; 1234.5678
        99.995 ; 1e100"""
    ),
    "text": split(
        r"""'' ; 'a' ; 'b' ; 'ab' ; 'Hello World' ; 'hello, wORLD-wide (web)' ; '  padded  ' ; 'UPPER'
        'a,b,,c' ; 'a b  c ' ; 'one\ntwo\n\nthree\n' ; 'tab\there' ; "it's" ; 'say "hi"' ; 'é ü ß'
        '<a href="x">&amp; b</a>' ; 'C:\\dir\\file' ; '/usr/../etc//x/' ; 'snake_case_name'
        'camelCaseHTTPName' ; '\d+\/' ; '€😀' ; 'a\r\nb' ; 'key: value' ; '- x' ; '# x' ; 'yes' ; '~'
        'see www.example.org, (http://example.org/a_(b)) or me@example.org.' ; '\x01\x7f\xa0'
        'the well-known quick brown fox--jumps over the extraordinarily lazy dog ' * 3"""
    ),
    "part": split(r"'a' ; 'b' ; 'o' ; ',' ; ' ' ; 'll' ; '\n' ; 'Hello' ; '' ; 'é'"),
    "digits": split(
        """'0' ; '12' ; ' 42 ' ; '-7' ; '+3' ; '007' ; '1_000' ; '3.9' ; '1e3' ; '.5' ; '0x1F' ; '0b11'
        'ff' ; 'inf' ; 'nan' ; '1__0' ; '1:30' ; '2026-01-02' ; '1.5k' ; '2 GiB' ; '3MB' ; '10b'"""
    ),
    "numbers": split(
        "[] ; [1] ; [3, 1, 2] ; [1, 1.0, true, 2] ; [0, -2, 5.5] ; (2, 1, 2) ; range(5)"
    ),
    "words": split(
        "[] ; ['a'] ; ['b', 'A', 'a', 'C'] ; ['x', '', 'x y'] ; ('b', 'a') ; ['10', '9']"
    ),
    "nested": split(
        r"""[[1, 2], [3, [4, none]], 'null'] ; [('a', 1), ('b', 2)] ; [1, 'a', none, 2.0, true] ; (1,)
        () ; [{}, [], ''] ; [{'a': 'x\ny'}] ; [[1], [1], [2]] ; (range(30) | list)"""
    ),
    "rows": split(
        """pillar.rows ; [{'n': 2, 't': 'b'}, {'n': 1, 't': 'B'}, {'n': 2, 't': 'a'}]
        [{'n': 1, 't': 'a'}, {'t': 'b'}]"""
    ),
    "dict": split(
        r"""{} ; {'a': 1} ; {'b': 1, 'A': 3, 'a': 2} ; {2: 'x', 1: 'y'} ; {'a': none, 1: [1], 2.5: true}
        {'a': {'b': [1, {'c': 'd'}]}, 'e': 'two\nlines'} ; {'name': 'shop', 'ports': [80, 443]}
        odict([('z', 1), ('a', 2)])
        {'items': 1, 'a': 'é'} ; {'t': 'word ' * 30, 'l': ['item'] * 20, 'k' * 130: 1}"""
    ),
    "key": split("'a' ; 'b' ; 'e' ; 1 ; 'name' ; 'nope' ; none"),
    "path": split(
        "'a' ; 'a:b' ; 'a:b:0' ; 'a:b:c' ; 'a:b:-1:c' ; 'ports:1' ; '1' ; 'x:y' ; 'tls:80'"
    ),
    # Only sets of small numbers, since the order of any other changes from run to run.
    "set": split("((3, 1, 2) | unique) ; (() | unique) ; ((2, 5) | unique) ; ((1,) | unique)"),
    "view": split("{'a': 1, 'b': 2}.keys() ; {'a': 1}.items() ; {'a': 1, 'b': 2}.values()"),
    "lazy": split("([1, 0, 2] | select) ; ([] | select) ; ([1, 2] | reverse)"),
    "other": split("none ; nope ; ('x' if false) ; 'é'.encode() ; ('<b>' | safe) ; (['a'] | json)"),
    "address": split(
        """'10.0.0.1' ; '8.8.8.8' ; '127.0.0.1' ; '192.168.1.5/30' ; '10.0.0.0/255.255.255.248'
        '224.0.0.1' ; '169.254.1.1/31' ; '::1' ; 'FE80::0:1' ; '2001:db8::/126' ; '::ffff:10.0.0.1'
        '2606:4700::1' ; '1.2.3' ; '01.2.3.4' ; 'host' ; ['::1', '10.0.0.1', 'x', '8.8.8.8/32']"""
    ),
    "class": split("'private' ; 'global' ; 'lo' ; 'll, private' ; 'multicast' ; 'reserved' ; none"),
    "when": split(
        "'%c|%x|%r' ; '%F %T.%f%z' ; '%j %U %W %G-%V %u%w' ; '%-d %_m %e %l%P %A %B %y %s%%'"
    ),
    "pattern": split(
        r"""'a' ; '(\\w+) (\\w+)' ; '^t.*$' ; '(a)|(b)' ; '(?<=a),' ; '\\s*' ; '[A-Z]' ; '(l)\\1'"""
    ),
}
KINDS["number"] = KINDS["int"] + KINDS["float"]
KINDS["list"] = KINDS["numbers"] + KINDS["words"] + KINDS["nested"]
KINDS["data"] = [it for kind in ["number", "text", "digits", "list", "dict"] for it in KINDS[kind]]
ANY = ["int", "float", "text", "digits", "list", "dict", "set", "view", "lazy", "other"]

PILLAR = {
    "app": {"name": "shop", "ports": [80, 443], "tls": {80: False, "key": None}},
    "rows": [{"n": 3, "t": "c", "d": {"x": 1}}, {"n": 1, "t": "C", "d": {"x": 0}}],
    "a": {"b": [{"c": 1}, 2]},
}


def value(random, kind, strays=0.0):
    """A value of this kind, or with a chance of `strays`, of any kind."""
    if kind == "any" or random.random() < strays:
        kind = random.choice(ANY)
    chosen = random.choice(KINDS[kind])
    return f"({chosen})" if " * " in chosen else chosen


def fill(random, form, strays=0.0):
    """Puts a value in place of each `$kind`, and makes one choice in each `«a¦b»`."""
    form = re.sub("«(.*?)»", lambda found: random.choice(found[1].split("¦")), form, flags=re.S)
    return re.sub(r"\$([a-z]+)", lambda found: value(random, found[1], strays), form)
