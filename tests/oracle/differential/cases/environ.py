"""environ.setenv, and what a later command or function then sees."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.calls import call, words
from oracle.differential.choices import some

COUNT = 10
NAMES = ["TILL", "LOGNAME", "a b"]
VALUES = ["one", "root", "two words\n$x", False, False, 5]


def case(random: Random) -> Case:
    states = {}
    for number in range(random.randint(1, 2)):
        several = {name: random.choice(VALUES[:-1]) for name in random.sample(NAMES, 2)}
        value = random.choice([*VALUES, several, several])
        unsets = some(random, 0.5, false_unsets=[True])
        states |= state(
            "environ.setenv", random.choice(NAMES), f"set{number}", value=value, **unsets
        )
    states |= call("environ.item", keys=NAMES, default="none")
    states |= call("environ.has_value", "TILL", **some(random, 0.5, value=["one"]))
    seen = "{{ salt['environ.get']('TILL', 'unset') | json }}"
    states |= state("file.managed", f"{FOLDER}/rendered", template="jinja", contents=seen)
    listing = f"env | grep -A1 --no-group-separator '^TILL=two' | sort > {FOLDER}/two"
    listing += f"; echo ${{TILL-unset}} ${{LOGNAME-unset}} > {FOLDER}/seen"
    states |= state("cmd.run", listing, **some(random, 0.3, env=[{"TILL": "own"}]))

    def view(result: dict) -> object:
        return None if result["__id__"] in ["cmd-run", "file-managed"] else words(result)

    return Case(states, runs=("dry", "first"), view=view)
