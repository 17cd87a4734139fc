"""Accounts on a system without shadow-utils, as with BusyBox. Salt keeps the tools, and Skosh's own
edits must leave the same files."""

from random import Random

from oracle.differential import Case
from oracle.differential.cases import account_functions, group, user, user_removal

COUNT = 24
KNOWN = user.KNOWN
TOOLS = "useradd usermod userdel groupadd groupmod groupdel gpasswd chage chpasswd"


def case(random: Random) -> Case:
    made = random.choice([user, user, user, group, user_removal, account_functions]).case(random)
    # Only `useradd` hands out the ranges of ids for containers.
    made.before = f"rm -f /etc/subuid /etc/subgid\n{made.before}"
    made.before_skosh = f"for it in {TOOLS}; do mount --bind /dev/null $(command -v $it); done"
    return made
