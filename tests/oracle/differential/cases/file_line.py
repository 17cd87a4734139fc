"""file.line, file.comment and file.uncomment."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.compare import Difference
from oracle.differential.obstacles import arguments, given
from oracle.differential.targets import existing, is_in

COUNT = 30

LINES = ["port 22", "#Port 2222", "# port 22", "", "  key = größe", "[main]", ";old=1", "end"]
PATTERNS = ["^port", "key =", r"\[main\]", "end$", "Port 2+", "old=1"] * 2 + ["^absent", "[main]"]


def line(random: Random) -> dict:
    mode = random.choice(["insert", "ensure", "replace", "delete"])
    options = {"mode": mode, "content": random.choice(["port 2", "end", " new = ä ", "a\nb"])}
    if mode in ["replace", "delete"]:
        options |= arguments(random, 0.8, match=PATTERNS)
    else:
        for side in random.choice([["before"], ["after"], ["after"], ["before", "after"]]):
            options[side] = random.choice(PATTERNS)
        options |= arguments(random, 0.3, location=["start", "end"])
    return options | arguments(
        random, 0.15, indent=[False], show_changes=[False], user=["daemon"], file_mode=[600]
    )


def case(random: Random) -> Case:
    text = "\n".join(random.sample(LINES, k=random.choice([0, 3, 6, 8, 8]))) + random.choice(
        ["", "\n", "\n"]
    )
    path, machine = existing(random, text)
    function = random.choice(["line"] * 3 + ["comment", "uncomment"])
    if function == "line":
        options = line(random)
        if random.random() < 0.1:
            path, options["create"] = f"{FOLDER}/new", True
    else:
        options = {"regex": random.choice(PATTERNS)}
        options |= arguments(random, 0.25, char=[";", "# "], backup=[False, ".old"])
        if function == "comment":
            options |= arguments(random, ignore_missing=[True])
    return Case(state(f"file.{function}", path, **options), **machine)


def is_added_again(it: Difference) -> bool:
    results = [*it.skosh.results.values()]
    return it.run == "second" and "file.line" in it.case.sls and not results[0]["changes"]


KNOWN = {
    "`file.line` on a set-id file": lambda it: it.is_silent and is_in(it, "set-id"),
    "Adds it again at every run": is_added_again,
    "A dry run of `file.line` with `create`": lambda it: it.run == "dry" and "create" in given(it),
    "Parts it from its other names, or fails": lambda it: (
        is_in(it, "with another name") or is_in(it, "mounted")
    ),
}
