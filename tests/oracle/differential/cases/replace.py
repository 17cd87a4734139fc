"""file.replace, with patterns as people write them."""

from oracle.differential import Case, state
from oracle.differential.obstacles import arguments, comment
from oracle.differential.targets import existing, is_in

COUNT = 60

LINES = ["port 22", "#Port 2222", "root=x rootwait", "", "  key = größe", "a a b", "PORT=1"]
EDITS = [
    (r"^#?\s*port .*$", "port 2"),
    (r"(?i)port\b", r"\g<0>s"),
    ("rootwait$", "rootwait quiet"),
    (r"^(?!.*quiet)(root.*)$", r"\1 quiet"),
    (r"(?<== )\w+", "ä"),
    (r"\b(\w) \1\b", r"\1"),
    (r"^(?P<mark>#)?(?(mark)P|p)ort", r"\g<mark>Listen"),
    (r"\s*$", ""),
    ("x*", "-"),
    (r"\n\Z", ""),
    (r"\A", "# top\n"),
    (r"\d{,2}$", 7),
    ("absent", r"C:\temp\new"),
    ("absent", "a a b"),
    ("port 22", "port 22"),
    (r"key . \W*gr.+", r"\101\t\."),
]


def case(random):
    text = "\n".join(random.choices(LINES, k=random.randint(1, 6))) + random.choice(
        ["", "\n", "\n"]
    )
    pattern, replacement = random.choice(EDITS)
    options = arguments(
        random,
        0.25,
        count=[1, 2],
        flags=[0, 10, "m", ["IGNORECASE"], ["DOTALL", "MULTILINE"], []],
        not_found_content=["added", "port 22", "a\nb"],
        backup=[False, None, ".old"],
        show_changes=[False],
        backslash_literal=[True],
        encoding=["utf-8", "utf-16", "cp1252"],
    )
    options |= random.choice([{}, {"append_if_not_found": True}, {"prepend_if_not_found": True}])
    path, machine = existing(random, text.encode(options.get("encoding", "utf-8")))
    if random.random() < 0.05:
        path, options["ignore_if_missing"] = f"{path}-missing", True
    return Case(
        state("file.replace", path, pattern=pattern, repl=replacement, **options), **machine
    )


KNOWN = {
    "its pattern matched a part of a character": lambda it: (
        "part of a character" in comment(it.skosh)
    ),
    "Parts it from its other names, or fails": lambda it: (
        "_if_not_found" in it.case.sls and (is_in(it, "with another name") or is_in(it, "mounted"))
    ),
}
