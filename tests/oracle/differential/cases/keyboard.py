"""`keyboard.system`, on Debian without `localectl`."""

from oracle.differential import Case, state

COUNT = 6


def case(random):
    old = random.choice(['"gb"', "us", '"us,de"'])
    lines = f'# XKBLAYOUT=no\nXKBMODEL="pc105"\nXKBLAYOUT={old}'
    before = f"rm -f /usr/bin/localectl; echo '{lines}' > /etc/default/keyboard"
    return Case(state("keyboard.system", random.choice(["us", "gb", "us,de"])), before=before)
