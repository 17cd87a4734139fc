"""What Salt's functional tests know as `loaders`, with Skosh behind it."""

import functools
import shutil
from pathlib import Path

import salt.exceptions
import yaml
from saltfactories.utils import functional

from oracle import fleet
from oracle.sandbox import SHARED

MINION = "func-tests-minion-opts"
# The harness's own SLS files go here, so that a test's tree holds only what the test put there.
SCRATCH = SHARED / "scratch"

SINGLE = {"state.single", "state.low", "state.sls_id"}
MANY = {"state.apply", "state.high", "state.highstate", "state.sls", "state.test", "state.top"}
MANY |= {"state.template", "state.template_str"}
# `state.single` takes these for the run, and not for the state.
RUN_ARGUMENTS = ["test", "pillar", "pillarenv", "queue"]
# Salt's tests set these to run without a master.
LOCAL_MODE = {"file_client", "master_type", "lazy_loader_strict_matching"}


class Products:
    """Skosh's master and minion, with a test module's settings. The last ones are stopped first."""

    running = None

    def __init__(self, overrides):
        if Products.running:
            Products.running.minion.stop()
            Products.running.master.stop()
            shutil.rmtree(fleet.Minion.FOLDER)
        Products.running, self.returned = self, None
        SCRATCH.mkdir(exist_ok=True)
        settings = {key: it for key, it in overrides.items() if key not in LOCAL_MODE}
        roots = settings.pop("file_roots", {})
        roots = {env: [*roots.get(env, []), str(SCRATCH)] for env in {"base", *roots}}
        pillar_roots = settings.pop("pillar_roots", {})
        self.master = fleet.Master(file_roots=roots, pillar_roots=pillar_roots)
        self.minion = fleet.Minion(MINION, **settings)
        self.master.wait_for_key(MINION)

    def job(self, function, /, *positional, **named):
        self.returned = self.master.job(MINION, function, *fleet.arguments(*positional, **named))
        return self.returned

    def last_words(self):
        """The comments of the states that failed in the last job, or else its whole return."""
        results = self.returned.values() if isinstance(self.returned, dict) else []
        failed = [it for it in results if isinstance(it, dict) and it.get("result") is False]
        return repr([it["comment"] for it in failed] or self.returned)

    def apply_text(self, text, **named):
        (SCRATCH / "scratch.sls").write_text(text)
        return self.job("state.sls", "scratch", **named)

    def single(self, fun, name, **named):
        """Goes through an SLS file, since a command line cannot carry bytes."""
        run = {key: named.pop(key) for key in RUN_ARGUMENTS if key in named}
        listed = [{key: value} for key, value in named.items()]
        text = yaml.dump({str(name): {fun: listed}}, Dumper=Dumper, sort_keys=False)
        returned = self.apply_text(f"#!yaml\n{text}", **run)
        # The file is this method's own doing: `state.single` reports none.
        for result in returned.values() if isinstance(returned, dict) else []:
            result["__sls__"] = None
        return returned


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data):
        return True


Dumper.add_multi_representer(Path, lambda dumper, path: dumper.represent_str(str(path)))
Dumper.add_multi_representer(dict, Dumper.represent_dict)


class Namespace:
    """Finds `find("a.b")` as `.a.b` and as `["a.b"]`."""

    def __init__(self, find, module=None):
        self._find, self._module = find, module

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if self._module:
            return self._find(f"{self._module}.{name}")
        return Namespace(self._find, name)

    def __getitem__(self, name):
        return self._find(name)

    def __contains__(self, name):
        return True


class Loaders:
    # A test of a state may prepare or inspect the machine with a function that Skosh lacks. Salt's
    # own then serves. It never does in a test of functions, where that would be a false pass.
    tests_states = False
    salts = functional.Loaders

    def __init__(self, opts, loaded_base_name=None):
        self.opts = opts
        self.products = Products(opts["overrides"])
        self.functions = self.products.job("sys.list_functions")
        self.modules = Namespace(self._function)
        self.states = Namespace(
            lambda name: functools.partial(self._function("state.single"), name)
        )

    @functools.cached_property
    def _salt(self):
        return self.salts(self.opts)

    def reset_state(self):
        if "_salt" in vars(self):
            self._salt.reset_state()

    def reload_all(self):
        pass

    def _function(self, name):
        products = self.products
        own = {"state.single": products.single}
        call = own.get(name) or functools.partial(products.job, name)
        if name in SINGLE:
            return functional.StateModuleFuncWrapper(call, functional.StateResult)
        if name in MANY:
            return functional.StateModuleFuncWrapper(call, functional.MultiStateResult)
        if name not in self.functions and self.tests_states and not name.startswith("state."):
            return self._salt.modules[name]
        return lambda *positional, **named: _or_raise(name, call(*positional, **named))


def _or_raise(name, returned):
    """A job returns as text what a function raises."""
    if isinstance(returned, str):
        if returned.startswith(f"'{name}' is not available"):
            raise NotImplementedError(returned)
        if returned.startswith("ERROR: "):
            raise salt.exceptions.CommandExecutionError(returned.removeprefix("ERROR: "))
        if returned.startswith(f"ERROR executing '{name}': "):
            raise salt.exceptions.SaltInvocationError(returned.partition(": ")[2])
        if returned.startswith("Passed invalid arguments"):
            raise TypeError(returned)
    return returned
