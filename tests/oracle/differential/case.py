"""What one case is made of."""

import os
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field

import yaml

from oracle.sandbox import SHARED

# A case keeps its own files here. It starts empty, and scripts run in it.
FOLDER = "/case"
# This is `salt://`, and it is also served at `WEB`.
TREE = SHARED / "salt"
WEB = "http://127.0.0.1:8000"
PILLAR = SHARED / "pillar"
SLS = "case"


def state(function, /, name, id=None, **arguments):
    """One state's declaration. Join several with `|`."""
    listed = [{key: value} for key, value in {"name": name, **arguments}.items()]
    return {id or function.replace(".", "-"): {function: listed}}


@dataclass
class Case:
    # The declarations, or the text of an SLS file.
    states: dict | str
    # A shell script that prepares the machine. It may mount things.
    before: str = ""
    # A shell script that then runs on Skosh's machine alone, to take tools away from it.
    before_skosh: str = ""
    # A shell script that fills `FOLDER` in the overlay's lower layer, using relative paths.
    lower: str = ""
    # Text or bytes by their path in `salt://`.
    files: dict = field(default_factory=dict)
    # A shell script that runs in `TREE` once the files are there, for modes, links and archives.
    serve: str = ""
    # The pillar, or the text of its SLS file.
    pillar: dict | str = field(default_factory=dict)
    # More arguments for `state.sls`, such as `exclude`.
    arguments: dict = field(default_factory=dict)
    # More settings for Salt's minion.
    salt_settings: dict = field(default_factory=dict)
    # Grains that make Salt take the machine for another system.
    grains: dict = field(default_factory=dict)
    runs: tuple = ("dry", "first", "second")
    # What else must be equal in a state that has not failed, as a function of its result.
    view: Callable[[dict], object] = lambda _result: None

    @property
    def sls(self):
        if isinstance(self.states, str):
            return self.states
        return "#!yaml\n" + _yaml(self.states)

    def publish(self):
        """Replaces what the two products' file servers hold."""
        for folder in [TREE, PILLAR]:
            folder.mkdir(exist_ok=True)
            for entry in folder.iterdir():
                is_folder = entry.is_dir() and not entry.is_symlink()
                shutil.rmtree(entry) if is_folder else entry.unlink()
        for name, contents in {f"{SLS}.sls": self.sls, **self.files}.items():
            path = TREE / os.fsdecode(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents if isinstance(contents, bytes) else os.fsencode(contents))
        shell(self.serve, TREE)
        (PILLAR / "top.sls").write_text("base: {'*': [all]}")
        is_text = isinstance(self.pillar, str)
        (PILLAR / "all.sls").write_text(self.pillar if is_text else "#!yaml\n" + _yaml(self.pillar))

    def __str__(self):
        parts = {"states": self.sls, "lower": self.lower, "before": self.before}
        parts |= {"serve": self.serve, "pillar": self.pillar, "arguments": self.arguments}
        parts |= {f"salt://{name!r}": f"{it!r:.600}" for name, it in self.files.items()}
        return "\n".join(f"--- {name}\n{str(it).rstrip()}" for name, it in parts.items() if it)


def shell(script, folder):
    """Runs a script that must succeed."""
    if script:
        done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(
                f"A script failed:\n{script}\n{done.stderr.decode(errors='replace')}"
            )


def _yaml(data):
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True, width=1000)
