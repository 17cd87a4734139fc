"""SLS files and templates that import, include and extend others, and that change shared values."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.jinja_values import fill, split

COUNT = 25

FILES = {
    "lib/map.jinja": "{% set seen = [] %}{% set _own = 1 %}{% set place = [tpldir, tplfile] %}map",
    "lib/macros.jinja": "{% from 'lib/map.jinja' import seen %}"
    "{% macro note(x) %}{% do seen.append(x) %}{{ seen | length }}{% endmacro %}",
    "lib/near.jinja": "{% from './map.jinja' import place %}{% set both = [place, tpldot] %}",
    "lib/part.txt": "{{ mine }}{% set mine = 'changed' %}{{ mine }}\n",
    "lib/data.yaml": "b: [{{ 1 + 1 }}]\na: {k: v}\n",
    "lib/data.json": '{"b": 1, "a": [null]}',
    "lib/base.txt": "<{% block one %}one{% endblock %}|{% for i in [1, 2] %}"
    "{% block two scoped %}{{ i }}{% endblock %}{% endfor %}|{{ self.one() }}>",
    "lib/middle.txt": "{% extends 'lib/base.txt' %}no{% block one %}({{ super() }}){% endblock %}",
    "lib/child.txt": "{% set top = 't' %}{% extends 'lib/middle.txt' %}"
    "{% block one %}{{ top }}{{ super() }}{% endblock %}{% block two %}{{ i * 2 }}{% endblock %}",
}
CONTEXT = "«¦ with context¦ without context»"
STEPS = split(
    """{% from 'lib/map.jinja' import seenCONTEXT %}{% do seen.append(0) %}{{ seen }}
    {% from 'lib/macros.jinja' import noteCONTEXT %}{{ note('a') }}
    {% import 'lib/map.jinja' as m %}{{ m }} {{ m.place[0] }} {{ m.seen }} {{ m._own is defined }}
    {% import 'lib/macros.jinja' as m %}{{ m.seen is defined }} {{ m.note.arguments }}
    {% from 'lib/near.jinja' import both as b %}{{ b[0][1] }} {{ b[1] }}
    {% include «'lib/part.txt'¦['nope', 'lib/part.txt']¦'nope' ignore missing» %} {{ mine }}
    {% include 'lib/«child¦middle¦base».txt' %} ; {% include 'lib/map.jinja'«¦ with context» %}
    {% import_yaml 'lib/data.yaml' as dCONTEXT %}{% do d.b.append(1) %}{{ d }} {{ d | yaml }}
    {% import_«json¦text» 'lib/data.json' as d %}{{ d }} ; {{ pillar.app }}
    {% do salt['pillar.get']('app', {}).setdefault('port', 80) %}{{ salt['pillar.get']('app:port') }}
    {% do salt['grains.filter_by'](pillar, 'nope', default='app', merge={'m': 1}) %}""".replace(
        "CONTEXT", CONTEXT
    )
)
GIVEN = "{{ given }} {{ given | yaml }} {{ given | json }} {{ given | string }}"


def steps(random):
    chosen = [fill(random, random.choice(STEPS)) for _ in range(8)]
    return "{% set mine = 'mine' %}" + "\n".join(chosen)


def case(random):
    if random.random() < 0.5:
        written = f"file.managed: [name: {FOLDER}/out, contents: {{{{ out | json }}}}]"
        states = f"{{% set out %}}{steps(random)}{{% endset %}}\nout:\n  {written}\n"
        return Case(states, files=FILES, pillar={"app": {"name": "shop"}}, runs=("first",))
    arguments = {"source": "salt://t", "template": "jinja", "context": {"given": {"z": 1, "a": {}}}}
    states = state("file.managed", f"{FOLDER}/out", **arguments)
    files = FILES | {"t": steps(random) + GIVEN}
    return Case(states, files=files, pillar={"app": {"name": "shop"}}, runs=("first",))


def reads_changed_pillar(difference):
    sls = difference.case.sls
    return "{{ pillar.app }}" in sls.partition("setdefault")[2]


KNOWN = {"The variable `pillar` in an SLS file": reads_changed_pillar}
