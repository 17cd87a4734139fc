"""file.touch, file.hardlink, file.tidied, file.pruned, file.patch, file.cached, and `attrs`."""

import hashlib
from random import Random

from oracle.differential import FOLDER, WEB, Case, state
from oracle.differential.obstacles import OUTSIDE, arguments, given, obstacle, script, tree

COUNT = 30

PATH = f"{FOLDER}/it"
PATCH = "--- a/file\n+++ b/file\n@@ -1,2 +1,2 @@\n one\n-two\n+{{ 1 + 2 }}\n"


def touch(random: Random) -> Case:
    kind = random.choice(["nothing", "other's file", "folder", "link to a file", "dangling link"])
    options = arguments(random, 0.5, atime=[5], mtime=[0, "1000000000"], makedirs=[True])
    path = random.choice([PATH, PATH, f"{FOLDER}/sub/new"])
    return Case(state("file.touch", path, **options), before=script(OUTSIDE, obstacle(kind, "it")))


def hardlink(random: Random) -> Case:
    there = ["", "echo old > it", "mkdir it", "ln outside/file it", "ln outside/sub/deep it"]
    options = arguments(random, 0.5, force=[True], makedirs=[True], user=["daemon"], dir_mode=[750])
    target = f"{FOLDER}/" + random.choice(["outside/file"] * 5 + ["outside", "missing"])
    path = random.choice([PATH, PATH, f"{FOLDER}/sub/new"])
    before = script(OUTSIDE, random.choice(there))
    return Case(state("file.hardlink", path, target=target, **options), before=before)


def tidied(random: Random) -> Case:
    options = arguments(
        random,
        matches=[[r".*\.(log|conf)$"], ["e", "to-"]],
        exclude=[["a"]],
        rmdirs=[True],
        rmlinks=[False],
        followlinks=[True],
        age_size_logical_operator=["and"],
    )
    options |= random.choice([{}, {"age": 30}, {"age": 30, "size": random.choice([2, "1kB"])}])
    options |= arguments(random, 0.7, time_comparison=["mtime"])
    if "size" in options:
        options |= arguments(random, age_size_only=["age", "size"])
    return Case(state("file.tidied", PATH, **options), before=script(OUTSIDE, tree(random, "it")))


def pruned(random: Random) -> Case:
    before = random.choice(["", "mkdir it", "mkdir -p it/a/b", "mkdir -p it/a it/b; touch it/b/f"])
    options = arguments(random, 0.5, recurse=[True], ignore_errors=[True])
    return Case(state("file.pruned", PATH, **options), before=before)


def patch(random: Random) -> Case:
    text = random.choice(["one\\ntwo", "one\\ntwo", "one\\n3", "other"])
    path, options = random.choice(
        [(f"{PATH}/file", {}), (PATH, {"strip": 1}), (PATH, {"options": "-p1 -l"})]
    )
    options |= arguments(random, 0.7, template=["jinja"])
    states = state("file.patch", path, source="salt://fix", **options)
    return Case(states, before=f"mkdir it; printf '{text}\\n' > it/file", files={"fix": PATCH})


def cached(random: Random) -> Case:
    url = random.choice(["salt://fix", "salt://missing", f"{WEB}/fix", "/etc/passwd"])
    digest = hashlib.sha256(PATCH.encode()).hexdigest()
    states = state("file.cached", url, **arguments(random, 0.7, source_hash=[digest]))
    if random.random() < 0.4:
        states |= state("file.not_cached", url)
    return Case(states, files={"fix": PATCH}, runs=("first", "second"))


def attributes(random: Random) -> Case:
    options = {"attrs": random.choice(["d", "dA"]), "backup": "minion", "contents": "old"}
    there = random.choice(["", "echo old > own/it", "echo other > own/it"])
    before = script("mkdir own; mount -t tmpfs -o mode=755 none own", there)
    return Case(state("file.managed", f"{FOLDER}/own/it", **options), before=before)


def case(random: Random) -> Case:
    return random.choice([touch, hardlink, tidied, tidied, pruned, patch, cached, attributes])(
        random
    )


KNOWN = {
    "`file.tidied` with only one of `age` and `size`": lambda it: (
        "age" in given(it) and "size" not in given(it)
    ),
}
