"""The states of schedule, event and test.check_pillar. Salt has no daemon here, so it is offline."""

import shlex
from random import Random

import yaml

from oracle.differential import Case, state
from oracle.differential.calls import call, words
from oracle.differential.choices import some
from oracle.fleet import Minion

COUNT = 12
TIMING = {"function": "test.ping", "hours": 5, "run_on_start": False}
HELD = {"tidy": TIMING | {"name": "tidy", "maxrunning": 1, "enabled": True, "jid_include": True}}
PILLAR = {"on": True, "port": 80, "name": "till", "doors": [1], "site": {"rack": 4, "row": None}}
KEYS = [*PILLAR, "site:rack", "site:row", "missing"]
CHECKS = ["present", "boolean", "integer", "string", "listing", "dictionary"]


def _schedule(random: Random) -> Case:
    name, text = random.choice(["tidy", "new"]), shlex.quote(yaml.safe_dump({"schedule": HELD}))
    folders = [f"{folder}/minion.d" for folder in ["/etc/salt", Minion.FOLDER]]
    before = [f"mkdir -p {it}; printf %s {text} > {it}/_schedule.conf" for it in folders]
    options = some(
        random,
        0.2,
        hours=[6],
        job_args=[["a", 1], "wrong"],
        job_kwargs=[{"b": 2}],
        splay=[10, {"start": 1, "end": 5}],
        maxrunning=[2],
        enabled=[False],
        metadata=[{"a": "b"}],
        cron=["* * * * *"],
    )
    states = random.choice(
        3 * [state("schedule.present", name, offline=True, **TIMING | options)]
        + [state("schedule.absent", name, offline=True)]
    )
    listed = call("schedule.list", offline=True, return_yaml=False)
    return Case(states | listed, "\n".join(before), view=words)


def _event(random: Random) -> Case:
    """Salt has no master to send to, so only what sends nothing is compared."""
    options = some(random, 0.6, data=[{"a": 1}], show_changed=[False])
    cause = state(f"test.succeed_{random.choice(['with', 'without'])}_changes", "cause", "cause")
    function = random.choice(["send", "fire_master", "wait"])
    if function == "wait":
        options = some(random, 0.6, data=[{"a": 1}]) | {"watch": [{"test": "cause"}]}
    return Case(cause | state(f"event.{function}", "a/b", **options), runs=("dry",), view=words)


def _pillar(random: Random) -> Case:
    key = random.choice(KEYS)
    checks = {random.choice(CHECKS): random.choice([key, [key]])}
    checks |= some(random, 0.4, present=[["doors:0", "site:rack"]]) if key != "site:rack" else {}
    states = state("test.check_pillar", "check", **checks, **some(random, 0.5, verbose=[True]))
    return Case(states, pillar=PILLAR, runs=("first",), view=words)


def case(random: Random) -> Case:
    return random.choice([_schedule, _schedule, _event, _pillar])(random)


KNOWN = {
    "An entry that would not run is refused": lambda it: (
        it.run == "dry" and "will not run" in str(it.skosh.returned)
    ),
}
