"""Templates that ask the machine, or read grains and pillar, among states that change those."""

from oracle.differential import FOLDER, Case, state

COUNT = 30

EXPRESSIONS = [
    f"salt['file.file_exists']('{FOLDER}/flag')",
    f"salt['cmd.run']('ls {FOLDER}').split()",
    f"salt['cmd.shell']('echo rendered >> {FOLDER}/log; wc -l < {FOLDER}/log')",
    "grains.get('rack')",
    "salt['grains.get']('rack', 'none')",
    "pillar.get('site')",
    "salt['pillar.get']('site')",
    "db",
]


def forgets_a_grain(difference):
    """Salt reloads its modules once file.recurse has changed something."""
    states = difference.case.sls
    is_forgotten = "grains.setval" in states and "file.recurse" in states
    return is_forgotten and not difference.states and difference.run == "first"


KNOWN = {"Forgets the grain for the rest of the run": forgets_a_grain}


def change(random, id):
    """A state that changes what a later template may see."""
    reloads, sets = random.random() < 0.7, {"grains.setval": ["rack", id]}
    return random.choice(
        [
            state("file.managed", f"{FOLDER}/flag", id, contents="x"),
            state("file.absent", f"{FOLDER}/flag", id),
            state("file.managed", f"{FOLDER}/local", id, contents="{{ 'new' }}"),
            state("module.run", id, id, **sets),
            state("module.run", id, id, **sets, reload_grains=True, reload_pillar=reloads),
            state("test.nop", id, id, reload_grains=reloads, reload_pillar=True),
        ]
    )


def templated(random, id, files):
    text = " ".join(f"{{{{ {it} }}}}" for it in random.sample(EXPRESSIONS, random.randint(1, 2)))
    out = f"{FOLDER}/{id}"
    files[f"{id}/t"] = f"{text}\n"
    files[f"{id}.sh"] = f"#!/bin/sh\ncat > {out} <<'END'\n{text}\nEND\n"
    arguments = {"template": "jinja", "defaults": {"db": {"a": 1}}, "context": {"db": {"b": 2}}}
    arguments |= random.choice([{}, {}, {"onlyif": f"test -e {FOLDER}/flag"}])
    return random.choice(
        [
            state("file.managed", out, id, source=f"salt://{id}/t", **arguments),
            state("file.managed", out, id, source=f"salt://{id}/t", replace=False, **arguments),
            state("file.managed", out, id, source=f"{FOLDER}/local", **arguments),
            state("file.managed", out, id, contents=text, **arguments),
            state("file.managed", out, id, contents_pillar="site"),
            state("file.recurse", out, id, source=f"salt://{id}", **arguments),
            state("file.append", out, id, source=f"salt://{id}/t", **arguments),
            state("file.append", out, id, source=f"{FOLDER}/local", **arguments),
            state("file.prepend", out, id, source=f"salt://{id}/t", **arguments),
            state("cmd.script", f"salt://{id}.sh", id, **arguments),
        ]
    )


def case(random):
    states, files = {}, {}
    for number in range(random.randint(1, 3)):
        states |= change(random, f"change{number}") | templated(random, f"out{number}", files)
    before = "mkdir -p /etc/salt; touch /etc/salt/minion; echo '{{ db }}' > local"
    pillar = "site: {{ grains.get('rack', 'north') }}"
    # Each of Salt's runs here starts from the same grains, so there is no second run after a change.
    runs = ("dry", "first") if "grains.setval" in str(states) else Case.runs
    return Case(states, before=before, files=files, pillar=pillar, runs=runs)
