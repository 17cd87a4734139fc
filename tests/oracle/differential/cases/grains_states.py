"""The states and functions that set grains, against plain, nested and listed values."""

import shlex
from random import Random

import yaml

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import call, words
from oracle.differential.choices import some
from oracle.differential.compare import Difference
from oracle.differential.products import GRAINS
from oracle.fleet import Minion

COUNT = 16
HELD = {
    "role": "till",
    "count": 1,
    "nothing": None,
    "empty": [],
    "roles": ["till", "kiosk", {"rack": 4}],
    "site": {"rack": 4, "doors": ["front"], "row": {"b": 1, "a": 2}},
}
NAMES = [*HELD, "new", "new:a:b", "site:rack", "site:doors", "site:new", "site:row", "roles:rack"]
NAMES += ["role:till", "role:other", "roles:kiosk"]
VALUES = ["till", "front", "new", 4, True, None, ["till", "x"], ["y"], {"a": 2, "b": 1}]
TABLE = {"ti*": {"a": {"b": 1}}, "4": {"c": 2}, "default": {"d": 3}, "all": {"a": {"e": 4}}}


def _call(random: Random, name: str, value: object) -> dict:
    force = some(random, 0.5, force=[True])
    merging = some(random, 0.5, merge=[{"a": {"z": 0}}], base=["all"], default=["4", "none"])
    return random.choice(
        [
            call("grains.set", name, val=value, **force, **some(random, 0.3, destructive=[True])),
            call("grains.setvals", grains={name: value, "more": 1}),
            call("grains.append", name.partition(":")[0], val=value, convert=bool(force)),
            call("grains.remove", name, val=value),
            call("grains.delkey", name, **force),
            call("grains.delval", name, **force),
            call("grains.has_value", name)
            | call("grains.equals", name, value=str(value))
            | call("grains.filter_by", lookup_dict=TABLE, grain=name, **merging),
        ]
    )


def case(random: Random) -> Case:
    name, value = random.choice(NAMES), random.choice(VALUES)
    before = [f"printf %s {shlex.quote(yaml.safe_dump(HELD))} > grains; mkdir -p {GRAINS.parent}"]
    before += [f"ln -s {FOLDER}/grains {folder}" for folder in [GRAINS.parent, Minion.FOLDER]]
    if random.random() < 0.35:
        return Case(_call(random, name, value), "\n".join(before), runs=("first",), view=words)
    function, arguments = random.choice(
        [
            ("present", {"value": value, **some(random, 0.5, force=[True])}),
            ("present", {"value": value}),
            ("absent", some(random, 0.6, force=[True], destructive=[True])),
            ("append", {"value": value, **some(random, 0.5, convert=[True])}),
            ("list_present", {"value": value}),
            ("list_absent", {"value": value}),
            ("exists", {}),
        ]
    )
    if random.random() < 0.2:
        name, arguments["delimiter"] = name.replace(":", ","), ","
    states = state(f"grains.{function}", name, **arguments)
    if random.random() < 0.3:
        seen = "{{ salt['grains.item']('role', 'roles', 'site', 'new') | json }}"
        later = state("file.managed", f"{FOLDER}/seen", template="jinja", contents=seen)
        return Case(states | later, "\n".join(before), runs=("first",))
    # Salt's comment prints a map with the name of its Python class.
    view = (lambda it: it["changes"]) if isinstance(value, dict) else words
    return Case(states, "\n".join(before), view=view)


def _is_absent_already(difference: Difference) -> bool:
    return difference.run == "dry" and "Grain is already set" in str(difference.skosh.returned)


def _is_nested_list(difference: Difference) -> bool:
    is_listing = any(it in difference.case.sls for it in ["grains.append", "grains.list_present"])
    [[first, *_]] = next(iter(difference.case.states.values())).values()
    name = first.get("name", "") if isinstance(first, dict) else ""
    return is_listing and (name == "nothing" or ":" in name or "," in name)


KNOWN = {
    "A dry run of `grains.absent` for a grain that is None": _is_absent_already,
    "`grains.append` or `grains.list_present` inside a grain": _is_nested_list,
}
