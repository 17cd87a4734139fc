"""The states of `host`."""

from random import Random

from oracle.differential import Case, state
from oracle.differential.obstacles import arguments
from oracle.differential.targets import printing

COUNT = 15

LINES = ["# about", "", "10.0.0.1 web db # two", "10.0.0.2\tweb", "10.0.0.1  old", "fe80::1 db"]
ADDRESSES = ["10.0.0.1", "10.0.0.2", "fe80::1", "10.0.0.9"]


def case(random: Random) -> Case:
    lines = ["127.0.0.1 localhost", *random.sample(LINES, k=random.randint(2, 6))]
    text = "\n".join(lines) + random.choice(["", "\n"])
    # The machine's own file may be mounted here, so it is replaced and not written to.
    before = f"{printing(text)} > hosts; mount --bind hosts /etc/hosts"
    name, address = random.choice(["web", "db", "new"]), random.choice(ADDRESSES)
    states = random.choice(
        [
            state("host.present", name, ip=address, **arguments(random, clean=[True])),
            state("host.present", name, ip=[address], comment=random.choice(["two", "other"])),
            state("host.absent", name, ip=random.choice([address, [address]])),
            state("host.only", address, hostnames=random.choice([name, ["web", "db"], []])),
        ]
    )
    return Case(states, before=before)


KNOWN = {
    "A dry run of `host.present` that would change only a comment": lambda it: (
        it.run == "dry" and "comment:" in it.case.sls
    ),
}
