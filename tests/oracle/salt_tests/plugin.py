"""Stands in for the fixtures at the top of Salt's tests, and notes each test's outcome."""

import functools
import os
import types

import pytest
import salt.config
import salt.exceptions
import salt.loader
from saltfactories.utils import functional

from oracle.salt_tests import loaders, templates
from oracle.salt_tests.area import LEFT_OUT


def short_name(item):
    return f"{item.path.name}::{item.nodeid.partition('::')[2]}"


def minion_settings(folder, given):
    own = {"root_dir": str(folder), "id": loaders.MINION, "file_client": "local"}
    return dict(
        salt.config.apply_minion_config(own | {"enable_fqdns_grains": False} | given).items()
    )


class Plugin:
    def __init__(self, area, on_salt):
        self.area, self.on_salt = area, on_salt
        # Each test's outcome and the reason for it, by its name.
        self.outcomes = {}
        if not on_salt:
            functional.Loaders = loaders.Loaders

    def pytest_configure(self):
        # Importing this registers Salt's `pytest.helpers`.
        import tests.support.pytest.helpers  # noqa: F401

    def pytest_collection_modifyitems(self, items):
        for item in items[:]:
            if item.get_closest_marker("requires_network") or self.area.is_left_out(
                short_name(item)
            ):
                self.outcomes[short_name(item)] = LEFT_OUT, ""
                items.remove(item)

    def pytest_collectreport(self, report):
        if report.failed:
            self.outcomes[report.nodeid] = "failed", report.longreprtext

    def pytest_runtest_setup(self, item):
        loaders.Loaders.tests_states = "/states/" in item.nodeid or "/state/" in item.nodeid

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        if self.on_salt or "/unit/" not in item.nodeid:
            return (yield)
        recorder = templates.Recorder()
        with recorder.recording():
            yield
        if not recorder.rendered:
            pytest.skip("It renders no template.")
        if recorder.differences:
            pytest.fail("\n".join(recorder.differences), pytrace=False)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        name = short_name(item)
        # A test has a report for each phase and subtest, and any failure counts.
        is_news = report.when == "call" or not report.passed
        if is_news and self.outcomes.get(name, [""])[0] != "failed":
            products = loaders.Products.running
            said = f"\nSkosh last said: {products.last_words()}" if products else ""
            self.outcomes[name] = report.outcome, report.longreprtext + said
        return report

    @pytest.fixture(scope="session")
    def salt_factories(self, tmp_path_factory):
        def daemon(_name, defaults=None, overrides=None):
            given = (defaults or {}) | (overrides or {})
            config = minion_settings(tmp_path_factory.mktemp("salt"), given)
            return types.SimpleNamespace(config={**config, "overrides": given})

        return types.SimpleNamespace(salt_minion_daemon=daemon, salt_master_daemon=daemon)

    @pytest.fixture(scope="class", autouse=True)
    def _module_case(self, request, salt_factories):
        """Salt's older tests are classes, which send each job through `run_function`."""
        if not hasattr(request.cls, "run_function"):
            return
        from tests.support.case import ModuleCase
        from tests.support.runtests import RUNTIME_VARS

        trees = [RUNTIME_VARS.TMP_STATE_TREE, RUNTIME_VARS.TMP_PRODENV_STATE_TREE]
        for folder in [RUNTIME_VARS.TMP, *trees]:
            os.makedirs(folder, exist_ok=True)
        roots = {
            "base": [RUNTIME_VARS.TMP_STATE_TREE, RUNTIME_VARS.BASE_FILES],
            "prod": [RUNTIME_VARS.TMP_PRODENV_STATE_TREE, RUNTIME_VARS.PROD_FILES],
        }
        overrides = {"file_roots": roots, "hosts.file": os.path.join(RUNTIME_VARS.TMP, "hosts")}
        minion = salt_factories.salt_minion_daemon("", overrides=overrides)
        modules = functional.Loaders(minion.config).modules

        def run_function(_self, function, arg=(), timeout=None, **named):
            """As in Salt, `timeout` is the client's, and a job returns an error as text."""
            try:
                returned = modules[function](*arg, **named)
            except salt.exceptions.SaltInvocationError as error:
                return f"ERROR executing '{function}': {error}"
            except salt.exceptions.CommandExecutionError as error:
                return f"ERROR: {error}"
            return getattr(returned, "raw", returned)

        ModuleCase.run_function = run_function

    @pytest.fixture
    def minion_opts(self, tmp_path):
        return minion_settings(tmp_path / "salt", {})

    @pytest.fixture(scope="session")
    def sminion(self):
        """Salt's own minion, with which tests clear up after themselves."""
        from tests.support.sminion import create_sminion

        return create_sminion()

    @pytest.fixture(scope="session")
    def grains(self):
        return _grains()


@functools.cache
def _grains():
    return salt.loader.grains(minion_settings("/", {}))
