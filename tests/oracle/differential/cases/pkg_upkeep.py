"""With apt: holds, upgrades of the whole system, removing sources, and the functions of pkg."""

import shlex
from random import Random
from typing import Any

from oracle.differential import Case, state
from oracle.differential.calls import once, written
from oracle.differential.cases import pkgrepo
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference, has_failed
from oracle.system import SOURCE, file_of, prepare

__all__ = ["prepare"]

COUNT = 12
FILES = [file_of(*it) for it in [("till", "1.0-1"), ("epoch", "1:1.0"), ("library", "1.0")]]
INSTALL = f"dpkg -i {' '.join(map(str, FILES))}\n"
HISTORIES = ["", "apt-mark hold till", "apt-mark hold till epoch", "apt-mark auto library"]
NEW = "deb [trusted=yes] file:/srv/shop stable main"
CALLS = [
    written("pkg.autoremove", list_only=True),
    written("pkg.autoremove", purge=True),
    written("pkg.available_version", "till", refresh=False),
    written("pkg.file_list", "base", "epoch"),
    written("pkg.get_repo", SOURCE),
    written("pkg.hold", pkgs=["base", "epoch"]),
    written("pkg.info_installed", "base"),
    written("pkg.install", "base", reinstall=True),
    written("pkg.latest_version", "till", "base", "needy"),
    written("pkg.list_repos"),
    written("pkg.list_upgrades", refresh=False),
    written("pkg.mod_repo", NEW, file=pkgrepo.OWN, refresh=False),
    written("pkg.owner", "/etc/base.conf"),
    written("pkg.owner", "/etc/epoch.conf", "/none"),
    written("pkg.purge", "library"),
    written("pkg.unhold", "epoch"),
    written("pkg.upgrade"),
    written("pkg.upgrade_available", "base"),
]


def removal(random: Random) -> Case:
    name = random.choice(pkgrepo.NAMES)
    lines = [
        random.choice(pkgrepo.NAMES + 9 * [name]),
        *random.choice([[], ["# A note"], [SOURCE]]),
    ]
    text = "".join(
        " ".join(it.replace("[ ", "[").replace(" ]", "]").split()) + "\n" for it in lines
    )
    # The lists are fetched after a removal, which must not fail on what is left.
    stand_in = "ln -s /bin/true /usr/local/bin/apt-get"
    before = f"printf %s {shlex.quote(text)} > {pkgrepo.OWN}; {stand_in}"
    return Case(state("pkgrepo.absent", name), before)


def paragraphs(random: Random) -> Case:
    """A `.sources` file is made, and may be removed again."""
    states = state(
        "pkgrepo.managed", NEW, file="/etc/apt/sources.list.d/shop.sources", refresh=False
    )
    if random.random() < 0.5:
        states |= state("pkgrepo.absent", NEW)
    return Case(states, runs=("first", "second"))


def declaration(random: Random) -> dict[str, Any]:
    function = random.choice(["held", "unheld", "uptodate", "installed"])
    lists = [["till", "library"], ["epoch"], []]
    arguments = some(random, 0.4, pkgs=lists)
    own: dict[str, dict[str, list[Any]]] = {
        "held": {"replace": [True], "version": ["1.0-1"]},
        "unheld": {"all": [True]},
        "uptodate": {"refresh": [True], "dist_upgrade": [True]},
        "installed": {"reinstall": [True], "force_yes": [True], "version": ["2.0-1"]},
    }
    return state(f"pkg.{function}", "till", **arguments, **some(random, 0.4, **own[function]))


def case(random: Random) -> Case:
    before = INSTALL + random.choice(HISTORIES)
    kind = random.random()
    if kind < 0.25:
        return once(random.sample(CALLS, 6), before)
    if kind < 0.5:
        return random.choice([removal, removal, removal, paragraphs])(random)
    states = declaration(random)
    # Salt's dry run of pkg.installed refreshes the lists, which the later runs would show.
    return Case(
        states, before, runs=("first", "second", "dry") if "pkg-installed" in states else Case.runs
    )


def _are_all_upgraded(difference: Difference) -> bool:
    is_chosen = "pkg-uptodate" in difference.case.states and "pkgs" in arguments_of(difference)
    return is_chosen and difference.run == "first" and not has_failed(difference.skosh)


KNOWN = {"`pkg.uptodate` or `pkg.upgrade` names packages": _are_all_upgraded}
