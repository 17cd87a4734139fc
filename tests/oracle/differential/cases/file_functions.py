"""The functions of `file` and `cp` that write a file, run by `module.run`."""

from oracle.differential import FOLDER, WEB, Case
from oracle.differential.targets import existing

COUNT = 15


def case(random):
    path, machine = existing(random, "old\r\n")
    if random.random() < 0.3:
        path = f"{FOLDER}/new"
    function, arguments = random.choice(
        [
            ("file.write", [path, "a", 1, "b\nc"]),
            ("cp.get_file", ["salt://site/a", random.choice([path, FOLDER])]),
            ("cp.get_url", [f"{WEB}/site/a?b=c", {"dest": random.choice([path, FOLDER])}]),
            ("cp.get_dir", ["salt://site", FOLDER]),
        ]
    )
    states = {"call": {"module.run": [{function: arguments}]}}
    return Case(states, files={"site/a": "new\n", "site/sub/b": ""}, runs=("first",), **machine)


KNOWN = {
    "Keeps its owner, mode and links": lambda it: (
        "cp.get_url" in it.case.sls
        and f"dest: {FOLDER}/" in it.case.sls
        and f"{FOLDER}/new" not in it.case.sls
    ),
}
