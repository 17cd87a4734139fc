"""file.directory: what is in its way, and the owners and modes in it."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import (
    OBSTACLES,
    OUTSIDE,
    arguments,
    comment,
    given,
    obstacle,
    script,
    some_of,
    tree,
    verdicts,
)

COUNT = 50
OWNERS = {"owner": ["bin"], "user": ["nobody", "daemon", 1], "group": ["nogroup", "daemon", 1]}
MODES = {"mode": [750, "0711"], "dir_mode": [2775, "700"], "file_mode": [640, "0755"]}


def case(random):
    return random.choice([in_the_way, recursion, recursion])(random)


def in_the_way(random):
    name = random.choice(["a", "a", "a", "a/", "new/parents/a"])
    chosen = arguments(
        random,
        force=[True],
        makedirs=[True],
        allow_symlink=[False],
        follow_symlinks=[True],
        children_only=[True],
        backupname=[f"{FOLDER}/backup"],
        **OWNERS,
        **MODES,
    )
    before = script(
        OUTSIDE,
        obstacle(random.choice([kind for kind in OBSTACLES if kind != "mounted file"]), "a"),
        obstacle(random.choice(["nothing", "nothing", "file", "folder"]), "backup"),
    )
    return Case(state("file.directory", f"{FOLDER}/{name}", **chosen), before=before)


def recursion(random):
    chosen = arguments(random, 0.75, **OWNERS, **MODES)
    chosen |= arguments(
        random, 0.3, max_depth=[0, 1, 2], follow_symlinks=[True], children_only=[True]
    )
    wanted = [word for word in ["user", "group"] if word in chosen or random.random() < 0.1]
    chosen["recurse"] = some_of(random, [*wanted, "mode"], 0.85)
    chosen["recurse"] += some_of(random, ["ignore_files", "ignore_dirs", "silent"], 0.15)
    place = random.choice(["before", "before", "lower"])
    scripts = {"before": OUTSIDE, "lower": ""}
    scripts[place] = script(scripts[place], tree(random, "a"))
    name = "a"
    if random.random() < 0.15:
        name, scripts["before"] = "link", script(scripts["before"], "ln -s a link")
    return Case(state("file.directory", f"{FOLDER}/{name}", **chosen), **scripts)


def overlooks_the_folder(difference):
    chosen = given(difference)
    words = chosen.get("recurse")
    asked = {word for word in ["user", "group"] if word in chosen}
    asked |= {"mode"} if chosen.keys() & {"mode", "dir_mode"} else set()
    is_silent = "is in the correct state" in comment(difference.salt)
    return words and asked - set(words) and is_silent and set(difference.paths) <= {chosen["name"]}


KNOWN = {
    "`recurse` leaves out `user`, `group` or `mode`": overlooks_the_folder,
    "A dry run of a state that replaces": lambda difference: (
        difference.run == "dry"
        and given(difference).get("force")
        and verdicts(difference) == (True, None)
    ),
}
