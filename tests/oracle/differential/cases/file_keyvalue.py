"""file.keyvalue."""

from random import Random

from oracle.differential import FOLDER, Case, state
from oracle.differential.obstacles import arguments
from oracle.differential.targets import existing

COUNT = 15

LINES = ["port=22", "#port=2", "Port=22", "", "  user=Ann", "user=ann ", "ports=1", "# port 2"]


def case(random: Random) -> Case:
    lines = random.choices(LINES, k=random.randint(0, 6))
    path, machine = existing(random, "".join(f"{line}\n" for line in lines))
    options = random.choice(
        [{"key": "port", "value": 22}, {"key_values": {"user": "ann", "port": "2", "new": True}}]
    )
    options |= arguments(
        random,
        0.25,
        separator=[" "],
        append_if_not_found=[True],
        prepend_if_not_found=[True],
        show_changes=[False],
        count=[0, 2, -1],
        uncomment=["#", "# "],
        key_ignore_case=[True],
        value_ignore_case=[True],
        prune=[True],
    )
    if random.random() < 0.15:
        path = f"{FOLDER}/new"
        options |= arguments(random, 0.5, create_if_missing=[True], ignore_if_missing=[True])
    return Case(state("file.keyvalue", path, **options), **machine)
