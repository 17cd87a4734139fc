"""Runs generated cases on Salt and on Skosh, each on a fresh machine, and compares what they did.

Each module in `cases` is a generator, which has:

    COUNT     how many cases the test command runs
    case      a function from a `random.Random` to a `Case`, or else
    template  a function from one to the text of a template, which sees `PILLAR` if there is one
    prepare   optionally, a function that runs once before them, and whose changes every case sees
    clean_up  optionally, a function that runs after them, to undo what would upset other generators
    KNOWN     optionally, a map from the words of a row in docs/reference/differences.md to a
              function that is given a `Difference`, and says whether that row explains it
"""

from oracle.differential.case import FOLDER, TREE, WEB, Case, state

__all__ = ["FOLDER", "TREE", "WEB", "Case", "state"]
