"""Judges each file of a tree: whether the products render it alike, and whether it would run."""

import difflib
import json
from dataclasses import dataclass
from pathlib import Path

import yaml

from oracle import fleet, sandbox
from oracle.trees import products
from oracle.trees.products import Rendering

RENDERED = Path("/run/rendered")


@dataclass
class Verdict:
    path: str
    salt_renders: bool
    # How Skosh's rendering differs from Salt's, if Salt has one.
    difference: str | None
    # Why it would not run whole on Skosh.
    obstacles: list[str]

    @property
    def is_equal(self):
        return self.salt_renders and not self.difference

    @property
    def is_whole(self):
        return not self.difference and not self.obstacles


def judge(tree):
    """Runs on a machine of the tree's own."""
    sandbox.freeze(writable=[fleet.Minion.FOLDER, "/tmp"])
    salt, skosh = products.start(tree)
    both = {sls: [products.render(it, sls) for it in [salt, skosh]] for sls in tree.files}
    # The source shows every branch, and the rendering shows the names that a template computes.
    in_source = skosh.errors(tree.root)
    in_rendering = skosh.errors(_write({sls: ours for sls, (_, ours) in both.items()}))

    def verdict(sls, theirs, ours):
        path, salt_renders = tree.files[sls], isinstance(theirs, Rendering)
        obstacles = in_source.get(path, []) + in_rendering.get(f"{sls}.sls", [])
        difference = _difference(theirs, ours) if salt_renders else None
        return Verdict(path, salt_renders, difference, sorted(set(obstacles)))

    return [verdict(sls, *renderings) for sls, renderings in both.items()]


def _write(renderings):
    RENDERED.mkdir()
    for sls, rendering in renderings.items():
        if isinstance(rendering, Rendering):
            states = {
                id: {module: it for module, it in state.items() if not module.startswith("__")}
                for id, state in rendering.states.items()
            }
            text = yaml.safe_dump(states, sort_keys=False, width=1 << 20)
            (RENDERED / f"{sls}.sls").write_text(f"#!yaml\n{text}")
    return RENDERED


def _difference(theirs, ours):
    if not isinstance(ours, Rendering):
        return f"only Salt renders it: {ours[0]}"
    if theirs.states != ours.states:
        texts = [json.dumps(it.states, indent=1, sort_keys=True) for it in [theirs, ours]]
        return f"its states differ: {_changed_lines(*texts)}"
    for id, text in theirs.templates.items():
        own = ours.templates[id]
        if isinstance(text, bytes) and isinstance(own, list):
            return f"only Salt renders the template of {id}: {own[0]}"
        if isinstance(text, bytes) and text != own:
            texts = [it.decode(errors="replace") for it in [text, own]]
            return f"the template of {id} differs: {_changed_lines(*texts)}"
    return None


def _changed_lines(theirs, ours):
    lines = difflib.unified_diff(theirs.split("\n"), ours.split("\n"), n=0, lineterm="")
    return [line for line in list(lines)[2:] if not line.startswith("@@")]
