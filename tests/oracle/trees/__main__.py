"""The command: python -m oracle.trees [--why] DIR..."""

import argparse
import logging
import warnings
from pathlib import Path

from oracle import sandbox
from oracle.trees import layout, verdicts

COLUMNS = ["Files", "Salt renders", "Equal", "Run whole"]


def parse_options():
    parser = argparse.ArgumentParser(prog="cargo xtask trees")
    parser.add_argument("checkouts", nargs="+", type=Path, metavar="DIR", help="a checked-out tree")
    parser.add_argument("--why", action="store_true", help="says what keeps each file from running")
    options = parser.parse_args()
    options.checkouts = [it.resolve() for it in options.checkouts]
    for checkout in options.checkouts:
        if not checkout.is_dir():
            parser.error(f"{checkout} is not a folder")
        if not layout.find(checkout).files:
            parser.error(f"{checkout} has no SLS files of states")
    return options


def printable(text):
    """A tree's text may hold anything, and this goes to a terminal."""
    return "".join(it if it.isprintable() else " " for it in text)[:400]


def explain(name, files):
    for file in files:
        for reason in filter(None, [file.difference, *file.obstacles]):
            print(printable(f"{name}/{file.path}: {reason}"), flush=True)


def row(name, files):
    tests = ["salt_renders", "is_equal", "is_whole"]
    rendered, equal, whole = (sum(getattr(file, test) for file in files) for test in tests)
    share = 100 * whole // len(files)
    return f"| {printable(name)} | {len(files)} | {rendered} | {equal} | {whole} ({share}%) |"


def main(options):
    logging.disable()
    warnings.simplefilter("ignore")
    rows, every_file = [], []
    for checkout in options.checkouts:
        tree = layout.find(checkout)
        files = sandbox.Machine(lambda _, tree=tree: verdicts.judge(tree)).result()
        if options.why:
            explain(checkout.name, files)
        rows.append(row(checkout.name, files))
        every_file += files
    print(f"| Tree | {' | '.join(COLUMNS)} |", "|---" * (1 + len(COLUMNS)) + "|", sep="\n")
    print(*rows, *([row("All", every_file)] if len(rows) > 1 else []), sep="\n")


if __name__ == "__main__":
    options = parse_options()
    sandbox.INPUTS.extend(options.checkouts)
    sandbox.run_isolated(lambda: main(options))
