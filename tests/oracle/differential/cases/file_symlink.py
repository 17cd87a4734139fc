"""file.symlink against each thing that may be in its place."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import (
    OBSTACLES,
    OTHER,
    OUTSIDE,
    arguments,
    comment,
    given,
    obstacle,
    script,
    verdicts,
)

COUNT = 30
LINKS = [
    "ln -s outside a",
    f"ln -s outside a; chown -h {OTHER} a",
    f"ln -s b a; chown -h {OTHER} a",
]


def case(random):
    chosen = arguments(
        random,
        0.3,
        force=[True],
        atomic=[True],
        makedirs=[True],
        mode=[750],
        user=["nobody", "daemon"],
        group=["daemon", "nogroup"],
        inherit_user_and_group=[True],
        backupname=["backup", f"{FOLDER}/other/backup"],
        disallow_copy_and_unlink=[True],
    )
    kinds = [kind for kind in OBSTACLES if not kind.startswith("mounted")]
    there = random.choice([obstacle(kind, "a") for kind in kinds] + LINKS * 2)
    is_lower = random.random() < 0.25
    before = script(
        OUTSIDE,
        "mkdir other; mount -t tmpfs none other",
        "" if is_lower else there,
        obstacle(random.choice(["nothing", "nothing", "file", "folder"]), "backup"),
    )
    name = random.choice(["a"] * 4 + ["new/parents/a"])
    target = random.choice(["outside", "outside", f"{FOLDER}/outside/file", "missing"])
    states = state("file.symlink", f"{FOLDER}/{name}", target=target, **chosen)
    return Case(states, before=before, lower=there if is_lower else "")


KNOWN = {
    "A dry run of a state that replaces": lambda difference: (
        difference.run == "dry"
        and given(difference).keys() & {"backupname", "atomic"}
        and verdicts(difference) == (False, None)
    ),
    "`file.symlink` with `force`, where a folder is": lambda difference: (
        given(difference).get("force")
        and "Unable to create new symlink" in comment(difference.salt)
        and verdicts(difference) == (False, True)
    ),
}
