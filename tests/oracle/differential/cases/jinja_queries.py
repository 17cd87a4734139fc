"""The filter `json_query`."""

from oracle.differential.jinja_values import fill, split

COUNT = 200

DATA = """{% set x = {'tills': [{'name': 'b', 'lane': 2, 'tags': ['x', 'y'], 'on': true},
{'name': 'a', 'lane': 0, 'tags': [], 'on': false}, {'name': 'c', 'lane': 1.5, 'tags': ['y']}],
'shop': {'z': {'n': 1}, 'a': {'n': '7'}}, 'deep': [[3, [1]], [2], none], 'none': none} %}"""
PATHS = (
    "«tills¦shop¦deep¦none¦nope¦tills[0]¦tills[-1].name¦tills[9]¦tills[*].lane¦tills[].tags[]¦shop.*"
    "¦shop.*.n¦deep[]¦deep[][]¦tills[1:].name¦tills[::-1].name¦tills[0].lane¦tills[2].lane¦shop.a.n»"
)
QUERIES = split(
    f"""{PATHS} ; {PATHS} | «[0]¦name¦[*].name¦*¦[1:]» ; {PATHS} «||¦&&¦==¦!=¦<¦>=» {PATHS} ; !{PATHS}
    tills[?«on¦!on¦lane¦lane > `0`¦lane == `0`¦on == `0`¦name < `"c"`¦contains(tags, `"y"`)¦tags»]«¦.name¦.[name, lane]»
    {PATHS}.«[name, z]¦{{z: name, a: lane}}» ; «length¦keys¦values¦type¦reverse¦to_array¦to_string¦to_number»({PATHS})
    «sum¦avg¦min¦max¦sort»(«tills[*].lane¦tills[:2].lane¦tills[*].name¦tills[1].tags¦shop») ; «abs¦ceil¦floor»({PATHS})
    «sort_by¦min_by¦max_by»(«tills¦shop¦tills[1].tags», &«lane¦name¦length(tags)») ; map(&«on¦tags[0]», {PATHS})
    «join¦starts_with¦ends_with¦contains»(«`"c"`¦tills[2].name», {PATHS}) ; «merge¦not_null»({PATHS}, {PATHS})
    «nope(tills)¦tills[¦a..b¦length()¦tills[::0]»"""
)


def template(random):
    return f"{DATA}{{{{ x | json_query('{fill(random, random.choice(QUERIES))}') }}}}"
