"""Tags nested at random around a few variables, under each of Jinja's options."""

import json

from oracle.differential import jinja_values
from oracle.differential.jinja_values import fill, split

COUNT = 400
PILLAR = jinja_values.PILLAR

# In these, `@` stands for more tags, and `@@` for more that may use `loop`.
START = "{% set a = 'a' %}{% set seen = [] %}{% set ns = namespace(n=0) %}{% set j = joiner() %}"
END = "|{{ a }} {{ b | default('-') }} {{ seen }} {{ ns.n }}"
PLAIN = split(
    r"""text ; {{ a }} ; {{ b | default('no b') }} ; {{ j() }} ; {{ x is defined }} ; {{ 1, a }}
    {% set «a¦b» = «$small¦a ~ 1¦1, 2» %} ; {% set a, b = «'xy'¦[1, 2]¦b | d(0), a» %}
    {% set ns.n = ns.n + 1 %} ; {% do seen.append(a) %} ; {# note #} ; {% print a %}
    {% raw %}«¦⏎»{{ kept }}«¦⏎  »{% endraw %} ; {% load_yaml as b %}k: [{{ ns.n }}]{% endload %}
    {% set c = cycler(1, 2) %}{{ c.next() }}{{ c.current }}{% do c.reset() %}{{ c.next() }}"""
)
IN_LOOP = split(
    """{{ loop.«index¦index0¦revindex¦revindex0¦first¦last¦length¦depth¦depth0» }} ; {{ x }}
    {{ loop.«previtem¦nextitem» | default('none') }} ; {{ loop.«cycle('p', 'q')¦changed(x)» }}
    {% if loop.index == «1¦2» %}{% «break¦continue» %}{% endif %} ; {% do seen.append(x) %}"""
)
BLOCKS = split(
    """{% if «$any¦$truth¦b is defined» %}@«¦{% elif $truth %}@»«¦{% else %}@»{% endif %}
    {% for x in «$numbers¦$words¦$dict¦'ab'¦1, 2¦$lazy»«¦ if x not in seen¦ if x» %}@@«¦{% else %}@»{% endfor %}
    {% for x, y in «$dict.items()¦[(1, 2), 'ab']» %}{{ y }}@@{% endfor %}
    {% for x in [1, [2, [3]], 4] recursive %}{{ loop(x) if x is list }}@@{% endfor %}
    {% with«¦ a = 1¦ a = 2, b = a» %}@{% endwith %} ; {% set b«¦ | upper¦ | trim | list» %}@{% endset %}
    {% filter «upper¦replace('a', 'z') | trim¦indent(2)» %}@{% endfilter %}
    {% macro m(«¦p=a¦a=3¦p=1, q=p») %}@{% endmacro %}«¦{% set a = 'later' %}»{{ m() }}
    {% macro m(p, q=2) %}{{ p }}{{ q }}«¦{{ varargs }}¦{{ kwargs }}¦{{ varargs, kwargs }}»{% endmacro %}{{ m(«1¦1, 2, 3¦q=1, p=2¦1, z=3¦*[1, 2]¦**{'p': 5}») }}
    {% macro m() %}({{ caller(«¦7») }}){% endmacro %}{% call(p=0) m() %}{{ p }}@{% endcall %}
    {% autoescape $truth %}{{ '<' ~ a }}{{ '<' | safe }}{{ ['<', '>' | safe] | join }}{% endautoescape %}
    {% profile as 'part' %}@{% endprofile %}"""
)
OPTIONS = {
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
    "newline_sequence": "\r\n",
    "line_statement_prefix": "%%",
    "line_comment_prefix": "##",
}
LINES = (
    "\n  %%«¦-» for x in [1,\n 2]:\n\n{{ x }} ## note\n  ## alone\n«¦ {{- x }}\n»%%«¦-» endfor\n"
)
SPACES = ["", "", "", " ", "\n", "\n  ", " \n\n", "\t"]


def tags(random, depth, is_in_loop=False):
    forms = PLAIN + IN_LOOP * 3 * is_in_loop + BLOCKS * 2 * (depth > 0)
    text = ""
    for _ in range(random.randint(1, 3)):
        first, *rest = fill(random, random.choice(forms)).replace("@@", "@*").split("@")
        text += random.choice(SPACES) + first
        for piece in rest:
            text += tags(random, depth - 1, piece.startswith("*")) + piece.removeprefix("*")
    return text + random.choice(SPACES)


def vary(random, text, mark, others):
    """Replaces some of the marks with one of the others."""
    first, *rest = text.split(mark)
    return first + "".join(random.choice([mark] * 8 + others) + piece for piece in rest)


def template(random):
    text = START + tags(random, 2).replace("⏎", "\n") + END + random.choice(["", "\n", "\n\n"])
    text = vary(random, text, "{% ", ["{%- ", "{%+ ", "{%"])
    text = vary(random, text, " %}", [" -%}", "%}"])
    text = vary(random, text, "{{ ", ["{{- ", "{{\u00a0"])
    options = {name: it for name, it in OPTIONS.items() if random.random() < 0.25}
    if "line_statement_prefix" in options:
        text = fill(random, LINES) + text
    if random.random() < 0.1:
        options |= {"variable_start_string": "<<", "variable_end_string": ">>"}
        text = text.replace("{{", "<<").replace(" }}", " >>")
    return f"#jinja2: {json.dumps(options)}\n{text}" if options else text
