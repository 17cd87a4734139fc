"""The file that a state writes or edits, in each of the places where one may be."""

import os

from oracle.differential.case import FOLDER
from oracle.differential.obstacles import OTHER

# Each script leaves the old contents, which are in `old`, at `path`.
PLACES = {
    "plain": "mv old {path}",
    "other's": f"mv old {{path}}; chown {OTHER} {{path}}; chmod 640 {{path}}",
    "set-id": "mv old {path}; chmod 4755 {path}",
    "behind a link": f"mkdir real; chown {OTHER} old; chmod 604 old; mv old real/; "
    "ln -s real/old {path}",
    "behind two links": f"ln -s old step; ln -s {FOLDER}/step {{path}}",
    "with another name": "ln old {path}",
    "mounted": "touch {path}; mount --bind old {path}",
    "on another file system": "mkdir far; mount -t tmpfs -o mode=755 none far; mv old far/; "
    "ln -s far/old {path}",
    "in a shared folder": f"mv old {{path}}; chown {OTHER} .; chmod 2775 .",
}
LINKS = [place for place, script in PLACES.items() if "ln -s" in script]
NAMES = ["f", "f", "f", "two words", "größe", "back\\slash"]


def printing(contents):
    """A command that prints the text or the bytes."""
    return "printf '" + "".join(f"\\{byte:03o}" for byte in os.fsencode(contents)) + "'"


def existing(random, contents):
    """The path of a file with these contents, and the fields of a `Case` that make it."""
    name, make = random.choice(NAMES), f"{printing(contents)} > old"
    if random.random() < 0.1:
        return f"{FOLDER}/{name}", {"lower": f"{make}; mv old '{name}'"}
    place = random.choice(["plain"] * 3 + list(PLACES))
    script = PLACES[place].format(path=f"'{name}'")
    return f"{FOLDER}/{name}", {"before": f"# {place}: {contents!r}\n{make}; {script}"}


def is_in(difference, place):
    return difference.case.before.startswith(f"# {place}:")
