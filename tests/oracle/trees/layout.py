"""Finds the states and the pillar in a checkout."""

from dataclasses import dataclass
from pathlib import Path

# Folders of these names hold no states, at the top of a tree or above it.
NOT_STATES = {"docs", "pillar", "pillars", "t", "test", "tests"}


@dataclass
class Tree:
    root: Path
    # A folder with a top file, one file for every minion, or nothing.
    pillar: Path | None
    # Each state file's path below the root, by its SLS name.
    files: dict[str, str]


def find(checkout):
    tops = sorted(checkout.rglob("top.sls"), key=lambda it: (len(it.parts), it))
    hidden = f"{checkout}/."
    folders = [top.parent for top in tops if not str(top).startswith(hidden)]
    roots = [it for it in folders if not NOT_STATES & set(it.relative_to(checkout).parts)]
    # With no top file, a folder `salt` is either the whole tree or its states for Salt itself.
    is_all_in_salt = 2 * _count(checkout / "salt") > _count(checkout)
    root = next(iter(roots), checkout / "salt" if is_all_in_salt else checkout)
    pillars = [checkout / "pillar.example", *(it for it in folders if "pillar" in it.name)]
    pillar = next((it for it in pillars if it.exists()), None)
    paths = sorted(it.relative_to(root) for it in root.rglob("*.sls") if it.is_file())
    return Tree(root, pillar, {_name(it): it.as_posix() for it in paths if _has_states(it)})


def _count(folder):
    return len(list(folder.rglob("*.sls")))


def _has_states(path):
    first = path.parts[0]
    is_top = path.name == "top.sls" or path.name.endswith("-top.sls")
    return not (is_top or first in NOT_STATES or first.startswith(("_", ".")))


def _name(path):
    return ".".join(path.with_suffix("").parts).removesuffix(".init")
