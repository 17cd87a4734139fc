"""The functions that compare versions in a template, which Skosh runs on the master."""

from random import Random

from oracle.differential import Case
from oracle.differential.calls import once, written
from oracle.rpms import MANAGERS

COUNT = 3
PIECES = ["0", "1", "01", "2", "10", ".", ".", ".", "~", "+", "a", "b", "rc", "B"]


def version(random: Random, start: str) -> str:
    tail = "".join(random.choices(PIECES, k=random.randint(0, 3)))
    return start + tail + random.choice(["", "", "-1", "-2", "-1~a"])


def case(random: Random) -> Case:
    calls = []
    for _ in range(60):
        left, right = (version(random, random.choice(5 * ["1"] + ["2", "1:1"])) for _ in range(2))
        calls.append(written("pkg.version_cmp", left, right, ignore_epoch=random.random() < 0.2))
        calls.append(
            written("pkg_resource.version_compare", left, random.choice(["<", "=="]), right)
        )
    return once(calls, grains=random.choice([{}, MANAGERS["dnf"][0]]))
