"""file.recurse: which files it takes, and what is already where they go."""

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import OUTSIDE, arguments, given, obstacle, script, some_of

COUNT = 45
FILES = {
    "first/a.conf": "{{ 1 + 1 }} {{ name }} {{ source }} {{ user }} {{ mode }}\n",
    "first/b.txt": "b\n",
    "first/two words é": "c\n",
    "first/logo.png": b"\x89PNG\0\xff\xfe{{\n",
    "first/sub/d.conf": "d\n",
    "first/bare/deep/e.txt": "e\n",
}
SECOND = {"second/a.conf": "second\n", "second/sub": "a file\n", "second/only/f.conf": "f\n"}
SERVED = [
    "mkdir -p first/empty/inner",
    "touch first/run; chmod 750 first/run",
    "ln -s b.txt first/to-file",
    "ln -s sub first/to-folder",
    "ln -s ../b.txt first/sub/up",
    "mkdir first/void; ln -s void first/to-void",
]
AT_A_FILE = ["file", "other's file", "folder", "link to a file", "mounted file"]
AT_A_FOLDER = ["empty folder", "folder", "file", "link to a folder", "mounted folder"]


def case(random):
    chosen = arguments(
        random,
        0.3,
        user=["nobody"],
        group=["daemon"],
        dir_mode=[750, 2775],
        file_mode=[640, "keep"],
        sym_mode=[711],
        clean=[True],
        replace=[False],
        template=["jinja"],
        include_empty=[True],
        keep_symlinks=[True],
        force_symlinks=[True],
        merge=[True],
        maxdepth=[0, 1],
    )
    chosen |= arguments(
        random,
        0.2,
        follow_symlinks=[False],
        create=[False],
        include_pat=["*.conf", ["sub*", "to-*"], "E@^(bare|empty)"],
        exclude_pat=["*.txt", "E@^sub/", ""],
    )
    sources = [["salt://first/"], ["salt://no", "salt://first", "salt://second"]]
    source = random.choice(["salt://first", ["salt://second", "salt://first"], *sources])
    before = [OUTSIDE]
    if random.random() < 0.7:
        before.append(random.choice(["mkdir a", "mkdir a", "mkdir real; ln -s real a"]))
        places = {"a.conf": AT_A_FILE, "sub": AT_A_FOLDER, "bare": ["empty folder"]}
        places |= {"stray": ["file", "folder"], "to-file": ["file", "link to a file"]}
        for path in some_of(random, places, 0.4):
            before.append(obstacle(random.choice(places[path]), f"a/{path}"))
    return Case(
        state("file.recurse", f"{FOLDER}/a", source=source, **chosen),
        before=script(*before),
        files=FILES | SECOND,
        serve=script(*some_of(random, SERVED)),
    )


def reaches_through_the_link(difference):
    """Salt changes the link's target, and new folders inherit a set-group-id bit from that."""
    is_link = "ln -s real a" in difference.case.before
    is_only_the_top = set(difference.paths) <= {f"{FOLDER}/a", f"{FOLDER}/real"}
    is_inherited = given(difference).get("dir_mode") == 2775
    return is_link and given(difference).get("include_empty") and (is_only_the_top or is_inherited)


KNOWN = {"`file.recurse` with `include_empty` names a link": reaches_through_the_link}
