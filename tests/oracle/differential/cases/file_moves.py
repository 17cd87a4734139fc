"""file.copy, file.rename and file.absent, also where a rename cannot work."""

from oracle.differential import FOLDER, Case, snapshot, state
from oracle.differential.obstacles import (
    OBSTACLES,
    OUTSIDE,
    arguments,
    comment,
    given,
    obstacle,
    script,
    tree,
    verdicts,
)

COUNT = 45
SOURCES = ["file", "other's file", "link to a file", "link to a folder", "dangling link"]


def case(random):
    function = random.choice(["copy", "copy", "copy", "rename", "rename", "absent"])
    if function == "absent":
        return presence(random)
    chosen = arguments(random, 0.6, force=[True], makedirs=[True])
    if function == "copy":
        chosen |= arguments(
            random,
            0.25,
            preserve=[True],
            subdir=[True],
            user=["nobody"],
            group=["daemon"],
            mode=[750, 4711],
            dir_mode=[711],
        )
    is_tree = random.random() < 0.5
    source = tree(random, "from") if is_tree else obstacle(random.choice(SOURCES), "from")
    there = obstacle(
        random.choice(["nothing"] * 5 + [it for it in OBSTACLES if it != "pipe"]), "to"
    )
    scripts = {"before": [OUTSIDE, "mkdir other; mount -t tmpfs none other"], "lower": []}
    for piece in [source, there]:
        scripts["lower" if random.random() < 0.3 and "mount" not in piece else "before"] += [piece]
    name = random.choice(
        ["to", "to", "to", "other/to", "new/parents/to"] + ["new/"] * (function == "rename")
    )
    states = state(f"file.{function}", f"{FOLDER}/{name}", source=f"{FOLDER}/from", **chosen)
    return Case(states, **{place: script(*pieces) for place, pieces in scripts.items()})


def presence(random):
    there = random.choice([obstacle(kind, "a") for kind in OBSTACLES] + [tree(random, "a")] * 4)
    name = f"{FOLDER}/{random.choice(['a', 'a', 'a', 'a/inner'])}"
    states = state("file.exists", name) | state("file.missing", name) | state("file.absent", name)
    if random.random() < 0.3 and "mount" not in there:
        return Case(states, before=OUTSIDE, lower=there)
    return Case(states, before=script(OUTSIDE, there))


def only_owners_differ(difference):
    """A change of owner also clears a program's set-id bits."""

    def rest(run, path):
        mode, _, *others = snapshot.look_up(run.after, path).replace("absent", "- -").split(" ")
        return mode.replace("s", "x"), others

    same = [rest(difference.salt, it) == rest(difference.skosh, it) for it in difference.paths]
    return not difference.states and all(same)


KNOWN = {
    "`file.copy` with `preserve`": lambda difference: (
        given(difference).get("preserve") and only_owners_differ(difference)
    ),
    "A move that has to copy": lambda difference: (
        "file-rename" in difference.case.states and only_owners_differ(difference)
    ),
    "`force`, where the destination is a mount point": lambda difference: (
        verdicts(difference) in [(False, True), (False, None)]
        and any(words in comment(difference.salt) for words in ["busy", "Is a directory"])
    ),
    "`file.rename` of a link, to a `name` that ends in `/`": lambda difference: (
        verdicts(difference) == (False, True)
        and given(difference)["name"].endswith("/")
        and snapshot.look_up(difference.salt.after, f"{FOLDER}/from").startswith("l")
    ),
    "`file.absent` of a pipe": lambda difference: (
        "mkfifo" in difference.case.before + difference.case.lower
        and "is not present" in comment(difference.salt)
    ),
}
