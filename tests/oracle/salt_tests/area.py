"""An area's list of the tests that do not pass, and the verdict on a run of it."""

import collections
import tomllib
from pathlib import Path

FOLDER = Path(__file__).with_name("areas")

KINDS = {
    "missing": "need a missing feature",
    "python": "need Python",
    "wording": "differ in wording",
    "salt_bug": "expect a bug of Salt's",
    "listed": "differ as the page of differences says",
    "fault": "show a fault of Skosh's",
}
# These tests are not run: those of security and crashes, those that name an outside host, and
# those that Salt itself fails in the sandbox.
LEFT_OUT = "left_out"


class Area:
    def __init__(self, name):
        tables = tomllib.loads((FOLDER / f"{name}.toml").read_text())
        self.name, self.files = name, tables.pop("files")
        self.prepare = tables.pop("prepare", None)
        self.kinds = {}
        for kind, reasons in tables.items():
            assert kind in KINDS or kind == LEFT_OUT, f"{name}.toml has no such table: {kind}"
            for test in (test for tests in reasons.values() for test in tests):
                assert test not in self.kinds, f"{name}.toml lists {test} twice"
                self.kinds[test] = kind

    def entry(self, test):
        """The name by which the test is listed, if it is."""
        names = [test, test.partition("[")[0], test.partition("::")[0]]
        return next((name for name in names if name in self.kinds), None)

    def is_left_out(self, test):
        return self.kinds.get(self.entry(test)) == LEFT_OUT

    def judge(self, outcomes, is_whole):
        """Counts the tests by kind, and lists where the run and the list disagree."""
        counts, complaints = collections.Counter(), []
        for test, (outcome, why) in outcomes.items():
            kind = self.kinds.get(self.entry(test))
            if outcome == "failed" and not kind:
                complaints.append(f"FAILED {test}\n{why}")
            elif outcome != "failed" and kind in KINDS:
                complaints.append(f"{test} is listed under [{kind}], but it {outcome}")
            counts[kind if outcome == "failed" and kind else outcome] += 1
        unused = self.kinds.keys() - set(map(self.entry, outcomes)) if is_whole else []
        complaints += [f"{name} is listed, but there is no such test" for name in sorted(unused)]
        return counts, complaints


def summary(counts):
    fair = counts["passed"] + counts["failed"] + sum(counts[it] for it in KINDS if it != "missing")
    share = f"{counts['passed']} of {fair} pass ({counts['passed'] / max(fair, 1):.1%})"
    labels = KINDS | {"failed": "fail unlisted", "skipped": "skipped", LEFT_OUT: "left out"}
    rest = ", ".join(f"{counts[kind]} {label}" for kind, label in labels.items() if counts[kind])
    return f"{share} among those that need no missing feature; {rest or 'no others'}"
