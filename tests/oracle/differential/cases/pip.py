"""The states of pip and virtualenv, with wheels that are older, newer or missing."""

from random import Random
from typing import Any

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import once, written
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference, has_failed
from oracle.wheels import ENVIRONMENT, file_of, prepare

__all__ = ["prepare"]

COUNT = 4
BIN_ENVS = [str(ENVIRONMENT / path) for path in ["", "", "bin/pip", "bin/python"]]
HISTORIES = ["", "till==1.0", "till==2.0", "till==2.1 shop-tools==1.0"]
NAMES = ["till", "till", "till==2.0", "till >= 2, < 2.1", "till~=1.0", "till!=2.*", "SHOP.tools"]
NAMES += ["needy", "till[extra]", "till==9", "till=1.0", "unknown", str(file_of("till", "2.0"))]
FILES = {"requirements.txt": "# Ours\r\ntill==2.0\r\nshop-tools"}
REQUIREMENTS = ["salt://requirements.txt", "salt://requirements.txt", "salt://missing.txt"]


def installed(random: Random) -> dict[str, Any]:
    arguments = {"bin_env": random.choice(BIN_ENVS)}
    arguments |= some(random, 0.2, upgrade=[True], pkgs=[[random.choice(NAMES), "shop_tools"]])
    arguments |= some(random, 0.12, requirements=REQUIREMENTS, no_deps=[True])
    arguments |= some(random, 0.08, force_reinstall=[True], target=[f"{FOLDER}/lib"])
    arguments |= some(random, 0.08, extra_args=[["--no-compile"]], env_vars=[{"PIP_NO_DEPS": 1}])
    return state("pip.installed", random.choice(NAMES), **arguments)


def removed(random: Random) -> dict[str, Any]:
    return state("pip.removed", random.choice(["till", "shop-tools"]), bin_env=BIN_ENVS[0])


def uptodate(_: Random) -> dict[str, Any]:
    return state("pip.uptodate", "all", bin_env=BIN_ENVS[0])


def managed(random: Random) -> dict[str, Any]:
    arguments = some(random, 0.4, pip_pkgs=[["till==2.0"], ["needy"], ["unknown"]])
    arguments |= some(random, 0.25, requirements=REQUIREMENTS, pip_upgrade=[True])
    arguments |= some(random, 0.15, system_site_packages=[True], python=["python3", "python9"])
    return state("virtualenv.managed", random.choice([BIN_ENVS[0], f"{FOLDER}/new"]), **arguments)


def functions(random: Random, before: str) -> Case:
    place = {"bin_env": random.choice(BIN_ENVS)}
    calls = [
        written(f"pip.{name}", **place) for name in ["freeze", "list", "list_upgrades", "version"]
    ]
    calls += [written("pip.upgrade", **place), written("pip.list", "shop", **place)]
    calls += [written("pip.is_installed", "till", **place)]
    calls += [written("pip.install", "till>1;<2.1,needy", **place) + ".stdout"]
    calls += [written("pip.uninstall", "till", **place) + ".retcode"]
    return once(random.sample(calls, 3), before)


def case(random: Random) -> Case:
    history = random.choice(HISTORIES)
    before = history and f"{ENVIRONMENT}/bin/pip install {history}"
    if random.random() < 0.15:
        return functions(random, before)
    states = random.choice(5 * [installed] + 2 * [managed] + [removed, uptodate])(random)
    return Case(states, before, files=FILES)


def _has_changes(returned: Any) -> bool:
    return any(result["changes"] for result in returned.values())


def _is_only_reported_differently(difference: Difference) -> bool:
    return (
        not difference.paths
        and not has_failed(difference.salt)
        and not has_failed(difference.skosh)
    )


def _is_upgrade_reported(difference: Difference) -> bool:
    is_reported = "upgrade" in arguments_of(difference) and _has_changes(difference.skosh.returned)
    return is_reported and difference.run == "first" and _is_only_reported_differently(difference)


def _is_requirements_file_quiet(difference: Difference) -> bool:
    is_quiet = "Requirements were already installed" in str(difference.skosh.returned)
    return is_quiet and _is_only_reported_differently(difference)


KNOWN = {
    "`pip.installed` upgrades a package": _is_upgrade_reported,
    "`pip.installed` finds all of `requirements` installed": _is_requirements_file_quiet,
}
