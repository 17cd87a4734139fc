"""The states of git against clones that are behind, ahead, edited, detached or not there."""

import subprocess
from random import Random
from typing import Any

from oracle.differential import FOLDER, Case, state
from oracle.differential.choices import arguments_of, some
from oracle.differential.compare import Difference, has_failed
from oracle.repositories import COMMIT, EMPTY, OLD, SHOP, prepare
from oracle.repositories import FOLDER as REPOSITORIES

__all__ = ["prepare"]

COUNT = 24
TARGET = f"{FOLDER}/app"
REVS = ["HEAD", "master", "master", "develop", "rewritten", "v1", "v2", "v3", "hash", "none"]
STRANGERS = ["mkdir app", "mkdir app; echo x > app/x", "echo x > app"]
HISTORIES = 3 * [""] + [
    "echo edited > till",
    "echo edited > till",
    "echo new > untracked",
    "commit own 1",
    "git checkout develop",
    "git checkout rewritten",
    "git checkout -b own",
    "git checkout v1",
    "git tag own",
    "git branch --unset-upstream",
]
SETTINGS = "git config a.one 1; git config --add a.many x; git config --add a.many y"


def history(random: Random) -> str:
    if random.random() < 0.25:
        return random.choice(4 * [""] + STRANGERS)
    moved = "" if random.random() < 0.1 else f"git remote set-url origin {SHOP}"
    source = random.choice([OLD, OLD, SHOP])
    return f"{COMMIT}git clone {source} app; cd app\n{moved}\n{random.choice(HISTORIES)}"


def revision(random: Random, names: list[str]) -> str:
    name = random.choice(names)
    if name != "hash":
        return name
    words = ["git", "rev-parse", random.choice(["v1", "v3"])]
    whole = subprocess.check_output(words, cwd=REPOSITORIES / "work", text=True).strip()
    return random.choice([whole, whole, whole[:10]])


def latest(random: Random) -> Case:
    arguments: dict[str, Any] = {"target": TARGET}
    if random.random() < 0.08:
        kind = random.choice(["bare", "mirror"])
        old = f"git clone --{kind} {OLD} app.git; git -C app.git remote set-url origin {SHOP}"
        arguments = {"target": f"{TARGET}.git", kind: True}
        return Case(state("git.latest", SHOP, **arguments), random.choice(["", old]))
    arguments |= some(random, 0.8, rev=[revision(random, REVS)])
    arguments |= some(random, 0.4, force_reset=[True, True, "remote-changes"], force_fetch=[True])
    arguments |= some(random, 0.25, branch=["master", "develop", "own"], force_checkout=[True])
    arguments |= some(random, 0.12, submodules=[True], force_clone=[True], depth=[1])
    arguments |= some(random, 0.07, update_head=[False], sync_tags=[False], fetch_tags=[False])
    arguments |= some(random, 0.06, remote=["upstream"], user=["daemon"])
    before = history(random) + ("\nchown -R daemon /case" if "user" in arguments else "")
    url = random.choice(20 * [SHOP] + [EMPTY, f"{SHOP}.missing"])
    return Case(state("git.latest", url, **arguments), before)


def detached(random: Random) -> Case:
    arguments = {"target": TARGET, "rev": revision(random, REVS[1:])}
    arguments |= some(random, 0.25, force_checkout=[True], hard_reset=[True], force_clone=[True])
    arguments |= some(random, 0.15, fetch_remote=[False], submodules=[True])
    return Case(state("git.detached", SHOP, **arguments), history(random))


def cloned(random: Random) -> Case:
    arguments = some(random, 0.7, branch=["master", "develop", "none"])
    return Case(state("git.cloned", SHOP, target=TARGET, **arguments), history(random))


def present(random: Random) -> Case:
    arguments = some(random, 0.4, bare=[False], force=[True], shared=["group", 660, True])
    before = random.choice(["", "git init app", "git init --bare app", *STRANGERS[:2]])
    return Case(state("git.present", TARGET, **arguments), before)


def settings(random: Random) -> Case:
    is_global = random.random() < 0.3
    old = SETTINGS.replace("config", "config --global") if is_global else SETTINGS
    arguments: dict[str, Any] = {"global": True} if is_global else {"repo": TARGET}
    names = ["a.one", "a.many", "a.none"]
    if random.random() < 0.5:
        function = "git.config_set"
        values = [{"value": it} for it in [1, "two words", "--x", True]]
        arguments |= random.choice([*values, {"multivar": ["x", "y"]}, {"multivar": "y,z"}])
    else:
        function = "git.config_unset"
        arguments |= some(random, 0.5, value_regex=["x", "[xy]"], all=[True])
    return Case(state(function, random.choice(names), **arguments), f"git init app; cd app; {old}")


def case(random: Random) -> Case:
    return random.choice(8 * [latest] + 2 * [detached, settings] + [cloned, present])(random)


def _function(difference: Difference) -> str:
    [declaration] = difference.case.states.values()
    return next(iter(declaration))


def _is_last_value_unset(difference: Difference) -> bool:
    return "KeyError" in str(difference.salt.returned) and not has_failed(difference.skosh)


def _is_checked_out_again(difference: Difference) -> bool:
    rev = arguments_of(difference).get("rev", "")
    is_inexact = rev == "v2" or len(rev) == 10
    return _function(difference) == "git.detached" and is_inexact and not difference.paths


def _is_remote_new(difference: Difference) -> bool:
    return difference.run == "dry" and "got 'NoneType'" in str(difference.salt.returned)


def _are_submodules_updated_dry(difference: Difference) -> bool:
    return difference.run == "dry" and "Submodules were updated" in str(difference.salt.returned)


def _is_new_branch_made(difference: Difference) -> bool:
    is_made = "New branch" in str(difference.skosh.returned) and not has_failed(difference.skosh)
    return is_made and has_failed(difference.salt)


def _is_tracking_kept(difference: Difference) -> bool:
    is_moved = "Remote 'origin' changed from" in str(difference.skosh.returned)
    return is_moved and not difference.states and difference.paths == [f"{TARGET}/.git/config"]


KNOWN = {
    "`git.latest` has a `branch` that the clone lacks": _is_new_branch_made,
    "`git.latest` changes the remote's address": _is_tracking_kept,
    "A dry run of `git.latest` finds no remote of that name": _is_remote_new,
    "A dry run of `git.detached` has `submodules`": _are_submodules_updated_dry,
    "`git.config_unset` removes a key's last value": _is_last_value_unset,
    "`git.detached` has an annotated tag or a short hash": _is_checked_out_again,
}
