"""Renders a tree's files with either product.

A rendering is a file's own states and the text of their templates, or else a list of errors.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import salt.config
import salt.loader
import salt.state
import yaml

from oracle import fleet
from oracle.sandbox import forked

MINION = "till"
# Each tree has a machine of its own, and so a `/run` of its own.
PILLAR = Path("/run/pillar")
# A second root, for the states that write a file's templates to `WRITTEN`.
EXTRA, WRITTEN = Path("/run/extra"), Path("/run/written")
TEMPLATES_SLS = "oracle_templates"


@dataclass
class Rendering:
    states: dict
    # Each template's text by its state's ID, or the comment of its failure in a list.
    templates: dict


def start(tree):
    """Both products, with the tree's states and pillar."""
    EXTRA.mkdir()
    roots = {"file_roots": {"base": [str(tree.root), str(EXTRA)]}}
    if tree.pillar and tree.pillar.is_dir():
        roots["pillar_roots"] = {"base": [str(tree.pillar)]}
    else:
        roots |= _only_pillar(tree.pillar.read_bytes() if tree.pillar else b"{}")
    # A master sends its pillar as plain dicts, which some filters print in another order.
    pillar = json.loads(json.dumps(Salt(roots).highstate.opts["pillar"], default=str))
    # A public tree often leaves out its secret pillar files, and then neither product would go on.
    if pillar.pop("_errors", None):
        roots |= _only_pillar(b"#!json\n" + json.dumps(pillar).encode())
    return Salt(roots, pillar), Skosh(roots)


def _only_pillar(text):
    PILLAR.mkdir(exist_ok=True)
    (PILLAR / "top.sls").write_text("base: {'*': [all]}")
    (PILLAR / "all.sls").write_bytes(text)
    return {"pillar_roots": {"base": [str(PILLAR)]}}


def render(product, sls):
    high = product.show(sls)
    if not isinstance(high, dict):
        return high if isinstance(high, list) else [high]
    states = {
        id: it for id, it in high.items() if isinstance(it, dict) and it.get("__sls__") == sls
    }
    return Rendering(states, _templates(product, states))


def _templates(product, states):
    """Applies a copy of each state that has a template, which only writes it to `WRITTEN`."""
    shutil.rmtree(WRITTEN, ignore_errors=True)
    WRITTEN.mkdir()
    copies = {}
    for id, state in states.items():
        items = state.get("file", [])
        given = {name: it for item in items if isinstance(item, dict) for name, it in item.items()}
        if "managed" in items and given.get("template") == "jinja" and "source" in given:
            kept = {name: given[name] for name in given.keys() & {"context", "defaults", "source"}}
            kept |= {"name": str(WRITTEN / str(len(copies))), "template": "jinja"}
            copies[id] = kept
    if not copies:
        return {}
    declared = {
        it["name"]: {"file.managed": [{name: value} for name, value in it.items()]}
        for it in copies.values()
    }
    text = "#!yaml\n" + yaml.safe_dump(declared, sort_keys=False)
    (EXTRA / f"{TEMPLATES_SLS}.sls").write_text(text)
    returned = product.apply(TEMPLATES_SLS)
    results = returned.values() if isinstance(returned, dict) else []
    comments = {it["__id__"]: it["comment"] for it in results}

    def outcome(path):
        return Path(path).read_bytes() if Path(path).exists() else [comments.get(path, returned)]

    return {id: outcome(it["name"]) for id, it in copies.items()}


class Skosh:
    def __init__(self, roots):
        self.master = fleet.Master(**roots)
        self.minion = fleet.Minion(MINION)
        self.master.wait_for_key(MINION)

    def show(self, sls):
        return self.master.job(MINION, "state.show_sls", *fleet.arguments(sls))

    def apply(self, sls):
        return self.master.job(MINION, "state.sls", sls)

    def errors(self, root):
        """What `state.check` says would fail in each file."""
        done = self.master.run("skosh-run", "--out=json", "state.check", f"dir={root}")
        errors = {}
        for finding in json.loads(done.stdout)["findings"]:
            if finding["severity"] == "error":
                errors.setdefault(finding["file"], []).append(finding["message"])
        return errors


class Salt:
    """A tree's own Python modules are not synced, so that none of them runs.

    Each job is a fork, since a template may change the pillar and grains that it is given.
    """

    def __init__(self, roots, pillar=None):
        own = {"id": MINION, "file_client": "local", "fileserver_list_cache_time": 0}
        own |= {"root_dir": "/run/salt-root", "enable_fqdns_grains": False}
        shutil.rmtree(own["root_dir"], ignore_errors=True)
        opts = dict(salt.config.apply_minion_config(own | roots, minion_id=MINION).items())
        opts["grains"] = salt.loader.grains(opts)
        self.highstate = salt.state.HighState(opts | {"saltenv": "base"}, initial_pillar=pillar)
        self.highstate.push_active()

    def show(self, sls):
        return forked(lambda: self._render(sls, lambda high: high))

    def apply(self, sls):
        return forked(lambda: self._render(sls, self.highstate.state.call_high))

    def _render(self, sls, then):
        high, errors = self.highstate.render_highstate({"base": [sls]})
        return errors + self.highstate.state.verify_high(high) or then(high)
