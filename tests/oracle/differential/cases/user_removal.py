"""user.absent, hashed passwords and local accounts."""

from random import Random

from oracle.differential import Case, state
from oracle.differential.cases.user import ADDITIONS, GROUPS
from oracle.differential.choices import some

COUNT = 12
AFTERWARDS = ["", "", "gpasswd -a bin ann || true", "touch /var/mail/ann; chown ann /var/mail/ann"]
# A process of the user's, which has taken the user's id before the script ends.
AFTERWARDS.append("setpriv --reuid ann sh -c 'sleep 600 > /dev/null 2>&1 &'")


def case(random: Random) -> Case:
    before = [GROUPS]
    if random.random() < 0.35:
        # A new salt would differ between the machines, so the account has one already.
        kind, old = random.choice("56"), random.choice(["right", "wrong"])
        before.append(f'useradd -m -p "$(openssl passwd -{kind} -salt pepper {old})" ann')
        password = random.choice(["right", "right", "pässword " * 9])
        arguments = some(random, 0.3, enforce_password=[False], local=[True])
        states = state("user.present", "ann", password=password, hash_password=True, **arguments)
        return Case(states, "\n".join(before))
    if random.random() < 0.85:
        before += [f"useradd {random.choice(ADDITIONS)} ann", random.choice(AFTERWARDS)]
    arguments = some(random, 0.5, purge=[True], force=[True])
    return Case(state("user.absent", "ann", **arguments), "\n".join(before))
