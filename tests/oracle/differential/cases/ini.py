"""The states of `ini`."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import arguments, comment
from oracle.differential.targets import existing

COUNT = 20

TOP = ["", "", "# about\ntop = 1\n\n"]
MAIN = ["port = 22", "#user = x", "; note", "long = a\n  b", "flag", "name=größe ", "\nlast = 1"]
WANTED = [
    {"main": {"port": 22}},
    {"main": {"port": 2, "user": "ann", "on": True}, "top": 2},
    {"new": {"a": "b"}, "other": {"x": 1}, "first": "y"},
]


def case(random: Random) -> Case:
    main = "\n".join(random.sample(MAIN, k=random.randint(1, 5)))
    text = f"{random.choice(TOP)}[main]\n{main}\n\n[other]\nx = 1\n"
    separator = random.choice(["=", "=", ":"])
    path, machine = existing(random, text.replace("=", separator))
    function, sections = random.choice(
        [("options_present", wanted) for wanted in WANTED * 2]
        + [
            ("options_absent", {"main": ["port", "long", "missing"], "other": ["x"]}),
            ("sections_absent", ["main", "missing"]),
            ("sections_present", ["main", "new"]),
        ]
    )
    options = {"sections": sections, "separator": separator}
    if function == "options_present":
        options |= arguments(random, 0.25, strict=[True], no_spaces=[True])
        path = path if random.random() < 0.9 else f"{FOLDER}/new"
    return Case(state(f"ini.{function}", path, **options), **machine)


KNOWN = {
    "Lays the file out afresh all the same": lambda it: (
        not it.states and comment(it.skosh) == "No anomaly detected"
    ),
    "`ini.sections_present`": lambda it: "sections_present" in it.case.sls and it.run == "first",
}
