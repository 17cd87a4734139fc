"""file.append and file.prepend, with text that a file has, lacks, or has in another form."""

from oracle.differential import FOLDER, WEB, Case, state
from oracle.differential.obstacles import arguments, obstacle
from oracle.differential.targets import existing

COUNT = 50

LINES = [
    "a = 1",
    "a=1",
    "  a   =  1 ",
    "a =",
    "1",
    "# a = 1",
    "",
    "[main]",
    "x+y",
    'say "b  c" it\'s',
    'say "b c" it\'s',
    "größe\u00a0ä",
    "größe ä",
]


def lines(random, most):
    return "\n".join(random.choices(LINES, k=random.randint(1, most))) + random.choice(["", "\n"])


def case(random):
    if random.random() < 0.8:
        path, machine = existing(random, lines(random, 6))
    else:
        path = random.choice([f"{FOLDER}/f", f"{FOLDER}/a/b/f"])
        machine = {"before": obstacle(random.choice(["nothing", "dangling link"]), "f")}
    text = random.choice(
        [
            {"text": lines(random, 1)},
            {"text": lines(random, 3)},
            {"text": [lines(random, 2), random.choice(LINES), 1]},
            {"text": random.choice([[], "", "a\x0cb\r\nc", ["twice", "twice"]])},
            {"source": random.choice(["salt://one", f"{WEB}/one"]), "context": {"n": 1}},
            {"sources": ["salt://one", "salt://two"], "defaults": {"n": 2}},
        ]
    )
    function, options = random.choice(
        [
            ("file.append", arguments(random, ignore_whitespace=[False])),
            ("file.append", {}),
            ("file.prepend", arguments(random, header=[True])),
        ]
    )
    options["makedirs"] = random.random() < 0.8
    files = {"one": "a = {{ n }}\n{{ name|default('') }}", "two": f"{lines(random, 2)}\n"}
    return Case(state(function, path, **text, **options), files=files, **machine)


def _only_salt_changes(difference):
    [salt], [skosh] = difference.salt.results.values(), difference.skosh.results.values()
    return salt["changes"] and skosh["result"] is True and not skosh["changes"]


KNOWN = {
    "Appends it at every run": lambda it: (
        "ignore_whitespace" in it.case.sls and _only_salt_changes(it)
    ),
    "A dry run of `file.prepend` with `header`": lambda it: (
        it.run == "dry" and "header" in it.case.sls and _only_salt_changes(it)
    ),
}
