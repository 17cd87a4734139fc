"""The states of pkgrepo, and the functions beneath them, with dnf and with zypper."""

import shlex
from random import Random
from typing import Any

from oracle.differential import Case, state
from oracle.differential.calls import once, written
from oracle.differential.choices import some
from oracle.differential.compare import Difference
from oracle.rpms import MANAGERS, OTHER_REPOSITORY, prepare

__all__ = ["prepare"]

COUNT = 10
# zypper respells `file:///`, and Salt then adds the repository anew at each run.
URL = f"file:{OTHER_REPOSITORY}"
OWN = f"[other]\nname=other\nbaseurl={URL}\ngpgcheck=1\npriority=5\n"
FILES = [
    OWN,
    OWN.replace("\n", "\r\n"),
    f"# Ours\n{OWN}enabled = 0\n# A note\n\n[more]\nName=More\nbaseurl=file:///a\n  file:///b",
    OWN.replace("baseurl", "mirrorlist"),
]
CALLS = [
    written("pkg.list_repos"),
    written("pkg.get_repo", "shop"),
    written("pkg.get_repo", "none"),
    written("pkg.mod_repo", "other", name="Other", baseurl=URL, enabled=False),
    written("pkg.del_repo", "shop"),
]


def case(random: Random) -> Case:
    manager = random.choice(list(MANAGERS))
    grains, before = MANAGERS[manager]
    if random.random() < 0.15:
        return once(random.sample(CALLS, 3), before, grains=grains)
    if random.random() < 0.7 and manager == "dnf":
        before += f"printf %s {shlex.quote(random.choice(FILES))} > /etc/yum.repos.d/other.repo"
    elif random.random() < 0.7 and manager == "zypper":
        address = random.choice([URL, URL, "file:///srv/old"])
        before += f"zypper addrepo --name=other --gpgcheck --priority=5 {address} other"
    if random.random() < 0.2:
        return Case(state("pkgrepo.absent", "other"), before, grains=grains)
    arguments: dict[str, Any] = some(random, 0.9, baseurl=[URL])
    arguments |= some(random, 0.4, humanname=["Other one"], gpgcheck=[0, 1, False], priority=[5, 7])
    arguments |= some(random, 0.3, **{random.choice(["enabled", "disabled"]): [True, False]})
    if manager == "dnf":
        arguments |= some(random, 0.2, comments=[["A note"], "#other"], gpgkey=["file:///a"])
    else:
        arguments |= some(random, 0.2, refresh=[True], cache=[True])
    return Case(state("pkgrepo.managed", "other", **arguments), before, grains=grains)


def _is_missing_option_set(difference: Difference) -> bool:
    if "already configured" not in str(difference.salt.returned):
        return False
    [result] = difference.skosh.results.values()
    return all(
        change["old"] is None or key in ["autorefresh", "keeppackages", "mirrorlist"]
        for key, change in result["changes"].items()
        if key != "repo"
    )


KNOWN = {"has an option that the file of dnf or zypper lacks": _is_missing_option_set}
