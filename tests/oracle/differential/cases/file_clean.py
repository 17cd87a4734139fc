"""`clean: True`, and what the requisites and `exclude_pat` save from it."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import OUTSIDE, arguments, script, some_of, tree

COUNT = 30
ROOT = f"{FOLDER}/a"
FILES = {"files/one": "1", "files/sub/two": "2", "more/three": "3"}
NEIGHBOURS = [
    ("file.managed", f"{ROOT}/site", {"contents": "x"}),
    ("file.managed", f"{ROOT}/sub/deeper/new", {"contents": "x", "makedirs": True}),
    ("file.directory", f"{ROOT}/sub", {}),
    ("file.symlink", f"{ROOT}/current", {"target": "../outside"}),
    ("file.recurse", f"{ROOT}/more", {"source": "salt://more"}),
    ("file.directory", f"{FOLDER}/outside", {}),
]
TIES = ["require", "watch", "require_in", "watch_in", "require_any", "onchanges_in", None]


def case(random):
    states, ties = {}, {}
    for number, (function, name, given) in enumerate(some_of(random, NEIGHBOURS, 0.4)):
        tie, id = random.choice(TIES), f"neighbour-{number}"
        if tie and tie.endswith("_in"):
            given = given | {tie: [{"file": "cleaned"}]}
        elif tie:
            ties.setdefault(tie, []).append({"file": random.choice([id, name])})
        states |= state(function, name, id=id, **given)
    patterns = ["*.log", ["b.*", "to-*"], "sub", "sub*", "E@^(?!sub|empty)", "E@^sub(/e.conf)?$"]
    chosen = arguments(random, 0.4, exclude_pat=patterns) | ties
    if random.random() < 0.5:
        states |= state("file.directory", ROOT, id="cleaned", clean=True, **chosen)
    else:
        chosen["source"] = "salt://files"
        states |= state("file.recurse", ROOT, id="cleaned", clean=True, **chosen)
    if random.random() < 0.25:
        return Case(states, before=OUTSIDE, lower=tree(random, "a"), files=FILES)
    return Case(states, before=script(OUTSIDE, tree(random, "a")), files=FILES)
