"""pkgrepo.managed against source lists that were edited by hand."""

import re
import shlex

from oracle.differential import Case, state
from oracle.differential.choices import arguments_of, some
from oracle.differential.snapshot import look_up
from oracle.system import prepare

__all__ = ["prepare"]

COUNT = 30
URI = "file:/srv/shop"
OWN = "/etc/apt/sources.list.d/shop.list"
KEY = "/etc/apt/keyrings/shop.gpg"
NAMES = [
    f"deb {URI} stable main",
    f"deb {URI} stable main",
    f"deb {URI}/ stable main",
    f"deb {URI} stable main extra",
    f"deb  {URI}\tstable extra main",
    f"deb [arch=amd64] {URI} stable main",
    f"deb [ arch=amd64,i386 ] {URI} stable main",
    f"deb [arch=amd64 signed-by={KEY}] {URI} stable main",
    f"deb-src {URI} stable main",
    f"deb {URI} ./",
]
OTHER_LINES = [
    "",
    "# A note",
    "  # An indented note ",
    f"## deb {URI} stable main",
    f"deb   {URI} testing main   # old",
    f"#deb-src {URI} testing main",
    "deb cdrom:[Debian GNU/Linux 12]/ stable main",
]


def case(random):
    name = random.choice(NAMES)
    lines = random.sample(OTHER_LINES, random.randint(0, 3))
    if random.random() < 0.75:
        old = random.choice(["{}", "{}", "{}", "# {}", "#{}", "{} # why"])
        lines.insert(random.randint(0, len(lines)), old.format(random.choice(NAMES + 5 * [name])))
    text = "\n".join(lines) + random.choice(["\n", "\n", ""])
    path = random.choice([OWN, OWN, "/etc/apt/sources.list"])
    before = f"printf %s {shlex.quote(text)} >> {path}" if lines else ""

    arguments = {"refresh": False} | some(random, 0.8, file=[OWN])
    arguments |= some(random, 0.2, **{random.choice(["enabled", "disabled"]): [True, False]})
    arguments |= some(random, 0.1, architectures=["amd64", "arm64,amd64"], comments=["ours"])
    if not name.endswith("/"):
        arguments |= some(random, 0.1, comps=["main", "main, extra"], dist=["stable"])
    if "file" in arguments:
        arguments |= some(random, 0.3, clean_file=[True])
    if KEY in name:
        arguments |= {"key_url": "salt://shop.gpg", "aptkey": False}
    return Case(state("pkgrepo.managed", name, **arguments), before, files={"shop.gpg": b"\x99key"})


def _is_only_respaced(difference):
    """Salt rewrote a list that Skosh did not touch, and changed only its spacing."""

    def squeezed(snapshot, path):
        return re.sub(r" |\\[nt]", "", look_up(snapshot, path))

    salt, skosh = difference.salt, difference.skosh
    return not difference.states and all(
        look_up(skosh.before, path) == look_up(skosh.after, path)
        and squeezed(salt.after, path) == squeezed(skosh.after, path)
        for path in difference.paths
    )


def _is_missing_key_fetched(difference):
    is_left = "already configured" in str(difference.salt.returned)
    return is_left and "key_url" in arguments_of(difference) and KEY in difference.case.before


KNOWN = {
    "Respaces every list": _is_only_respaced,
    "and also when it is missing": _is_missing_key_fetched,
}
