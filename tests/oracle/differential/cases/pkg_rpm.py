"""The states and the functions of pkg with dnf and with zypper."""

from random import Random
from typing import Any

from oracle.differential import Case, state
from oracle.differential.calls import once, written
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference
from oracle.rpms import MANAGERS, PACKAGES, file_of, prepare

__all__ = ["prepare"]

COUNT = 5
LOOSE_VERSIONS = {
    "till": ["latest", "2.0", "2.1*", ">=2", "<2.10", "9"],
    "epoch": ["latest", "1:1.0", ">=1:1.5"],
}
CALLS = [
    written("pkg.file_list", "library"),
    written("pkg.info_installed", "library") + "['library']",
    written("pkg.latest_version", "till", "epoch", "unknown", refresh=False),
    written("pkg.list_pkgs"),
    written("pkg.list_upgrades", refresh=False),
    written("pkg.owner", "/opt/till", "/opt/none"),
    written("pkg.purge", "till"),
    written("pkg.upgrade", refresh=False),
    written("pkg.upgrade_available", "till"),
    written("pkg.install", "till", version="2.0-1"),
]
# Salt reads these from the clock, which differs between the two machines.
STEADY = " | dictsort | rejectattr(0, 'in', ['install_date', 'install_date_time_t']) | list"


def declaration(random: Random, name: str, manager: str) -> dict[str, Any]:
    functions = 5 * ["installed"] + ["sources", "latest", "removed", "uptodate"]
    function = random.choice(functions + ["held", "unheld"] * (manager == "zypper"))
    versions = PACKAGES[name][0]
    arguments: dict[str, Any] = {}
    if function == "sources":
        sources = [{name: str(file_of(name, versions[-1]))}]
        return state("pkg.installed", "files", sources=sources, skip_verify=True)
    if function in ["installed", "removed"]:
        arguments |= some(random, 0.6, version=versions + LOOSE_VERSIONS.get(name, []))
    if function in ["installed", "latest"]:
        arguments |= some(random, 0.15, fromrepo=["shop"], refresh=[False], skip_verify=[True])
    if function == "installed":
        arguments |= some(random, 0.1, allow_updates=[True], enablerepo=["shop"])
    if function == "installed" and manager == "zypper":
        arguments |= some(random, 0.2, hold=[True, False])
        if random.random() < 0.1:
            name, arguments = "virtual", {"resolve_capabilities": True}
    if function == "uptodate":
        arguments |= some(random, 0.4, pkgs=[[name], ["library"]], refresh=[True])
    return state(f"pkg.{function}", name, **arguments)


def case(random: Random) -> Case:
    manager = random.choice(list(MANAGERS))
    grains, before = MANAGERS[manager]
    library = file_of("library", "1.0-1")
    if random.random() < 0.2:
        calls = [it + STEADY * ("info_installed" in it) for it in random.sample(CALLS, 4)]
        return once(calls, f"{before}rpm -i {library} {file_of('till', '1.0-1')}", grains=grains)
    name = random.choice(["till", "till", "till", "epoch", "needy"])
    if random.random() < 0.7:
        before += f"rpm -i {library} {file_of(name, random.choice(PACKAGES[name][0]))}\n"
    states = declaration(random, name, manager)
    if "pkg-unheld" in states:
        before += f"zypper addlock {name}"
    return Case(states, before, grains=grains)


def _is_held_in_a_dry_run(difference: Difference) -> bool:
    is_only_lock = difference.run == "dry" and difference.paths == ["/etc/zypp/locks"]
    return is_only_lock and "hold" in arguments_of(difference)


KNOWN = {"A dry run of `pkg.installed` has `hold`, with zypper": _is_held_in_a_dry_run}
