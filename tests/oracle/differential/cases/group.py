"""The states of group against a group with another id and other members."""

from oracle.differential import Case, state
from oracle.differential.choices import some

COUNT = 20
EXISTING = [
    "",
    "groupadd -g 4001 other",
    "groupadd -g 4001 tills",
    "groupadd -g 4002 -U sys,bin tills",
    "groupadd -g 4002 -U bin tills; groupadd -g 4001 other",
    "groupadd -g 4001 tills; useradd -g tills ann",
]
USERS = [[], ["bin"], ["bin", "sys"], ["sys", "daemon", "bin"], ["games", "daemon"], ["none"]]


def case(random):
    before = random.choice(EXISTING)
    if random.random() < 0.1:
        return Case(state("group.absent", "tills"), before)
    arguments = some(random, 0.35, gid=[4001, 4002, "4003"], system=[True], non_unique=[True])
    joining = random.choice(USERS)
    leaving = [user for user in random.choice(USERS) if user not in joining]
    arguments |= random.choice(
        [
            {},
            {"members": joining},
            {"members": joining},
            {"addusers": joining},
            {"addusers": joining, "delusers": leaving},
        ]
    )
    return Case(state("group.present", "tills", **arguments), before)
