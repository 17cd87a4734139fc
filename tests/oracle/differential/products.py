"""Applies a case with either product, on a machine of its own."""

import os
from dataclasses import dataclass
from pathlib import Path

import salt.config
import salt.loader
import salt.state
import yaml

from oracle import fleet
from oracle.differential import snapshot
from oracle.differential.case import FOLDER, PILLAR, SLS, TREE, shell
from oracle.sandbox import Machine, forked

MINION = "till"
# Where Salt keeps the grains that a job has set.
GRAINS = Path("/etc/salt/grains")
ROOTS = {"file_roots": {"base": [str(TREE)]}, "pillar_roots": {"base": [str(PILLAR)]}}


@dataclass
class Run:
    # Salt's return: each state's result by its key, or a list of errors.
    returned: dict | list
    before: dict
    after: dict

    @property
    def results(self):
        """The states' results by their keys, in the order in which they ran."""
        if not isinstance(self.returned, dict):
            return {}
        return dict(sorted(self.returned.items(), key=lambda it: it[1]["__run_num__"]))


def start(product, case):
    """Starts a machine whose result is one `Run` for each of the case's."""

    def fill_lower(layer):
        folder = layer / FOLDER.lstrip("/")
        folder.mkdir()
        shell(case.lower, folder)

    def work(upper):
        shell(case.before, FOLDER)
        product.boot(case)
        runs, before = [], snapshot.take(upper)
        for kind in case.runs:
            returned = product.apply(case, test=kind == "dry")
            runs.append(Run(returned, before, after := snapshot.take(upper)))
            before = after
        return runs

    product.expect(case)
    return Machine(work, fill_lower)


class Skosh:
    def __init__(self):
        self.master = fleet.Master(**ROOTS)
        # This first start makes the key that every case's minion has.
        minion = fleet.Minion(MINION)
        self.master.wait_for_key(MINION)
        minion.stop()

    def expect(self, case):
        """Skosh has nothing to load."""

    def boot(self, case):
        shell(case.before_skosh, FOLDER)
        fleet.Minion(MINION, grains=case.grains)

    def apply(self, case, test):
        words = fleet.arguments(SLS, test=test, **case.arguments)
        return self.master.job(MINION, "state.sls", *words)


class Salt:
    """Salt takes seconds to load its modules, so each run is a fork of a process that has done so."""

    def __init__(self):
        own = {"id": MINION, "file_client": "local", "fileserver_list_cache_time": 0}
        # Salt takes systemd if it is installed, whether or not it is running.
        # It loses `timezone` if it tries that of another system first.
        disabled = ["systemd_service", "mac_timezone", "win_timezone"]
        own |= {"disable_modules": disabled, "enable_fqdns_grains": False}
        dropped = os.environ["SKOSH_TEST_DROPPED"]
        own |= {"module_dirs": [f"{dropped}/modules"], "states_dirs": [f"{dropped}/states"]}
        self.opts = dict(salt.config.apply_minion_config(own | ROOTS, minion_id=MINION).items())
        self.grains, self.loaded = salt.loader.grains(self.opts), {}

    def expect(self, case):
        """Loads the modules for the case's grains, unless an earlier case had the same."""
        self.opts["grains"], key = self.grains | case.grains, repr(case.grains)
        if key in self.loaded:
            self.warm = self.loaded[key]
            return
        self.loaded[key] = self.warm = {test: self._load(test) for test in [True, False]}
        for highstate in self.warm.values():
            loaders = highstate.state.functions, highstate.state.states, highstate.state.rend
            for loader in loaders:
                # A loader loads all of its modules to count them.
                len(loader)

    def _load(self, test):
        return salt.state.HighState(self.opts | {"test": test, "saltenv": "base"})

    def boot(self, case):
        self.opts |= case.salt_settings

    def apply(self, case, test):
        return forked(lambda: self._run(case, test))

    def _run(self, case, test):
        if case.arguments:
            opts = self.opts | {"test": test}
            return salt.loader.minion_mods(opts, salt.loader.utils(opts))["state.sls"](
                SLS, test=test, **case.arguments
            )
        # The loaders keep the pillar that they were made with.
        highstate = self._load(test) if case.pillar or case.salt_settings else self.warm[test]
        if GRAINS.exists():
            self.opts["grains"] |= yaml.safe_load(GRAINS.read_text())
            highstate = self._load(test)
        highstate.push_active()
        high, errors = highstate.render_highstate({"base": [SLS]})
        return errors or highstate.state.call_high(high)
