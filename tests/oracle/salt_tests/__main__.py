"""The command: python -m oracle.salt_tests [AREA...]"""

import argparse
import collections
import contextlib
import importlib
import os
import sys
import textwrap
from pathlib import Path

import pytest

from oracle import fleet, sandbox
from oracle.salt_tests import area
from oracle.salt_tests.area import Area

# The others would start Salt's daemons and their log servers.
PLUGINS = [
    "pytest_helpers_namespace.plugin",
    "pytest_subtests.plugin",
    "pytest_timeout",
    "pytestshellutils.plugin",
    "pytestskipmarkers.plugin",
    "saltfactories.plugins",
    "saltfactories.plugins.loader",
]


def parse_options():
    parser = argparse.ArgumentParser(prog="oracle.salt_tests")
    every = sorted(path.stem for path in area.FOLDER.glob("*.toml"))
    parser.add_argument("areas", nargs="*", default=every, help="names in areas/")
    parser.add_argument("-k", default="", help="picks tests, as for pytest")
    parser.add_argument("--lines", type=int, default=8, help="lines printed of each failure")
    parser.add_argument(
        "--on-salt", action="store_true", help="runs them on Salt, ignoring the list"
    )
    return parser.parse_args()


def run(area, options):
    """Each test's outcome and the reason for it, by its name."""
    if area.prepare:
        importlib.import_module(area.prepare).prepare()
    source = Path(os.environ["SKOSH_TEST_ORACLE"], "source")
    os.chdir(source)
    sys.path.insert(0, str(source))
    from oracle.salt_tests.plugin import Plugin

    plugin, tests = Plugin(area, options.on_salt), source / "tests"
    words = [f"{tests}/{name}" for name in area.files]
    # The fixtures of the two top levels start Salt's daemons, so they are cut off.
    lowest_kept = tests.joinpath(*Path(area.files[0]).parts[:2])
    words += ["--confcutdir", lowest_kept, "--rootdir", source]
    words += ["-c", os.devnull, "-p", "no:cacheprovider", "--tb=short", "-vv", "-k", options.k]
    words += ["--run-destructive", f"--timeout={fleet.PATIENCE}", "--disable-plugin-autoload"]
    words += [f"-p{name}" for name in PLUGINS]
    with open("/tmp/pytest.out", "w+") as output, contextlib.redirect_stdout(output):
        code = pytest.main(list(map(str, words)), plugins=[plugin])
        if code not in [pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED] and not options.k:
            output.seek(0)
            raise RuntimeError(f"pytest ended with {code!r}:\n{output.read()[-5000:]}")
    return plugin.outcomes


def brief(why, count):
    """The assertion that failed and the report's last line, or else the end of the report."""
    lines = why.splitlines()
    first = next((at for at, line in enumerate(lines) if line.startswith("E ")), None)
    lines = lines[-count:] if first is None else lines[max(first - 2, 0) : -1][:count] + lines[-1:]
    return textwrap.indent("\n".join(f"{line:.400}" for line in lines), "    ")


def main(options):
    totals, failures = collections.Counter(), 0
    for name in options.areas:
        listed = Area(name)
        outcomes = sandbox.run_isolated(lambda listed=listed: run(listed, options))
        outcomes = {test: (it[0], brief(it[1], options.lines)) for test, it in outcomes.items()}
        if options.on_salt:
            listed.kinds.clear()
        counts, complaints = listed.judge(outcomes, is_whole=not options.k)
        print(*complaints, f"{name}: {area.summary(counts)}", sep="\n", flush=True)
        totals.update(counts)
        failures += len(complaints)
    print(f"\nIn all: {area.summary(totals)}")
    print(f"salt-tests: {totals['passed']} passed, {failures} failed")
    return failures


if __name__ == "__main__":
    sys.exit(1 if main(parse_options()) else 0)
