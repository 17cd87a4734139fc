"""The states and functions of alternatives. Salt 3008 has dropped them, so it is given those of 3007."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import returned

COUNT = 12
LINK, ONE, TWO = f"{FOLDER}/link", f"{FOLDER}/one", f"{FOLDER}/two"
INSTALL = f"update-alternatives --install {LINK} till"
MACHINES = [
    "",
    f"{INSTALL} {ONE} 10",
    f"{INSTALL} {ONE} 10; {INSTALL} {TWO} 20",
    f"{INSTALL} {ONE} 10; {INSTALL} {TWO} 20; update-alternatives --set till {ONE}",
]
CALLS = [
    "alternatives.show_current('none')",
    f"alternatives.install('till', '{LINK}', '{TWO}', 30)",
    "alternatives.show_link('till')",
    f"alternatives.check_exists('till', '{ONE}')",
    f"alternatives.set('till', '{TWO}')",
    f"alternatives.check_installed('till', '{TWO}')",
    "alternatives.auto('till')",
    "alternatives.display('till')",
    f"alternatives.remove('till', '{TWO}')",
]


def case(random: Random) -> Case:
    function = random.choice(["install", "install", "remove", "set", "set", "auto", ""])
    before = f"touch one two; {random.choice(MACHINES[function == 'auto' :])}"
    if not function:
        return Case(returned(*CALLS), before, runs=("first",))
    arguments: dict = {}
    if function != "auto":
        arguments["path"] = random.choice([ONE, ONE, TWO, TWO, f"{FOLDER}/missing"])
    if function == "install":
        arguments |= {"link": LINK, "priority": random.choice([5, 30])}
    return Case(state(f"alternatives.{function}", "till", **arguments), before)
