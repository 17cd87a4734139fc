"""file.blockreplace, and file.accumulated with both of the states that it feeds."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import arguments
from oracle.differential.targets import LINKS, existing, is_in

COUNT = 20

TEXTS = [
    "",
    "first\nlast",
    "first\n  # BEGIN here\nold\n  # END too\nlast\n",
    "# BEGIN\n# END\n# BEGIN\nold# END",
]
TEMPLATE = "{% for name, all in (accumulator or {}).items() %}{{ name }}: {{ all }}\n{% endfor %}"


def case(random: Random) -> Case:
    path, machine = existing(random, random.choice(TEXTS * 3 + ["# BEGIN\nopen\n"]))
    states = {}
    for number in range(random.choice([0, 0, 1, 3])):
        tie = {
            random.choice(["require_in", "watch_in"]): [
                {"file": random.choice(["it", "it", "other"])}
            ]
        }
        states |= state(
            "file.accumulated",
            random.choice(["one", "two"]),
            id=f"piece-{number}",
            filename=path,
            text=random.choice(["a", "b\n", ["a", "c"]]),
            **(tie if random.random() < 0.95 else {}),
            **arguments(random, 0.2, onlyif=["false"]),
        )
    if states:
        states |= state("file.exists", FOLDER, id="other")
    files = {"part": "{{ 1 + 1 }} {{ word }}\n", "all": TEMPLATE}
    if states and random.random() < 0.4:
        options = {"source": "salt://all", "template": "jinja", "defaults": {"accumulator": None}}
        return Case(
            states | state("file.managed", path, id="it", **options), files=files, **machine
        )
    options = arguments(random, 0.8, content=["new", "a\nb\n", "größe\r\nb", ""])
    options |= arguments(
        random, 0.2, append_newline=[True, False], backup=[False, ".old"], show_changes=[False]
    )
    options |= random.choice(
        [
            {},
            {"append_if_not_found": True},
            {"prepend_if_not_found": True},
            {"insert_before_match": "^la"},
            {"insert_after_match": "st$"},
        ]
    )
    if random.random() < 0.25:
        options |= {"sources": ["salt://part"] * 2, "context": {"word": "w"}}
    options |= {"marker_start": "# BEGIN", "marker_end": "# END"}
    return Case(
        states | state("file.blockreplace", path, id="it", **options), files=files, **machine
    )


KNOWN = {
    "`file.blockreplace` on a link": lambda it: (
        it.is_silent and "blockreplace" in it.case.sls and any(is_in(it, link) for link in LINKS)
    ),
    "Parts it from its other names, or fails": lambda it: (
        is_in(it, "with another name") or is_in(it, "mounted")
    ),
}
